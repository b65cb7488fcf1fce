"""What one decision has to work with, in raw tokens."""

from dataclasses import dataclass

from fourfold.compressor.excerpts import Pointer
from fourfold.window.frame import frame_for, room
from fourfold.window.models import raw, raw_budget
from fourfold.window.own_tools import enabled
from fourfold_schemas.log import State
from fourfold_schemas.policy import Policy
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Frame

HISTORY_SHARE = 0.9
"""Of the room, for recalled turns in a conversation without tools: there, recall is all that old turns can offer."""
AGENT_HISTORY_SHARE = 0.1
"""With tools, the ledger holds what the next call needs, and the model can search for the rest."""
HISTORY_TOKENS = 2000
"""Recalled turns stay in the window, so under a large budget one turn takes only this much."""


@dataclass(frozen=True)
class Terms:
    state: State
    selection: Selection
    frame: Frame
    room: int
    quarter: int
    """The newest messages stay whole within this much."""
    pointer: Pointer
    final: bool
    """Whether a request follows."""

    @property
    def policy(self) -> Policy:
        return self.state.setup.policy

    @property
    def history(self) -> int:
        """The most that recalled turns may take in this turn."""
        share = AGENT_HISTORY_SHARE if self.state.prompt.tools else HISTORY_SHARE
        return min(HISTORY_TOKENS, int(self.room * share))

    def raw(self, tokens: int) -> int:
        return raw(self.state.setup, tokens)


def terms_for(state: State, selection: Selection) -> Terms:
    frame = frame_for(state, selection)
    sizes, left = state.prompt.tool_tokens, room(state, frame)
    callers = sum(sizes.values()) if frame.tools is None else sum(sizes.get(name, 0) for name in frame.tools)
    quarter = (raw_budget(state.setup) - state.prompt.system_tokens - callers) // 4
    return Terms(
        state=state,
        selection=selection,
        frame=frame,
        room=left,
        quarter=quarter + quarter // 50 + 4,
        pointer=Pointer("recall" in enabled(state)),
        final=state.open is None or state.open.ticket.mode != "append",
    )
