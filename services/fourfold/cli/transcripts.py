"""Saved conversations, and the turns that play one."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError

_REMEMBERED = ("system", "tools", "model")


def read_transcript(data: bytes) -> Json:
    """A request body, a list of messages, or JSON Lines of messages, as one request body."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise _refusal("The file is not UTF-8 text. Save it as UTF-8.") from None
    values = list(_values(text))
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    whole = [value for value in values if isinstance(value, dict) and "messages" in value]
    if len(whole) > 1:
        raise _refusal(f"The file holds {len(whole)} conversations. Give each a file and a session of its own.")
    body = whole[0] if whole and len(values) == 1 else {"messages": values}
    messages = body["messages"]
    if not isinstance(messages, list) or not messages:
        raise _refusal("The file holds no messages.")
    for place, message in enumerate(messages, 1):
        if not isinstance(message, dict) or "role" not in message:
            raise _refusal(f"Message {place} has no role. Give Anthropic or Chat Completions messages.")
    return {field: body[field] for field in _REMEMBERED if body.get(field) is not None} | {"messages": messages}


def _values(text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while True:
        while at < len(text) and text[at].isspace():
            at += 1
        if at == len(text):
            return
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise _refusal(f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise _refusal("The file nests too deeply, or has a number that is too long.") from None
        yield value


def _refusal(message: str) -> FourfoldError:
    return FourfoldError.of("invalid_request", message)


def format_of(body: Json) -> str:
    """Plain text reads the same in both formats, so only a mark of Chat Completions decides for it."""
    messages, tools = body["messages"], body.get("tools")
    marked = any(m["role"] in ("tool", "developer") or m.get("tool_calls") for m in messages)
    functions = isinstance(tools, list) and any(isinstance(tool, dict) and "function" in tool for tool in tools)
    return (
        "openai" if marked or functions or (messages[0]["role"] == "system" and "system" not in body) else "anthropic"
    )


def turns_of(messages: list[Json]) -> Iterator[Json]:
    """A window before each reply of the assistant, as an agent would have asked for them.

    A turn's id follows from the messages up to it, so playing a file again repeats nothing, and resumes.
    """
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    cuts = [at for at in replies if at and messages[at - 1]["role"] in ("user", "tool")]
    running = hashlib.sha256()
    for start, end in zip([0, *cuts], [*cuts, len(messages)], strict=True):
        running.update(json.dumps(messages[start:end], sort_keys=True).encode())
        mode = "window" if messages[end - 1]["role"] in ("user", "tool") else "append"
        yield {"turn_id": f"import-{running.hexdigest()[:20]}", "mode": mode, "messages": messages[start:end]}
