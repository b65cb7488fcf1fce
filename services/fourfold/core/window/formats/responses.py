"""OpenAI's Responses API. `responses_items` reads its items, and this writes what `responses.create` takes."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from fourfold.core.window.content import as_blocks, block_text, compact_json, system_blocks
from fourfold.core.window.formats import openai
from fourfold.core.window.formats.responses_items import CUSTOM, FUNCTION
from fourfold.core.window.formats.responses_items import check as check
from fourfold.core.window.formats.responses_items import read_blocks as read_blocks
from fourfold.core.window.formats.responses_items import read_extra as read_extra
from fourfold.core.window.formats.responses_items import read_natives as read_natives
from fourfold.core.window.formats.responses_items import read_role as read_role
from fourfold.core.window.models import ModelTraits
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ItemBlock, ServerCallBlock, ServerResultBlock, TextBlock
from fourfold_schemas.log import Prompt
from fourfold_schemas.policy import OwnTool, Policy
from fourfold_schemas.window import Part, Window

TOOL_NAME = openai.TOOL_NAME
NOT_IN_CALL_ID: re.Pattern[str] | None = None
MAX_TOOLS = openai.MAX_TOOLS
REASONING_FIELDS: tuple[str, ...] = ()
DEFERS_TOOLS = EDITS_CONTEXT = HAS_BARE_SYSTEM = PLACES_SYSTEM = False


def write_tool(tool: Json) -> Json:
    """A function is strict here unless it says otherwise, and in the other formats it is not."""
    tool = openai.write_tool(tool)
    if isinstance(function := tool.get("function"), dict):
        return {"type": "function", "parameters": None, "strict": False} | function
    return {"type": "custom"} | custom if isinstance(custom := tool.get("custom"), dict) else tool


def portable_tool(tool: Json) -> Json:
    """A function of this format, in a form that the others read."""
    if tool.get("type") != "function" or "function" in tool:
        return tool
    return {"type": "function", "function": {k: v for k, v in tool.items() if k != "type" and v is not None}}


def write_own_tool(own: OwnTool, definition: Json) -> Json:
    return write_tool(openai.write_own_tool(own, definition))


def takes_own_tools(model: ModelTraits, beside_others: bool) -> bool:
    """The GPT models that refuse tools in Chat Completions take them here."""
    return model.name.startswith("gpt-") or openai.takes_own_tools(model, beside_others)


def write_request(
    prompt: Prompt, tools: Sequence[Json], messages: Sequence[Sequence[Part]], policy: Policy, window: Window
) -> Json:
    items = [_opening(message) for message in prompt.preamble]
    custom: set[str] = set()
    for parts in messages:
        for _, some in groupby(parts, _item_key):
            items += _write_item(list(some), custom)
    instructions = "\n\n".join(map(block_text, system_blocks(prompt.system, ())))
    fields = {"instructions": instructions, "tools": [write_tool(tool) for tool in tools], "input": items}
    return {name: value for name, value in fields.items() if value}


def _opening(message: Json) -> Json:
    content = message["content"]
    return read_extra(message) | {"content": content if isinstance(content, str) else _write_parts(content)}


def _item_key(part: Part) -> object:
    """Neighbours with one key are one message. Fourfold's own words stay out of the assistant's."""
    alone = part.is_call or part.is_result or ItemBlock.matches(part.block) or _is_program(part)
    return id(part) if alone else (part.n, part.role == "assistant" and part.ref is None)


def _is_program(part: Part) -> bool:
    return ServerCallBlock.matches(part.block) or ServerResultBlock.matches(part.block)


def _write_item(parts: Sequence[Part], custom: set[str]) -> Iterator[Json]:
    """`custom` collects the ids of the calls to custom tools, whose outputs have a type of their own."""
    part = parts[0]
    fields = part.fields("responses")
    native = part.native if fields else None
    if ItemBlock.matches(part.block):
        yield ItemBlock(part.block).item
    elif part.is_call:
        yield (call := native if native and not part.altered else _write_call(part, native or {}))
        custom.update([part.as_call.id] * (call["type"] == CUSTOM))
    elif part.is_result:
        yield native or _write_output(part, fields, CUSTOM if part.as_result.call_id in custom else FUNCTION)
    elif _is_program(part):
        yield native or {"role": "assistant", "content": compact_json(part.block)}
    elif message := _write_message(parts):
        yield message


def _write_call(part: Part, native: Json) -> Json:
    call = part.as_call
    named = native | {"call_id": call.id, "name": call.name}
    if native.get("type") == CUSTOM:
        return named | {"input": call.input.get("input") or compact_json(call.input)}
    return named | {"type": FUNCTION, "arguments": compact_json(call.input)}


def _write_output(part: Part, fields: Json, call_type: str) -> Json:
    content = part.as_result.content or ""
    output = content if isinstance(content, str) else _write_parts(content)
    return fields | {"type": f"{call_type}_output", "call_id": part.as_result.call_id, "output": output}


def _write_message(parts: Sequence[Part]) -> Json | None:
    fields = {key: value for part in parts for key, value in part.fields("responses").items()}
    role = parts[0].role
    if role == "assistant" and "id" not in fields and not any(part.native for part in parts):
        content: str | list[Json] = "\n\n".join(block_text(part.block) for part in parts if part.is_text)
    elif len(parts) == 1 and parts[0].plain and parts[0].is_text:
        content = parts[0].block["text"]
    else:
        content = [item for part in parts for item in _write_content(part)]
    return {"role": role} | fields | {"content": content} if content else None


def _write_content(part: Part) -> list[Json]:
    if not part.is_text:
        return _write_parts([part.block])
    usual = {"type": "output_text", "annotations": []} if part.role == "assistant" else {"type": "input_text"}
    native: Json = part.native or usual
    return [native | {"refusal" if native["type"] == "refusal" else "text": part.block["text"]}]


def _write_parts(blocks: Sequence[Json]) -> list[Json]:
    return [_write_part(block) for block in openai.write_content(as_blocks(blocks))]


def _write_part(block: Json) -> Json:
    match block:
        case {"type": TextBlock.TYPE, "text": text}:
            return {"type": "input_text", "text": text}
        case {"type": "image_url", "image_url": dict(held)}:
            rest = {key: value for key, value in held.items() if key != "url"}
            return {"type": "input_image", "image_url": held.get("url"), "detail": "auto"} | rest
        case {"type": "image", "source": {"type": "file"}}:
            source: Json = block["source"]
            return {"detail": "auto"} | source | {"type": "input_image"}
        case {"type": "file", "file": dict(file)}:
            return {"type": "input_file"} | file
    return block
