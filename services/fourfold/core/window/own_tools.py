"""Fourfold's own tools: what the model is told of them, and which calls are ours to answer."""

from collections.abc import Container, Iterable
from typing import Any

from fourfold.core.window.formats import format_named
from fourfold.core.window.intake import blocks_of, intake
from fourfold.core.window.models import model_named
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.isolation import MAX_SUBTASKS
from fourfold_schemas.log import State
from fourfold_schemas.policy import OwnTool
from fourfold_schemas.window import Part

_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}


def _tool(name: str, description: str, required: Iterable[str] = (), **properties: Json) -> Json:
    schema: Json = {"type": "object", "properties": properties} | ({"required": list(required)} if required else {})
    return {"name": name, "description": description, "input_schema": schema}


_SUBTASK = _tool("", "", ["question"], question=_TEXT, ref=_TEXT, document=_TEXT, text=_TEXT)["input_schema"]

DEFINITIONS: dict[OwnTool, Json] = {
    "recall": _tool(
        "fourfold_recall",
        "Read back omitted context by ref (like m7), or search it by query.",
        ref=_TEXT,
        offset=_NUMBER,
        query=_TEXT,
    ),
    "find_tools": _tool(
        "fourfold_find_tools", "More tools exist. Describe the one you need to load it.", ["query"], query=_TEXT
    ),
    "delegate": _tool(
        "fourfold_delegate",
        "Ask read-only questions in parallel and get short findings with quotes. "
        "Each task names one source: a ref (like m7), a document id, or text.",
        ["tasks"],
        tasks={"type": "array", "items": _SUBTASK, "maxItems": MAX_SUBTASKS},
    ),
    "scratchpad": _tool(
        "fourfold_scratchpad",
        "Replace your scratchpad. It stays in view when old turns leave, so keep your plan and progress there.",
        ["text"],
        text=_TEXT,
    ),
    "memory": _tool(
        "memory",
        "Files under /memories that last across conversations with this user. View /memories before you start.",
        ["command"],
        command={"type": "string", "enum": ["view", "create", "str_replace", "insert", "delete", "rename"]},
        path=_TEXT,
        view_range={"type": "array", "items": _NUMBER},
        file_text=_TEXT,
        old_str=_TEXT,
        new_str=_TEXT,
        insert_line=_NUMBER,
        insert_text=_TEXT,
        old_path=_TEXT,
        new_path=_TEXT,
    ),
}


def enabled(state: State) -> list[OwnTool]:
    """Those that may be offered. A caller's tool of the same name wins, and so do its tools where places are few."""
    setup, theirs, format = state.setup, state.prompt.tool_tokens, format_named(state.setup.format)
    if not format.takes_own_tools(model_named(setup.model), bool(theirs)):
        return []
    ours = [own for own, tool in DEFINITIONS.items() if own in setup.policy.own_tools and tool["name"] not in theirs]
    limit = setup.policy.max_tools
    if format.MAX_TOOLS and len(theirs) <= min(format.MAX_TOOLS, limit or format.MAX_TOOLS):
        ours = [own for own in ours if own != "find_tools"]
        del ours[format.MAX_TOOLS - len(theirs) :]
    return ours


def most_tools(state: State) -> int | None:
    """How many of the caller's tools one request may offer."""
    limit, most = state.setup.policy.max_tools, format_named(state.setup.format).MAX_TOOLS
    if most is None:
        return limit
    return min(limit or most, most - len(enabled(state)))


def own_calls(state: State) -> list[tuple[OwnTool, Part]]:
    """The calls of the assistant's latest reply that Fourfold answers, in order."""
    ours = {DEFINITIONS[own]["name"]: own for own in enabled(state)}
    if not _may_call(state, ours):
        return []
    calls = [call for call in intake(state).last_calls if call.as_call.name in ours]
    return [(ours[c.as_call.name], c.model_copy(update={"block": _without_nulls(c.block)})) for c in calls]


def _without_nulls(value: Any) -> Any:
    """A strict tool is called with null for each field that the model leaves out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _may_call(state: State, names: Container[str]) -> bool:
    """A quick look that spares nearly every turn a full intake."""
    replies = [message for message in state.pending if message.role == "assistant"]
    if not replies or (state.window.parts and state.window.parts[-1].role == "assistant"):
        return bool(state.window.parts)
    return any(call.name in names for reply in replies for call in CallBlock.among(blocks_of(reply)))
