"""Short ways to write messages in the Messages API's format."""

import base64
import json
import random


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(id, name="look", **input):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def result(id, content):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def noise(size=400_000):
    """Text that compression hardly shrinks. By default there is enough for a parcel and a blob."""
    return base64.b64encode(random.Random(size).randbytes(size)).decode()[:size]


def dump(value):
    return json.dumps(value, ensure_ascii=False)


def unmarked(messages):
    """Messages as they were before Fourfold marked them for the cache. A lone marked text becomes a string again."""

    def bare(message):
        content = message["content"]
        if not isinstance(content, list) or not any("cache_control" in block for block in content):
            return message
        blocks = [{key: value for key, value in block.items() if key != "cache_control"} for block in content]
        return {**message, "content": blocks[0]["text"] if [set(b) for b in blocks] == [{"type", "text"}] else blocks}

    return [bare(message) for message in messages]
