"""What one decision has to work with, in raw tokens."""

from dataclasses import dataclass

from fourfold.core.compress.rewrite.server_side import request_fields
from fourfold.core.compress.shrink.excerpts import Pointer
from fourfold.core.window.attachments import Attachment
from fourfold.core.window.frame import frame_for, room
from fourfold.core.window.models import model_named, raw, raw_budget
from fourfold.core.window.own_tools import enabled
from fourfold_schemas.log import State
from fourfold_schemas.policy import Policy
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Frame

# Tuned on tau-bench and mini-SWE-agent runs.
RECORD_TOKENS, RECORD_SHARE = 3500, 0.12
"""The record may take these raw tokens, and this share of the room on top."""
NOTE_SHARE = 0.15
_ONE_EXCHANGE = 190
"""Raw tokens that hold a recalled message with its reply."""
AGENT_HISTORY = 0.1
"""An agent's next call is served by the record, and it can search for the rest."""
_SHARES: dict[Attachment, float] = {"memories": 0.25, "passages": 0.6, "recalled": 0.9}
_RECALLED_TOKENS = 2000
"""What is recalled stays in the window, so under a large budget one turn takes only this much."""


@dataclass(frozen=True)
class Budget:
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
    def is_chat(self) -> bool:
        return not self.state.prompt.tools

    @property
    def binds_thinking(self) -> bool:
        return model_named(self.state.setup.model).binds_thinking

    @property
    def reframed(self) -> bool:
        """Whether the tools differ from the window's. Other request fields touch neither cache nor signatures."""
        mine, last = self.frame, self.state.window.frame
        return (mine.tools, mine.deferred, mine.own_tools) != (last.tools, last.deferred, last.own_tools)

    @property
    def prompt(self) -> int:
        return self.state.prompt.system_tokens + self.frame.tokens

    @property
    def record(self) -> int:
        return RECORD_TOKENS + int(self.room * RECORD_SHARE)

    @property
    def note(self) -> int:
        """A size that the caller chose is trusted further than the default."""
        aim = self.policy.note.tokens
        return min(self.raw(aim), int(self.room * NOTE_SHARE * (2 if aim > 250 else 1)))

    def share(self, kind: Attachment) -> int:
        """The most that one turn's hits of a kind may take."""
        if kind == "recalled" and not self.is_chat:
            share = max(int(self.room * AGENT_HISTORY), min(_ONE_EXCHANGE, self.room // 4))
        else:
            share = int(self.room * _SHARES[kind])
        return share if kind == "passages" else min(share, _RECALLED_TOKENS)

    def raw(self, tokens: int) -> int:
        return raw(self.state.setup, tokens)

    def room_under(self, trigger: int) -> int:
        """The raw tokens of messages at which the whole request has `trigger` of the model's."""
        return self.raw(trigger) - self.prompt


def budget_for(state: State, selection: Selection) -> Budget:
    frame = frame_for(state, selection)
    if fields := request_fields(state.setup):
        frame = frame.model_copy(update={"fields": (frame.fields or {}) | fields})
    sizes = state.prompt.tool_tokens
    callers = sum(sizes.values()) if frame.tools is None else sum(sizes.get(name, 0) for name in frame.tools)
    quarter = (raw_budget(state.setup) - state.prompt.system_tokens - callers) // 4
    return Budget(
        state=state,
        selection=selection,
        frame=frame,
        room=room(state, frame),
        quarter=quarter + quarter // 50 + 4,
        pointer=Pointer("recall" in enabled(state)),
        final=state.open is None or state.open.ticket.mode != "append",
    )
