"""Which of the caller's tools a step offers, and the answers to `fourfold_find_tools`."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from fourfold.core.select.intent import tools_in_use
from fourfold.core.select.tools import ToolMatch, narrow
from fourfold.core.window.content import inner
from fourfold.core.window.frame import can_defer, is_provided
from fourfold.core.window.models import raw_budget
from fourfold.core.window.own_tools import most_tools
from fourfold_schemas.blocks import ToolReferenceBlock
from fourfold_schemas.log import State
from fourfold_schemas.window import Answer

FOUND_TOOLS = 3
"""Tools that one call of `fourfold_find_tools` brings in."""


def is_narrowed(state: State) -> bool:
    """A caller that defers tools itself has its own way of finding them."""
    limit, tools = most_tools(state), state.prompt.tools
    return limit is not None and len(tools) > limit and not any(tool.get("defer_loading") for tool in tools)


@dataclass
class Toolset:
    """The offer for one step, starting from that of the step before."""

    state: State
    found: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        state, sizes = self.state, self.state.prompt.tool_tokens
        # A provider's own tools have no description to match, so they are always offered.
        self._fixed = [name for name, tool in zip(sizes, state.prompt.tools, strict=True) if is_provided(tool)]
        self._limit = max((most_tools(state) or 0) - len(self._fixed), 1)
        before = (state.window.frame.tools or ()) if state.window.sent else ()
        self.offered = [name for name in before if name in sizes and name not in self._fixed]
        self._deferred = can_defer(state.setup) and "find_tools" in state.setup.policy.own_tools
        self._loaded = _referenced(state) - set(self.offered) if self._deferred else set()

    def find(self, ranked: Sequence[ToolMatch]) -> Answer:
        """Where tools are deferred, a reference loads them and the offer, with the prompt cache, stays as it is."""
        best = [match.name for match in ranked[: min(FOUND_TOOLS, self._limit)]]
        missing = [name for name in best if name not in (*self.offered, *self._fixed)]
        if not (self._deferred and self.offered and missing):
            self.found += best
            return Answer(content=f"The closest tools, now available: {', '.join(best)}.")
        self._loaded |= set(missing)
        references = tuple(ToolReferenceBlock.make(name) for name in missing)
        return Answer(content=references, hidden_tokens=sum(self.state.prompt.tool_tokens[name] for name in missing))

    def names(self, ranked: Sequence[ToolMatch]) -> tuple[str, ...]:
        """`ranked` is empty when the step brings no new intent. The names come in the registry's order."""
        sizes = self.state.prompt.tool_tokens
        ranked = ranked or [ToolMatch(name, 0, False) for name in dict.fromkeys([*self.offered, *sizes])]
        ranked = [match for match in ranked if match.name not in self._loaded and match.name not in self._fixed]
        chosen = narrow(ranked, self.offered, [*self.found, *tools_in_use(self.state)], self._limit)
        if chosen != self.offered:  # However many are allowed, they leave a third of the room for the conversation.
            room = (raw_budget(self.state.setup) - self.state.prompt.system_tokens) * 2 // 3
            chosen = chosen[: max(sum(size <= room for size in accumulate(sizes[name] for name in chosen)), 1)]
        return tuple(name for name in sizes if name in chosen or name in self._fixed)


def _referenced(state: State) -> set[str]:
    blocks = (block for part in state.window.parts if part.kind == "answer" for block in inner(part.block))
    return {reference.tool_name for reference in ToolReferenceBlock.among(blocks)}
