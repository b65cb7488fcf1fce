"""Chat Completions to and from the internal form."""

import re
from collections.abc import Iterator, Sequence

from fourfold.core.text.json_reader import read_object
from fourfold.core.window.content import as_blocks, block_text, compact_json, inner, text_block
from fourfold.core.window.formats.chat import check_message
from fourfold.core.window.formats.chat import read_role as read_role
from fourfold.core.window.formats.openai_roles import alternating
from fourfold.core.window.models import ModelTraits
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, TextBlock, ThinkingBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Prompt
from fourfold_schemas.policy import OwnTool, Policy
from fourfold_schemas.window import Part, Window

TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
NOT_IN_CALL_ID: re.Pattern[str] | None = None
MAX_TOOLS: int | None = 128
REASONING_FIELDS: tuple[str, ...] = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")
DEFERS_TOOLS = EDITS_CONTEXT = HAS_BARE_SYSTEM = PLACES_SYSTEM = False
_NO_TOOLS = re.compile(r"gpt-6[.\d]*-astra|o1-(mini|preview)|chatgpt-|.*-search-|sonar")
_TOOLS_IN_DOUBT = re.compile(r"gpt-(5\.[6-9]|[6-9])|.*(gemma|llama-?2|phi-?[23]|deepseek-r1)")
"""They take tools only without reasoning, or on some servers. The caller's own tools show that these do."""
_SPEAKER = re.compile(r"[^\s<|\\/>]{1,64}")
_READ = {"role", "content", "tool_calls", "tool_call_id", "at", "pin"}


def check(message: Json, path: str) -> None:
    check_message(message, path)
    if message["role"] == "tool" and message.get("tool_call_id") is None:
        raise FourfoldError.of("invalid_request", "A tool message names the call it answers.", f"{path}.tool_call_id")


def read_natives(message: Json) -> list[Json]:
    return list(message.get("tool_calls") or ())


def read_blocks(message: Json) -> list[Json]:
    """A message's blocks. Its tool calls come last, in their order."""
    if message["role"] == "tool":
        return [ResultBlock.make(message["tool_call_id"], message.get("content"))]
    return as_blocks(message.get("content") or message.get("refusal") or None) + [
        _read_call(call) for call in read_natives(message)
    ]


def _read_call(call: Json) -> Json:
    function = call.get("function") or {"name": "custom", "arguments": compact_json(call.get("custom"))}
    return CallBlock.make(call["id"], function["name"], read_arguments(function.get("arguments") or "{}"))


def read_arguments(text: str) -> Json:
    try:
        return read_object(text.encode())
    except FourfoldError:
        return {"arguments": text}


def read_extra(message: Json) -> Json:
    extra = {key: value for key, value in message.items() if key not in _READ and value is not None}
    if not _SPEAKER.fullmatch(extra.get("name", "-")):
        del extra["name"]
    return extra | ({"role": "developer"} if message["role"] == "developer" else {})


def sent_back(reply: Json) -> Json:
    """A completion's message, with only the fields that a request takes."""
    kept = ("tool_calls", "refusal", "extra_content", *REASONING_FIELDS)
    return {"role": "assistant", "content": reply.get("content")} | {key: reply[key] for key in kept if reply.get(key)}


def write_tool(tool: Json) -> Json:
    if "input_schema" not in tool:
        return tool
    kept = {key: tool[key] for key in ("name", "description", "strict") if key in tool}
    return {"type": "function", "function": kept | {"parameters": tool["input_schema"]}}


def write_own_tool(own: OwnTool, definition: Json) -> Json:
    """It is strict, since the SDK's `parse` refuses a request with any tool that is not."""
    return write_tool(definition | {"input_schema": _strict(definition["input_schema"]), "strict": True})


def _strict(schema: Json) -> Json:
    """Strict objects are closed and require every field, so an optional one may be null instead."""
    if schema["type"] == "array":
        return schema | {"items": _strict(schema["items"])}
    if schema["type"] != "object":
        return schema
    fields = {
        name: _strict(field) | ({} if name in schema.get("required", ()) else {"type": [field["type"], "null"]})
        for name, field in schema["properties"].items()
    }
    return schema | {"properties": fields, "required": list(fields), "additionalProperties": False}


def takes_own_tools(model: ModelTraits, beside_others: bool) -> bool:
    return not _NO_TOOLS.match(model.name) and (beside_others or not _TOOLS_IN_DOUBT.match(model.name))


def write_request(
    prompt: Prompt, tools: Sequence[Json], messages: Sequence[Sequence[Part]], policy: Policy, window: Window
) -> Json:
    frame = window.frame
    written = _write_system(prompt.system, prompt.preamble)
    written += [message for parts in messages for message in _write_messages(parts)]
    if frame.layout > 1:
        written = alternating(written, speakers=frame.speakers, one_system=not frame.system_role)
    fields = {"tools": [write_tool(tool) for tool in tools], "messages": written}
    return {name: value for name, value in fields.items() if value}


def _write_system(system: str | list[Json] | None, preamble: Sequence[Json]) -> list[Json]:
    content = system if isinstance(system, str) else write_content(as_blocks(system))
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
                items = write_content(content)
                content = [item for item in items if TextBlock.matches(item)] or ""
                blocks += [item for item in items if not TextBlock.matches(item)]
            yield {"role": "tool", "tool_call_id": part.as_result.call_id, "content": content} | fields
            continue
        extra |= fields
        if part.is_call:
            calls.append(
                part.native if part.native and not part.altered else _write_call(part.as_call, part.native or {})
            )
        else:
            blocks += write_content([part.block])
    if blocks or calls:
        plain = len(blocks) == 1 and TextBlock.matches(blocks[0]) and any(part.plain for part in parts)
        message = {"role": parts[0].role, "content": blocks[0]["text"] if plain else blocks or None}
        yield message | ({"tool_calls": calls} if calls else {}) | extra


def _write_call(call: CallBlock, native: Json) -> Json:
    """What a call was published with stays, such as the signature that Gemini needs back."""
    if isinstance(custom := native.get("custom"), dict) and not native.get("function"):
        text = call.input.get("input")
        return native | {"id": call.id, "custom": custom | {"input": text or compact_json(call.input)}}
    function = (native.get("function") or {}) | {"name": call.name, "arguments": compact_json(call.input)}
    return native | {"id": call.id, "type": "function", "function": function}


def write_content(blocks: Sequence[Json]) -> list[Json]:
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
