"""A hundred steps with thinking, on each official SDK, under a budget that holds about a fifth of them."""

import json
import re
from pathlib import Path

import anthropic
import pytest
from pydantic_core import to_jsonable_python

from tests.proxy.chat import LOOKUP, MODEL, user
from tests.support.anthropic_server import Reply, call, text, thinking

STEPS, BUDGET, ASKS_AT = 100, 3000, 70
SECRET = "the heron sleeps under the bridge"
FILLER = "Nothing of note happened on this day, and the weather was mild.\n"
PAGES = [f"Page {n}\n{FILLER}{SECRET * (n == 0)}\n{FILLER}" for n in range(STEPS)]


class Model:
    """Reads every page. At one step it needs a line of the first, and gets it with `fourfold_recall`."""

    def __init__(self):
        self.step, self.recalls = 0, 0

    def __call__(self, request):
        said = []
        if self.step == ASKS_AT:
            if not (found := re.search(r"the heron [a-z ]+", json.dumps(request["messages"][-1]))):
                self.recalls += 1
                return Reply([thinking("The first page is gone."), call("fourfold_recall", ref="m3")])
            said = [text(found[0])]
        self.step += 1
        if self.step > STEPS:
            return Reply([thinking("That was all."), text("Finished.")])
        return Reply([thinking(f"On to page {self.step - 1}."), *said, call("lookup", page=self.step - 1)])


def in_python(url, key, headers, request, pages, stream):
    client = anthropic.Anthropic(base_url=url, api_key=key, default_headers=headers, max_retries=0)
    messages, sessions = request["messages"], set()
    while True:
        if stream:
            with client.messages.stream(**request) as events:
                response, reply = events.response, events.get_final_message()
        else:
            response = client.messages.with_raw_response.create(**request)
            reply = response.parse()
        sessions.add(response.headers["x-fourfold-session"])
        messages.append({"role": "assistant", "content": reply.content})
        if reply.stop_reason != "tool_use":
            return {"messages": to_jsonable_python(messages), "sessions": sessions}
        calls = [block for block in reply.content if block.type == "tool_use"]
        messages.append(
            user([{"type": "tool_result", "tool_use_id": c.id, "content": pages[c.input["page"]]} for c in calls])
        )


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("language", ["python", "typescript"])
def test_an_official_sdk_finishes_a_long_thinking_tool_loop(request, gateway, upstream, session, language, stream):
    upstream.script, upstream.scale = Model(), 1.4
    body = {"model": MODEL, "max_tokens": 2000, "thinking": {"type": "adaptive"}, "system": "You read diaries."}
    loop = {
        "url": gateway,
        "key": upstream.key,
        "headers": {"x-fourfold-policy": json.dumps({"budget": BUDGET})},
        "request": body | {"tools": [LOOKUP], "messages": [user(f"Read all of diary {session}.")]},
        "pages": PAGES,
        "stream": stream,
    }
    if language == "python":
        run = in_python(**loop)
    else:
        script = Path(__file__).with_name("tool_loop.mjs")
        run = json.loads(request.getfixturevalue("node")(script, LOOP=json.dumps(loop)))

    replies = [message["content"] for message in run["messages"][1::2]]
    assert (len(replies), replies[-1][-1]["text"], len(run["sessions"])) == (STEPS + 1, "Finished.", 1)
    assert (upstream.script.recalls, replies[ASKS_AT][-2]["text"]) == (1, SECRET)
    assert "fourfold_recall" not in json.dumps(replies)
    assert [received.status for received in upstream.received] == [200] * (STEPS + 2)
    assert max(received.tokens for received in upstream.received) <= BUDGET
    assert sum('"signature"' in json.dumps(sent["messages"][-2:]) for sent in upstream.requests) > 0.8 * STEPS
