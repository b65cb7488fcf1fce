// A Node backend that publishes turns straight to NATS. It needs no gateway and no code of Fourfold's.
import { randomUUID } from "node:crypto";
import Anthropic from "@anthropic-ai/sdk";
import { jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

const model = "claude-sonnet-5-6";
const session = `chat-${randomUUID()}`;
const { host, username: user, password: pass } = new URL(process.env.FOURFOLD_NATS_URL);
const nats = await connect({ servers: host, ...(user && { user, pass: decodeURIComponent(pass) }) });

// After a timeout, publish the same turn_id again: a turn is stored once, and its reply is repeated.
// This reads replies of up to 1 MB. A larger one comes in pieces.
async function turn(body, turn_id = randomUUID()) {
  const replies = nats.subscribe(`fourfold.windows.default.${session}.${turn_id}`, { max: 1, timeout: 65_000 });
  await jetstream(nats).publish(`fourfold.turns.default.${session}`, JSON.stringify({ turn_id, ...body }));
  for await (const message of replies) {
    const reply = message.json();
    if (reply.error) throw new Error(`${reply.error.type}: ${reply.error.message}`);
    return reply;
  }
}

const claude = new Anthropic();
await turn({ mode: "append", model, system: "You are the support assistant of a kitchen shop." });
for (const question of ["My order is A-1042.", "Which order did I mention?"]) {
  let window = await turn({ messages: [{ role: "user", content: question }] });
  for (;;) {
    const { content, usage, stop_reason } = await claude.messages.create({ model, max_tokens: 2000, ...window.request });
    const done = stop_reason !== "tool_use"; // Otherwise it called one of Fourfold's tools, and Fourfold answers.
    window = await turn({ mode: done ? "append" : "window", messages: [{ role: "assistant", content }], usage });
    if (!done) continue;
    console.log(...content.filter((block) => block.type === "text").map((block) => block.text));
    break;
  }
}
await nats.drain();
