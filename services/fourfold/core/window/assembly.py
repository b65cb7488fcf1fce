"""A committed window becomes a request. Stored windows are rebuilt by this code, so its output may never change.

A change needs a new `Frame.layout`, or another field that only new windows have.
"""

from collections.abc import Sequence

from fourfold.core.window.content import inner, unmarked
from fourfold.core.window.formats import format_named
from fourfold.core.window.rules.system_messages import without_system_role
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, ToolReferenceBlock
from fourfold_schemas.log import State
from fourfold_schemas.window import Part


def assemble(state: State) -> Json:
    prompt, frame, setup = state.prompt, state.window.frame, state.setup
    parts = [_declared(part, state) if part.kind == "answer" else part for part in state.window.parts]
    if not frame.system_role:
        parts = without_system_role(parts)
    request = format_named(setup.format).write_request(
        prompt, _tools(state), _messages(parts), setup.policy, state.window
    )
    return request | (frame.fields or {})


def _declared(part: Part, state: State) -> Part:
    """A reference to a tool that is no longer deferred would be refused, so it becomes the tool's name."""
    if not (names := [reference.tool_name for reference in ToolReferenceBlock.among(inner(part.block))]):
        return part
    if state.window.frame.deferred and all(name in state.prompt.tool_tokens for name in names):
        return part
    return part.model_copy(update={"block": part.block | {"content": ", ".join(names)}})


def _tools(state: State) -> list[Json]:
    frame, registry = state.window.frame, state.prompt.tools
    if frame.tools is None:
        return [*registry, *frame.own_tools]
    named = list(zip(state.prompt.tool_tokens, registry, strict=True))
    offered = [tool for name, tool in named if name in frame.tools]
    others = [tool for name, tool in named if name not in frame.tools] if frame.deferred else []
    deferred = [
        unmarked(format_named(state.setup.format).write_tool(tool)) | {"defer_loading": True} for tool in others
    ]
    return [*offered, *frame.own_tools, *deferred]


def _messages(parts: Sequence[Part]) -> list[list[Part]]:
    """Parts by message. Calls that are answered together share a message, and so do their results."""
    groups: list[list[Part]] = []
    role, n, calling, call, result = None, 0, False, CallBlock.TYPE, ResultBlock.TYPE
    for part in parts:
        kind = part.block.get("type")
        if part.role != role:
            groups.append(group := [part])
            role, calling = part.role, False
        elif part.n != n and not calling and kind != result:
            groups.append(group := [part])
        else:
            group.append(part)
        n, calling = part.n, calling or kind == call
    return groups
