"""Short ways to write messages in the Messages API's format."""

import json


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def call(id, name="look", **input):
    return {"type": "tool_use", "id": id, "name": name, "input": input}


def result(id, content):
    return {"type": "tool_result", "tool_use_id": id, "content": content}


def dump(value):
    return json.dumps(value, ensure_ascii=False)
