"""Saved conversations, and the turns that play one."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError

from fourfold.cli.histories import claude_code, foreign, langchain, responses
from fourfold.cli.histories.shared import Say, refusal
from fourfold.core.window.formats import format_named
from fourfold.core.window.formats.responses import read_role
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.turns import Turn

_READ = "It reads Claude Code sessions, LangChain dumps, Responses items, and Anthropic or Chat Completions messages."
_HOLDERS = ("messages", "input", "items", "data")
"""Where a request, a graph's state or a page of a list has its messages."""


def read_transcript(data: bytes, say: Say = lambda note: None) -> Json:
    """A saved conversation as the fields of one turn."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise refusal("The file is not UTF-8 text. Save it as UTF-8.") from None
    values = list(_values(text))
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    body: Json = {}
    if not claude_code.recognises(values):
        body, values = _unwrapped(values)
    if not values:
        raise refusal("The file holds no messages.")
    for value in values:
        if name := foreign.name_of(value):
            raise refusal(f"This is {name}. Nothing was imported. {_READ}")
    reader = next((reader for reader in (claude_code, langchain, responses) if reader.recognises(values)), None)
    found = reader.read(values, say) if reader else _plain(values)
    if not found["messages"]:
        raise refusal("The file holds no messages.")
    given = {
        "system": body.get("system") or body.get("instructions"),
        "tools": body.get("tools"),
        "model": body.get("model"),
    }
    given |= {"format": "responses"} if "input" in body and "messages" not in body else {}
    return {name: value for fields in (found, given) for name, value in fields.items() if value is not None}


def _unwrapped(values: list[Any]) -> tuple[Json, list[Any]]:
    """The body that holds the messages, if there is one, and the messages."""
    bodies = [
        (value, value[field])
        for value in values
        if isinstance(value, dict) and "type" not in value and "role" not in value
        for field in [field for field in _HOLDERS if isinstance(value.get(field), list)][:1]
    ]
    if len(bodies) > 1:
        raise refusal(f"The file holds {len(bodies)} conversations. Give each a file and a session of its own.")
    if not bodies or len(values) > 1:
        return {}, values
    if rest := next(
        (field for field in ("has_more", "previous_response_id", "conversation") if bodies[0][0].get(field)), None
    ):
        raise refusal(f"The file has {rest}, so OpenAI holds more of this conversation. Save all its items.")
    return bodies[0]


def _plain(messages: list[Any]) -> Json:
    for place, message in enumerate(messages, 1):
        if not isinstance(message, dict) or "role" not in message:
            keys = f"an object with the keys {list(message)[:8]!r:.200}" if isinstance(message, dict) else "no object"
            raise refusal(f"Message {place} has no role: it is {keys}. Nothing was imported. {_READ}")
    return {"messages": messages}


def check(setup: Json) -> None:
    """Refuse a file that has any message which the service would, so that none is half played."""
    try:
        turn = Turn.model_validate(setup | {"messages": []})
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None
    for place, message in enumerate(setup["messages"], 1):
        try:
            Turn.model_validate({"messages": [message]})
            format_named(turn.format or "anthropic").check(message, "messages.0")
            if message.get("role") not in (None, "assistant") and "content" not in message:
                raise refusal("It has no content.")
        except (ValidationError, FourfoldError) as failure:
            error = FourfoldError.invalid(failure) if isinstance(failure, ValidationError) else failure
            reason = error.error.message.removeprefix("messages.0").lstrip(".: ")
            raise refusal(f"Message {place} cannot be read, so nothing was imported. {reason}") from None
    if turn.format == "responses":
        responses.check_order(setup["messages"])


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
            raise refusal(f"Line {error.lineno}, column {error.colno} is not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise refusal("The file nests too deeply, or has a number that is too long.") from None
        yield value


def format_of(body: Json) -> str:
    """Plain text reads the same in both formats, so only a mark of Chat Completions decides for it."""
    if "format" in body:
        return str(body["format"])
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
    roles = list(map(read_role, messages))
    cuts = [at for at in range(1, len(roles)) if (roles[at - 1], roles[at]) == ("user", "assistant")]
    running = hashlib.sha256()
    for start, end in zip([0, *cuts], [*cuts, len(messages)], strict=True):
        running.update(json.dumps(messages[start:end], sort_keys=True).encode())
        mode = "window" if roles[end - 1] == "user" else "append"
        yield {"turn_id": f"import-{running.hexdigest()[:20]}", "mode": mode, "messages": messages[start:end]}
