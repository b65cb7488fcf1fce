"""A committed window becomes a request. Stored windows are rebuilt by this code, so its output may never change."""

from collections.abc import Sequence

from fourfold.window import anthropic, openai
from fourfold.window.blocks import total
from fourfold_schemas.base import Json
from fourfold_schemas.log import State
from fourfold_schemas.window import Part

_LONG_OPENING = 500


def assemble(state: State) -> Json:
    prompt, frame, setup = state.prompt, state.window.frame, state.setup
    groups = _messages([_declared(part, state) if part.kind == "answer" else part for part in state.window.parts])
    if setup.format == "openai":
        messages = openai.write_system(prompt.system, prompt.preamble)
        messages += [message for parts in groups for message in openai.write_messages(parts)]
        request = _present(tools=[openai.write_tool(tool) for tool in _tools(state)], messages=messages)
    else:
        request = _present(
            system=anthropic.write_system(prompt.system, prompt.preamble),
            tools=[anthropic.write_tool(tool) for tool in _tools(state)],
            messages=anthropic.write_messages(groups),
        )
        if setup.policy.cache != "off":
            request = anthropic.with_breakpoints(request, setup.policy.cache, _outlasts_rewrites(groups))
    return request | (frame.fields or {})


def _outlasts_rewrites(groups: Sequence[Sequence[Part]]) -> bool:
    """Whether the opening request is long enough to be worth a breakpoint, in a window that has been rewritten."""
    if len(groups) < 2 or groups[0][-1].type != "text" or total(groups[0]) < _LONG_OPENING:
        return False
    return any(part.kind == "note" for parts in groups[1:] for part in parts)


def _declared(part: Part, state: State) -> Part:
    """A reference to a tool that is no longer deferred would be refused, so it becomes the tool's name."""
    content = part.block.get("content")
    if not isinstance(content, list) or all(item["type"] != "tool_reference" for item in content):
        return part
    names = [item.get("tool_name") for item in content if item["type"] == "tool_reference"]
    if state.window.frame.deferred and all(name in state.prompt.tool_tokens for name in names):
        return part
    return part.model_copy(update={"block": part.block | {"content": ", ".join(map(str, names))}})


def _present(**fields: list[Json]) -> Json:
    return {name: value for name, value in fields.items() if value}


def _tools(state: State) -> list[Json]:
    frame, registry = state.window.frame, state.prompt.tools
    if frame.tools is None:
        return [*registry, *frame.own_tools]
    named = list(zip(state.prompt.tool_tokens, registry, strict=True))
    offered = [tool for name, tool in named if name in frame.tools]
    others = [tool for name, tool in named if name not in frame.tools] if frame.deferred else []
    deferred = [anthropic.unmarked(anthropic.write_tool(tool)) | {"defer_loading": True} for tool in others]
    return [*offered, *frame.own_tools, *deferred]


def _messages(parts: Sequence[Part]) -> list[list[Part]]:
    """Parts by message. Calls that are answered together share a message, and so do their results."""
    groups: list[list[Part]] = []
    role, n, calling = None, 0, False
    for part in parts:
        kind = part.block.get("type")
        if part.role != role:
            groups.append([])
            calling = False
        elif part.n != n and not calling and kind != "tool_result":
            groups.append([])
        groups[-1].append(part)
        role, n, calling = part.role, part.n, calling or kind == "tool_use"
    return groups
