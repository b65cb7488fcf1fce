"""The Messages API to and from the internal form, which is close to it."""

import re
from collections.abc import Iterator, Sequence

from fourfold.core.window.content import as_blocks, system_blocks, text_block, total
from fourfold.core.window.formats.anthropic_cache import with_breakpoints
from fourfold.core.window.formats.chat import check_message
from fourfold.core.window.formats.chat import read_role as read_role
from fourfold.core.window.models import ModelTraits
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ThinkingBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Prompt
from fourfold_schemas.policy import OwnTool, Policy
from fourfold_schemas.window import Part, Window

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")
NOT_IN_CALL_ID: re.Pattern[str] | None = re.compile(r"[^a-zA-Z0-9_-]")
MAX_TOOLS: int | None = None
REASONING_FIELDS: tuple[str, ...] = ()
DEFERS_TOOLS = EDITS_CONTEXT = HAS_BARE_SYSTEM = PLACES_SYSTEM = True
_UNMARKABLE = (*ThinkingBlock.TYPES, None, "fallback", "mcp_tool_listing")
_MEMORY_TOOL: Json = {"type": "memory_20250818", "name": "memory"}
_LONG_OPENING = 500
_FOREIGN = frozenset({"image_url", "file", "refusal"})

_READ = {"role", "content", "at", "name", "pin"}
_OF_A_RESPONSE = {"id", "type", "model", "usage", "stop_reason", "stop_sequence", "stop_details", "container"}


def check(message: Json, path: str) -> None:
    check_message(message, path)
    if message["role"] == "tool" or message.get("tool_calls"):
        field = f"{path}.role" if message["role"] == "tool" else f"{path}.tool_calls"
        raise FourfoldError.of("invalid_request", 'This is a Chat Completions message. Set format to "openai".', field)


def read_blocks(message: Json) -> list[Json]:
    return as_blocks(message.get("content"))


def read_natives(message: Json) -> list[Json]:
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


def takes_own_tools(model: ModelTraits, beside_others: bool) -> bool:
    return True


def write_request(
    prompt: Prompt, tools: Sequence[Json], messages: Sequence[Sequence[Part]], policy: Policy, window: Window
) -> Json:
    first_layout = window.frame.layout == 1
    fields = {
        "system": system_blocks(prompt.system, prompt.preamble),
        "tools": [write_tool(tool) for tool in tools],
        "messages": _write_messages(messages, first_layout),
    }
    request = {name: value for name, value in fields.items() if value}
    if policy.cache == "off":
        return request
    ends = _cached_ends(messages, () if first_layout else (0, len(window.parts) - window.settled))
    return with_breakpoints(request, policy.cache, ends, automatic=first_layout)


def _cached_ends(groups: Sequence[Sequence[Part]], behind: Sequence[int]) -> list[tuple[int, int]]:
    """The blocks to mark, so many parts from the end. The provider looks only 20 blocks back for a cached prefix."""
    ends = [next(_markable(groups, parts), None) for parts in behind]
    if _outlasts_rewrites(groups):
        ends.append((0, sum(bool(part.block) for part in groups[0]) - 1))
    return [end for end in dict.fromkeys(ends) if end]


def _markable(groups: Sequence[Sequence[Part]], skipped: int) -> Iterator[tuple[int, int]]:
    """Last first. What the model is not shown cannot be marked: its code's traffic, and a message for one turn."""
    for place in reversed(range(len(groups))):
        parts = groups[place]
        if skipped < len(parts) and parts[0].fields("anthropic").get("clear_at") in (None, "never"):
            blocks = [part for part in parts[: len(parts) - skipped] if part.block]
            for at in reversed(range(len(blocks))):
                if blocks[at].tokens and blocks[at].type not in _UNMARKABLE:
                    yield place, at
        skipped = max(0, skipped - len(parts))


def _outlasts_rewrites(groups: Sequence[Sequence[Part]]) -> bool:
    """Whether the opening request is long enough to be worth a breakpoint, in a window that has been rewritten."""
    if len(groups) < 2 or not groups[0][-1].is_text or total(groups[0]) < _LONG_OPENING:
        return False
    return any(part.kind == "note" for parts in groups[1:] for part in parts)


def _write_messages(groups: Sequence[Sequence[Part]], first_layout: bool) -> list[Json]:
    messages: list[Json] = []
    for place, parts in enumerate(groups):
        first = parts[0]
        role, extra, blocks = first.role, first.extra and first.fields("anthropic"), []
        for part in parts:  # Every turn comes by here with every part, so no call is made that need not be.
            if block := part.block:
                blocks.append(_write_block(block) if block["type"] in _FOREIGN else block)
        if first_layout and role == "system" and blocks:
            # These windows were stored with system messages where they came. Out of place, the user says them.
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
