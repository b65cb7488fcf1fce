"""Responses items as blocks of the internal form. Each item is a message of its own."""

from pydantic import Field, ValidationError

from fourfold.core.window.content import as_blocks, compact_json, leaves, text_block
from fourfold.core.window.formats.openai import read_arguments
from fourfold_schemas.base import Json, Role
from fourfold_schemas.blocks import CallBlock, ItemBlock, ResultBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.messages import ROLES, Content, Shape

FUNCTION, CUSTOM = "function_call", "custom_tool_call"
PLAIN_OUTPUTS = (f"{FUNCTION}_output", f"{CUSTOM}_output")
"""They hold text and media in any mix, so they can be cut. Other outputs have a shape of their own."""
_OURS = ("at", "pin", "parsed_arguments")
_PLACE = ("type", "id", "call_id", "status", "caller", "approval_request_id")


class _Call(Shape):
    call_id: str
    name: str = Field(min_length=1)
    arguments: str = ""
    input: str = ""


class _Output(Shape):
    call_id: str
    output: Content


def is_message(item: Json) -> bool:
    return "role" in item and item.get("type") in (None, "message")


def check(item: Json, path: str) -> None:
    if item.get("role") == "tool" or item.get("tool_calls"):
        raise FourfoldError.of("invalid_request", 'This is a Chat Completions message. Set format to "openai".', path)
    if is_message(item) and item.get("content") is None:
        raise FourfoldError.of("invalid_request", "Field required", f"{path}.content")
    try:
        if item.get("type") in (FUNCTION, CUSTOM, *PLAIN_OUTPUTS):
            (_Output if item["type"] in PLAIN_OUTPUTS else _Call).model_validate(item)
    except ValidationError as failure:
        inner = FourfoldError.invalid(failure).error
        raise FourfoldError.of("invalid_request", inner.message.partition(": ")[2], f"{path}.{inner.field}") from None


def read_role(item: Json) -> Role:
    if "role" in item:
        return ROLES[item["role"]]
    return "user" if _answered(item) or item["type"] == "compaction_trigger" else "assistant"


def read_blocks(item: Json) -> list[Json]:
    if is_message(item):
        return [_read_part(part) for part in as_blocks(item["content"])]
    kind, sent = str(item["type"]), _sent(item)
    if call_id := _called(item):
        return [_read_call(sent, call_id)]
    if call_id := _answered(item):
        return [ResultBlock.make(call_id, _read_output(sent))]
    if kind == "program":  # The model's code, which waits for the calls that it makes.
        return [{"type": "server_tool_use", "id": str(item.get("call_id")), "name": kind, "input": _said(sent)}]
    if kind == "program_output":
        return [{"type": "program_tool_result", "tool_use_id": str(item.get("call_id")), "content": _said(sent)}]
    return [ItemBlock.make(sent)]


def read_natives(item: Json) -> list[Json]:
    """For each block, what it takes to write it as it came. Text is not kept twice."""
    if is_message(item):
        parts = [] if isinstance(item["content"], str) else item["content"]
        return [
            {key: value for key, value in _sent(part).items() if key not in ("text", "refusal", "parsed")}
            if _words(part)
            else {}
            for part in parts
        ]
    whole = _called(item) or _answered(item) or item["type"] in ("program", "program_output")
    return [_sent(item)] if whole and item["type"] not in PLAIN_OUTPUTS else []


def read_extra(item: Json) -> Json:
    if is_message(item):
        return {key: value for key, value in _sent(item).items() if key not in ("content", "name")}
    if item["type"] in PLAIN_OUTPUTS:
        return {key: value for key, value in _sent(item).items() if key not in ("output", "call_id")}
    return {"type": item["type"]}


def blank(item: Json, text: str) -> Json:
    """An item that is no message, saying only `text`. A call and its output stay paired."""
    at = {"at": item["at"]} if "at" in item else {}
    if call_id := _called(item):
        return at | {"type": FUNCTION, "call_id": call_id, "name": _name(item), "arguments": "{}"}
    if call_id := _answered(item):
        return at | {"type": PLAIN_OUTPUTS[0], "call_id": call_id, "output": text}
    return at | {"role": read_role(item), "content": text}


def _sent(item: Json) -> Json:
    """The SDK's objects dump their unset fields as null, which the API refuses."""
    return {key: value for key, value in item.items() if value is not None and key not in _OURS}


def _said(item: Json) -> Json:
    return {key: value for key, value in item.items() if key not in _PLACE}


def _called(item: Json) -> str | None:
    """The id that a call for the client to make is answered under. The provider's own calls have none."""
    kind = str(item.get("type"))
    id = item.get("id") if kind == "mcp_approval_request" else item.get("call_id") if kind.endswith("_call") else None
    return id if isinstance(id, str) else None


def _answered(item: Json) -> str | None:
    match item:
        case {"type": "mcp_approval_response", "approval_request_id": str(id)}:
            return id
        case {"type": str(kind), "call_id": str(id)} if kind.endswith("_output") and kind != "program_output":
            return id
        case {"type": "local_shell_call_output", "id": str(id)}:
            return id
    return None


def _name(item: Json) -> str:
    return str(item["name"] if item["type"] in (FUNCTION, CUSTOM) else item["type"].removesuffix("_call") or "tool")


def _read_call(item: Json, call_id: str) -> Json:
    if item["type"] == FUNCTION:
        arguments = read_arguments(item.get("arguments") or "{}")
    else:
        arguments = {"input": item.get("input", "")} if item["type"] == CUSTOM else _said(item)
    block = CallBlock.make(call_id, _name(item), arguments)
    match item.get("caller"):
        case {"type": "program", "caller_id": str(program)}:
            return block | {"caller": {"type": "program", "tool_id": program}}
    return block


def _read_output(item: Json) -> str | list[Json]:
    match item:
        case {"output": str(text)}:
            return text
        case {"output": list(parts)} if item["type"] in PLAIN_OUTPUTS:
            return [_read_part(part) for part in parts]
        case {"output": {"type": "computer_screenshot"} as shot}:
            return [_read_part(shot | {"type": "input_image"})]
        case {"output": list(runs)}:
            return "\n".join(filter(None, leaves(runs)))
    return compact_json(_said(item))


def _words(part: Json) -> Json | None:
    match part:
        case {"type": "input_text" | "output_text", "text": str(text)} | {"type": "refusal", "refusal": str(text)}:
            return text_block(text)
    return None


def _read_part(part: Json) -> Json:
    """Media take the shapes that they have in Chat Completions."""
    rest = {key: value for key, value in _sent(part).items() if key != "type"}
    match part:
        case {"type": "input_image", "image_url": str(url)}:
            return {
                "type": "image_url",
                "image_url": {"url": url} | {k: v for k, v in rest.items() if k != "image_url"},
            }
        case {"type": "input_image", "file_id": str()}:
            return {"type": "image", "source": {"type": "file"} | rest}
        case {"type": "input_file"}:
            return {"type": "file", "file": rest}
    return _words(part) or part
