"""The Messages API to and from the internal form, which is close to it."""

import re
from collections.abc import Sequence

from fourfold.core.window.content import as_blocks, system_blocks, text_block, total, unmarked
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Prompt
from fourfold_schemas.policy import OwnTool, Policy
from fourfold_schemas.window import Part

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
DEFERS_TOOLS = EDITS_CONTEXT = HAS_BARE_SYSTEM = True
MAX_BREAKPOINTS = 4
_MEMORY_TOOL: Json = {"type": "memory_20250818", "name": "memory"}
_LONG_OPENING = 500

_READ = {"role", "content", "at", "name", "pin"}
_OF_A_RESPONSE = {"id", "type", "model", "usage", "stop_reason", "stop_sequence", "stop_details", "container"}


def check(message: Json, path: str) -> None:
    if message["role"] == "tool" or message.get("tool_calls"):
        field = f"{path}.role" if message["role"] == "tool" else f"{path}.tool_calls"
        raise FourfoldError.of("invalid_request", 'This is a Chat Completions message. Set format to "openai".', field)


def read_blocks(message: Json) -> list[Json]:
    return as_blocks(message.get("content"))


def read_calls(message: Json) -> list[Json]:
    return []


def read_extra(message: Json) -> Json:
    """A message's other fields. A whole response may be published, and its envelope is no part of a request."""
    if message.get("type") == "message":
        return {}
    return {key: value for key, value in message.items() if key not in _READ and key not in _OF_A_RESPONSE}


def write_tool(tool: Json) -> Json:
    if not isinstance(function := tool.get("function"), dict):
        return tool
    kept = {key: function[key] for key in ("name", "description", "strict") if function.get(key) is not None}
    return kept | {"input_schema": function.get("parameters") or {"type": "object", "properties": {}}}


def write_own_tool(own: OwnTool, definition: Json) -> Json:
    return _MEMORY_TOOL if own == "memory" else definition


def write_request(prompt: Prompt, tools: Sequence[Json], messages: Sequence[Sequence[Part]], policy: Policy) -> Json:
    fields = {
        "system": system_blocks(prompt.system, prompt.preamble),
        "tools": [write_tool(tool) for tool in tools],
        "messages": _write_messages(messages),
    }
    request = {name: value for name, value in fields.items() if value}
    return request if policy.cache == "off" else _with_breakpoints(request, policy.cache, _outlasts_rewrites(messages))


def _outlasts_rewrites(groups: Sequence[Sequence[Part]]) -> bool:
    """Whether the opening request is long enough to be worth a breakpoint, in a window that has been rewritten."""
    if len(groups) < 2 or not groups[0][-1].is_text or total(groups[0]) < _LONG_OPENING:
        return False
    return any(part.kind == "note" for parts in groups[1:] for part in parts)


def _write_messages(groups: Sequence[Sequence[Part]]) -> list[Json]:
    messages: list[Json] = []
    for place, parts in enumerate(groups):
        first = parts[0]
        role, extra = first.role, first.fields("anthropic")
        blocks = [_write_block(part.block) for part in parts if part.block]
        if role == "system" and blocks:
            # It is only legal after the user and before the assistant. Anywhere else the user says it.
            following = groups[place + 1][0].role if place + 1 < len(groups) else "assistant"
            if not (messages and messages[-1]["role"] == "user" and following == "assistant"):
                role, extra = "user", {}
        plain = first.plain and len(blocks) == 1 and first.is_text
        message = {"role": role, "content": blocks[0]["text"] if plain else blocks}
        messages.append(extra | message if extra else message)
    return messages


def _write_block(block: Json) -> Json:
    kind = block["type"]
    if kind == "image_url":
        return {"type": "image", "source": _source(block["image_url"]["url"])}
    if kind == "file" and block["file"].get("file_data"):
        return {"type": "document", "source": _source(block["file"]["file_data"])}
    if kind == "refusal" and isinstance(block.get("refusal"), str):
        return text_block(block["refusal"])
    return block


def _source(url: str) -> Json:
    kind, inline, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": kind, "data": data} if inline else {"type": "url", "url": url}


def _with_breakpoints(request: Json, lifetime: str, opening: bool) -> Json:
    """Cache the whole request, and the prompt apart from it, so that a rewrite still reads the prompt from cache.

    With `opening`, the first message is cached apart too. The caller's own breakpoints on tools and system prompt
    stay, as far as the limit allows.
    """
    lists = {field: list(request[field]) for field in ("tools", "system") if request.get(field)}
    places = [(items, at) for items in lists.values() for at, item in enumerate(items) if not item.get("defer_loading")]
    marked = [(items, at) for items, at in places if items[at].get("cache_control")]
    # A longer lifetime may not follow a shorter one.
    long = lifetime == "1h" and all(items[at]["cache_control"] == _LONG for items, at in marked)
    mark = _LONG if long else _SHORT
    if places and not places[-1][0][places[-1][1]].get("cache_control"):
        items, at = places[-1]
        items[at] = items[at] | {"cache_control": mark}
        marked.append(places[-1])
    for items, at in marked[: 1 + opening - MAX_BREAKPOINTS]:
        items[at] = unmarked(items[at])
    if opening:
        first, *rest = request["messages"]
        *blocks, last = as_blocks(first["content"])
        lists["messages"] = [first | {"content": [*blocks, last | {"cache_control": mark}]}, *rest]
    return request | lists | {"cache_control": mark}


_SHORT: Json = {"type": "ephemeral"}
_LONG: Json = {"type": "ephemeral", "ttl": "1h"}
