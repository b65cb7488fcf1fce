"""The tools of a request, and the room that the prompt leaves for messages."""

import json
import math
from functools import cache

from fourfold.core.text.tokens import count
from fourfold.core.window.formats import format_named
from fourfold.core.window.models import model_named, raw_budget, scale_of
from fourfold.core.window.own_tools import DEFINITIONS, enabled
from fourfold_schemas.base import Format, Json
from fourfold_schemas.log import Setup, State
from fourfold_schemas.policy import OwnTool
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Frame

FIND_TOOLS = DEFINITIONS["find_tools"]["name"]
_FIXED_COSTS = {"memory_": 1577, "web_search_": 2200, "computer_toolset_": 4500, "browser_toolset_": 6600}
"""The model's tokens that Anthropic adds for a tool of its own, by type, until reported usage says otherwise."""


def tool_name(tool: Json) -> object:
    """The name of a tool of either provider. A provider's own tool may have only a type."""
    body = tool.get("function") or tool.get("custom")
    return body.get("name") if isinstance(body, dict) else tool.get("name") or _server(tool)


def _server(tool: Json) -> object:
    return tool.get("mcp_server_name") or tool.get("server_label")


def tool_tokens(tool: Json, format: Format) -> int:
    written = format_named(format).write_tool(tool)
    return count(json.dumps(written, separators=(",", ":")))


def is_provided(tool: Json) -> bool:
    """Whether the provider defines the tool, and so writes the description that the model reads."""
    return tool.get("type") not in (None, "custom", "function")


@cache
def _own_tool(own: OwnTool, format: Format) -> tuple[Json, int]:
    written = format_named(format).write_own_tool(own, DEFINITIONS[own])
    return written, tool_tokens(written, format)


def can_defer(setup: Setup) -> bool:
    """Whether tools that are not on offer can be declared for deferred loading. An unknown model may refuse them."""
    defers = format_named(setup.format).DEFERS_TOOLS and model_named(setup.model).defers_tools
    return defers and setup.policy.defer_tools


def frame_for(state: State, selection: Selection) -> Frame:
    """The frame that offers the selected tools. `fourfold_find_tools` joins only when some are left out."""
    setup, sizes, names = state.setup, state.prompt.tool_tokens, selection.tools
    wanted = [] if holds_back_recall(state) else enabled(state)
    own = [_own_tool(own, setup.format) for own in wanted if own != "find_tools" or names is not None]
    tools = (*state.prompt.tools, *(tool for tool, _ in own))
    provided = tuple(str(tool["type"]) for tool in tools if is_provided(tool) and not tool.get("defer_loading"))
    fixed = math.ceil(_fixed_cost(setup, provided) / scale_of(setup))
    offered = sum(sizes.values()) if names is None else sum(sizes[name] for name in names)
    model = model_named(setup.model)
    return Frame(
        tools=names,
        deferred=names is not None and can_defer(setup) and any(t["name"] == FIND_TOOLS for t, _ in own),
        own_tools=tuple(tool for tool, _ in own),
        tokens=offered + sum(n for _, n in own) + fixed,
        provided=provided,
        fixed=fixed,
        layout=2,
        model=setup.model,
        system_role=model.system_role,
        speakers=not model.strict_template,
    )


def _fixed_cost(setup: Setup, provided: tuple[str, ...]) -> int:
    if setup.tool_cost and setup.tool_cost.tools == provided:
        return setup.tool_cost.tokens
    return sum(cost for type in provided for start, cost in _FIXED_COSTS.items() if type.startswith(start))


def holds_back_recall(state: State) -> bool:
    """A request without tools gets none until something has left the window, since its caller may not expect a call."""
    if state.prompt.tools or state.window.outside:
        return False
    return [own for own in enabled(state) if own != "find_tools"] == ["recall"]


def with_recall(state: State, frame: Frame) -> Frame:
    tool, tokens = _own_tool("recall", state.setup.format)
    return frame.model_copy(update={"own_tools": (tool,), "tokens": frame.tokens + tokens})


def room(state: State, frame: Frame) -> int:
    """Raw tokens left for messages. A recall tool that is held back keeps its place, as this turn may bring it in."""
    if not frame.own_tools and holds_back_recall(state):
        frame = with_recall(state, frame)
    return raw_budget(state.setup) - state.prompt.system_tokens - frame.tokens
