"""Chat Completions to and from the internal form."""

import re
from collections.abc import Iterator, Sequence

from pydantic_core import from_json

from fourfold.core.window.content import as_blocks, block_text, compact_json, inner, text_block
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, TextBlock, ThinkingBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Prompt
from fourfold_schemas.policy import OwnTool, Policy
from fourfold_schemas.window import Part

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
DEFERS_TOOLS = EDITS_CONTEXT = HAS_BARE_SYSTEM = False
_SPEAKER = re.compile(r"[^\s<|\\/>]{1,64}")
_READ = {"role", "content", "tool_calls", "tool_call_id", "at", "pin"}
_MAX_NESTING = 100


def check(message: Json, path: str) -> None:
    if message["role"] == "tool" and message.get("tool_call_id") is None:
        raise FourfoldError.of("invalid_request", "A tool message names the call it answers.", f"{path}.tool_call_id")


def read_calls(message: Json) -> list[Json]:
    return list(message.get("tool_calls") or ())


def read_blocks(message: Json) -> list[Json]:
    """A message's blocks. Its tool calls come last, in their order."""
    if message["role"] == "tool":
        return [ResultBlock.make(message["tool_call_id"], message.get("content"))]
    return as_blocks(message.get("content") or message.get("refusal") or None) + [
        _read_call(call) for call in read_calls(message)
    ]


def _read_call(call: Json) -> Json:
    function = call.get("function") or {"name": "custom", "arguments": compact_json(call.get("custom"))}
    text = function.get("arguments") or "{}"
    try:
        # The brackets make the parser refuse a value that would be too deep to read back from inside a commit.
        arguments = from_json("[" * _MAX_NESTING + text + "]" * _MAX_NESTING, allow_inf_nan=False)
        for _ in range(_MAX_NESTING):
            (arguments,) = arguments
    except ValueError:
        arguments = None
    arguments = arguments if isinstance(arguments, dict) else {"arguments": text}
    return CallBlock.make(call["id"], function["name"], arguments)


def read_extra(message: Json) -> Json:
    extra = {key: value for key, value in message.items() if key not in _READ and value is not None}
    if not _SPEAKER.fullmatch(extra.get("name", "-")):
        del extra["name"]
    return extra | ({"role": "developer"} if message["role"] == "developer" else {})


def write_tool(tool: Json) -> Json:
    if "input_schema" not in tool:
        return tool
    kept = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
    return {"type": "function", "function": kept | {"parameters": tool["input_schema"]}}


def write_own_tool(own: OwnTool, definition: Json) -> Json:
    return write_tool(definition)


def write_request(prompt: Prompt, tools: Sequence[Json], messages: Sequence[Sequence[Part]], policy: Policy) -> Json:
    written = _write_system(prompt.system, prompt.preamble)
    written += [message for parts in messages for message in _write_messages(parts)]
    fields = {"tools": [write_tool(tool) for tool in tools], "messages": written}
    return {name: value for name, value in fields.items() if value}


def _write_system(system: str | list[Json] | None, preamble: Sequence[Json]) -> list[Json]:
    content = system if isinstance(system, str) else _write_content(as_blocks(system))
    opening = [{"role": "system", "content": content}] if content else []
    return opening + [{"role": "system", "content": m["content"]} | read_extra(m) for m in preamble]


def _write_messages(parts: Sequence[Part]) -> Iterator[Json]:
    """One message of the internal form. Each of its tool results is a message of its own."""
    blocks: list[Json] = []
    calls: list[Json] = []
    extra: Json = {}
    for part in parts:
        fields = part.fields("openai")
        if part.is_result:
            # A tool message holds text only, so media follow in a user message.
            content = part.block.get("content") or ""
            if not isinstance(content, str):
                items = _write_content(content)
                content = [item for item in items if TextBlock.matches(item)] or ""
                blocks += [item for item in items if not TextBlock.matches(item)]
            yield {"role": "tool", "tool_call_id": part.as_result.call_id, "content": content} | fields
            continue
        extra |= fields
        if part.is_call:
            calls.append(part.native or _write_call(part.as_call))
        else:
            blocks += _write_content([part.block])
    if blocks or calls:
        plain = len(blocks) == 1 and TextBlock.matches(blocks[0]) and any(part.plain for part in parts)
        message = {"role": parts[0].role, "content": blocks[0]["text"] if plain else blocks or None}
        yield message | ({"tool_calls": calls} if calls else {}) | extra


def _write_call(call: CallBlock) -> Json:
    function = {"name": call.name, "arguments": compact_json(call.input)}
    return {"id": call.id, "type": "function", "function": function}


def _write_content(blocks: Sequence[Json]) -> list[Json]:
    return [item for item in map(_write_block, blocks) if item]


def _write_block(block: Json) -> Json:
    match block:
        case _ if ThinkingBlock.matches(block):
            return {}
        case {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}:
            return {"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}}
        case {"type": "image", "source": {"url": url}}:
            return {"type": "image_url", "image_url": {"url": url}}
        case {"type": "document", "source": {"type": "base64", "data": data}}:
            file = {"filename": "document.pdf", "file_data": f"data:application/pdf;base64,{data}"}
            return {"type": "file", "file": file}
        case {"type": "document" | "search_result"} if inner(block):
            return text_block(block_text(block))
    return block
