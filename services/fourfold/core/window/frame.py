"""The tools of a request, and the room that the prompt leaves for messages."""

import json
import re
from functools import cache

from fourfold.core.text.tokens import count
from fourfold.core.window.formats import format_named
from fourfold.core.window.models import raw_budget
from fourfold.core.window.own_tools import DEFINITIONS, enabled
from fourfold_schemas.base import Format, Json
from fourfold_schemas.log import Setup, State
from fourfold_schemas.policy import OwnTool
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Frame

FIND_TOOLS = DEFINITIONS["find_tools"]["name"]
_DEFERS = re.compile(r"claude-[a-z]+-(4-[5-9]\b|[5-9])")


def tool_name(tool: Json) -> object:
    """The name of a tool of either provider. A provider's own tool may have only a type."""
    body = tool.get("function") or tool.get("custom")
    return body.get("name") if isinstance(body, dict) else tool.get("name") or tool.get("mcp_server_name")


def tool_tokens(tool: Json, format: Format) -> int:
    written = format_named(format).write_tool(tool)
    return count(json.dumps(written, separators=(",", ":")))


@cache
def _own_tool(own: OwnTool, format: Format) -> tuple[Json, int]:
    return format_named(format).write_own_tool(own, DEFINITIONS[own]), tool_tokens(DEFINITIONS[own], format)


def can_defer(setup: Setup) -> bool:
    """Whether tools that are not on offer can be declared for deferred loading. An unknown model may refuse them."""
    return (
        format_named(setup.format).DEFERS_TOOLS and setup.policy.defer_tools and bool(_DEFERS.search(setup.model or ""))
    )


def frame_for(state: State, selection: Selection) -> Frame:
    """The frame that offers the selected tools. `fourfold_find_tools` joins only when some are left out."""
    sizes, names = state.prompt.tool_tokens, selection.tools
    own = [_own_tool(own, state.setup.format) for own in enabled(state) if own != "find_tools" or names is not None]
    offered = sum(sizes.values()) if names is None else sum(sizes[name] for name in names)
    return Frame(
        tools=names,
        deferred=names is not None and can_defer(state.setup) and any(t["name"] == FIND_TOOLS for t, _ in own),
        own_tools=tuple(tool for tool, _ in own),
        tokens=offered + sum(n for _, n in own),
    )


def room(state: State, frame: Frame) -> int:
    """Raw tokens left for messages."""
    return raw_budget(state.setup) - state.prompt.system_tokens - frame.tokens
