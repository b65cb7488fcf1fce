// The agent of test_tool_loops.py, on the official TypeScript SDK.
import Anthropic from "@anthropic-ai/sdk";

const { url, key, headers, request, pages, stream } = JSON.parse(process.env.LOOP);
const client = new Anthropic({ baseURL: url, apiKey: key, defaultHeaders: headers, maxRetries: 0 });
const sessions = new Set();
for (;;) {
  const streamed = stream && client.messages.stream(request);
  const { data, response } = await (streamed || client.messages.create(request)).withResponse();
  const reply = streamed ? await streamed.finalMessage() : data;
  sessions.add(response.headers.get("x-fourfold-session"));
  request.messages.push({ role: "assistant", content: reply.content });
  if (reply.stop_reason !== "tool_use") break;
  const calls = reply.content.filter((block) => block.type === "tool_use");
  const results = calls.map((call) => ({ type: "tool_result", tool_use_id: call.id, content: pages[call.input.page] }));
  request.messages.push({ role: "user", content: results });
}
process.stdout.write(JSON.stringify({ messages: request.messages, sessions: [...sessions] }));
