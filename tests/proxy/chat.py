"""A bare client of the Messages API, which keeps its own history as any agent does."""

import copy
import json

from tests.support.anthropic_thinking import blocks
from tests.support.messages import unmarked

MODEL = "claude-sonnet-5-6"
LOOKUP = {"name": "lookup", "description": "Look something up.", "input_schema": {"type": "object"}}


def user(content):
    return {"role": "user", "content": content}


def results(message, text):
    calls = [block for block in message["content"] if block["type"] == "tool_use"]
    return [{"type": "tool_result", "tool_use_id": call["id"], "content": text} for call in calls]


def kinds(message):
    return [block.get("name") or block["type"] for block in blocks(message["content"])]


def events(response):
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: ")]


def message_of(response):
    """The reply, streamed or not. The SDK's own accumulator reads a stream."""
    assert response.status_code == 200, response.text
    if "event-stream" not in response.headers["content-type"]:
        return response.json()
    from anthropic.lib.streaming._messages import accumulate_event

    snapshot, buffers = None, {}
    assert events(response)[-1]["type"] == "message_stop", response.text
    for event in events(response):
        if event["type"] != "ping":
            snapshot = accumulate_event(event=event, current_snapshot=snapshot, json_bufs=buffers)
    return snapshot.model_dump(exclude_none=True)


class Chat:
    def __init__(self, http, upstream, opening, *, headers=(), policy=None, **fields):
        self.http, self.upstream, self.messages = http, upstream, [user(opening)]
        self.fields = {"model": MODEL, "max_tokens": 1000} | fields
        self.headers = {"x-api-key": upstream.key, "anthropic-version": "2023-06-01"} | dict(headers)
        self.headers |= {"x-fourfold-policy": json.dumps(policy)} if policy else {}
        self.session = None

    def post(self, path="/v1/messages", **fields):
        return self.http.post(path, json=self.fields | {"messages": self.messages} | fields, headers=self.headers)

    def say(self, content=None):
        """Send the history, with one more user message if given, and keep the reply."""
        self.messages += [user(content)] if content else []
        response = self.post()
        reply = message_of(response)
        self.session = response.headers["x-fourfold-session"]
        self.messages.append({"role": "assistant", "content": reply["content"]})
        return reply

    def rewound(self, length):
        other = copy.copy(self)
        other.messages = self.messages[:length]
        return other

    @property
    def sent(self):
        """The last request that reached the provider, without the cache marks on its messages."""
        return (request := self.upstream.requests[-1]) | {"messages": unmarked(request["messages"])}
