"""Messages to say, and ways to read a request."""

import json

from fourfold.core.text.tokens import count
from fourfold.core.window.attachments import sized
from fourfold_schemas.selection import Hit
from tests.support.anthropic_thinking import blocks
from tests.support.messages import assistant, call, result, user

TOOLS = [{"name": name, "input_schema": {"type": "object"}} for name in ("look", "run", "memory")]
WORDS = "river stone lamp garden window market letter bridge candle forest harbour meadow orchard pencil".split()


def prose(words, seed=0):
    return " ".join(WORDS[(seed + at * at // 3 + at) % len(WORDS)] for at in range(words)) + "."


def use(id, content, tool="look", **arguments):
    """A call and its result."""
    return [assistant([call(f"c{id}", tool, **arguments or {"step": id})]), user([result(f"c{id}", content)])]


def policy(budget, **more):
    return {"budget": budget, "token_scale": 1.0, **more}


def hit(id, text, **fields):
    return sized(Hit(id=id, text=text, tokens=0, score=1.0, **fields))


def _leaves(value):
    if isinstance(value, dict | list):
        return [leaf for item in (value.values() if isinstance(value, dict) else value) for leaf in _leaves(item)]
    return [str(value)]


def _text(block):
    match block["type"]:
        case "text":
            return block["text"]
        case "tool_use":
            return "\n".join([block["name"], *_leaves(block["input"])])
        case "tool_result":
            return "\n".join(map(_text, blocks(block.get("content"))))
        case "document":
            return block["source"].get("data", "")
    return ""


def texts(messages):
    """What each block of some messages says, in either format."""
    found = []
    for message in messages:
        found += map(_text, blocks(message.get("content")))
        for function in (made["function"] for made in message.get("tool_calls") or ()):
            found.append("\n".join([function["name"], *_leaves(json.loads(function["arguments"]))]))
    return found


def shown(reply):
    return "\n".join(texts([{"content": reply.request.get("system")}, *reply.request["messages"]]))


def size(messages):
    return sum(count(text) + 3 for text in texts(messages))


def results(reply):
    found = [block for message in reply.request["messages"] for block in blocks(message["content"])]
    return {block["tool_use_id"]: _text(block) for block in found if block["type"] == "tool_result"}


def handover(reply):
    """All of the record, from each gap that it fills."""
    return "\n".join(text for text in texts(reply.request["messages"]) if text.startswith("<fourfold_handover>"))


def edits(reply, kind):
    return [edit for edit in reply.receipt.edits if edit.type == kind]
