"""A conversation through OpenAI's own SDK, in either of its APIs."""

import json

MODEL = "gpt-5.5"
_LOOKUP = {"name": "lookup", "description": "Look something up.", "strict": True}
_LOOKUP["parameters"] = {
    "type": "object",
    "properties": {"key": {"type": "integer"}},
    "required": ["key"],
    "additionalProperties": False,
}


class Talk:
    """Keeps its history as the SDK's documentation does. Streams are read by the SDK's own accumulators."""

    def __init__(self, client, api, stream, *, tools=False, policy=None, headers=(), **fields):
        self.client, self.api, self.stream, self.fields = client, api, stream, {"model": MODEL} | fields
        self.headers = dict(headers) | ({"x-fourfold-policy": json.dumps(policy)} if policy else {})
        if tools:
            self.fields["tools"] = [{"type": "function"} | ({"function": _LOOKUP} if api == "chat" else _LOOKUP)]
        self.history, self.sessions = [], []

    def say(self, text=None, passing=lambda history: history):
        """`passing` adds what is sent this once. Sets `text`, `calls` as (id, name, arguments), and `usage`."""
        self.history += [{"role": "user", "content": text}] if text else []
        (self._chat if self.api == "chat" else self._responses)(passing(self.history))
        self.sessions.append(self.client.last_headers["x-fourfold-session"])
        return self

    def answer(self, text):
        for id, _, _ in self.calls:
            chat, item = {"role": "tool", "tool_call_id": id, "content": text}, {"call_id": id, "output": text}
            self.history.append(chat if self.api == "chat" else {"type": "function_call_output"} | item)
        return self

    def _chat(self, messages):
        request = self.fields | {"messages": messages, "extra_headers": self.headers}
        if self.stream:
            with self.client.chat.completions.stream(**request, stream_options={"include_usage": True}) as stream:
                self.events = [event.chunk for event in stream if event.type == "chunk"]
                self.reply = stream.get_final_completion()
        else:
            self.reply = self.client.chat.completions.create(**request)
        message, self.usage = self.reply.choices[0].message, self.reply.usage.model_dump()
        self.text = message.content or ""
        self.calls = [(c.id, c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
        self.history.append(message.model_dump(exclude_none=True))

    def _responses(self, items):
        request = self.fields | {"input": items, "extra_headers": self.headers}
        if self.stream:
            with self.client.responses.stream(**request) as stream:
                self.events = list(stream)
                self.reply = stream.get_final_response()
        else:
            self.reply = self.client.responses.create(**request)
        self.text, self.usage = self.reply.output_text, self.reply.usage.model_dump()
        self.calls = [(i.call_id, i.name, json.loads(i.arguments)) for i in self.reply.output if hasattr(i, "call_id")]
        self.history += [item.model_dump(exclude_none=True, exclude={"parsed_arguments"}) for item in self.reply.output]
