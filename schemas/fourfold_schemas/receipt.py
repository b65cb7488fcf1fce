"""What went into a window, and why."""

from typing import Literal

from pydantic import SkipValidation

from fourfold_schemas.base import Frozen
from fourfold_schemas.handover import NoteCost

Claim = Literal["system", "tools", "memories", "passages", "history", "turn", "reply"]
Move = Literal["write", "select", "compress", "isolate"]
EditType = Literal[
    "stored",  # messages entered the log
    "repaired",  # the history was changed so that the provider takes it
    "recalled",  # earlier messages were attached
    "passages",
    "memories",
    "compacted",  # the same values in fewer tokens
    "folded",  # shown as tables, or without its similar lines
    "excerpted",
    "cleared",  # a result left
    "pruned",  # a step left, since its call was made again
    "evicted",  # any other part left
    "dropped",  # thinking, retrieved text or media left, for the reason given
    "summarised",  # the provider's summary took its place
    "noted",  # the note was written
    "read",  # a finding took its place
]


class Edit(Frozen):
    """One thing that a move did to the window."""

    move: Move
    type: SkipValidation[EditType]
    """A later release may add types, so a reader takes any."""
    detail: str = ""
    refs: tuple[str, ...] = ()
    """The references that it touched."""
    tokens: int = 0
    """The raw tokens that it removed or brought in."""


class Passage(Frozen):
    """Enough to cite a passage."""

    document: str
    score: float
    title: str | None = None
    url: str | None = None
    start: int | None = None
    end: int | None = None
    """The passage is `text[start:end]` of the stored document, in characters."""


class Receipt(Frozen):
    """Sizes are in the model's tokens."""

    budget: int
    claims: dict[Claim, int]
    """The first six add up to the window's tokens. `reply` is held back beside the budget."""
    token_scale: float
    cached_tokens: int = 0
    """The prefix that is unchanged since the previous window."""
    passages: tuple[Passage, ...] = ()
    edits: tuple[Edit, ...] = ()
    cleared_tool_uses: int = 0
    cleared_tokens: int = 0
    rewritten: bool = False
    """False when this window only extends the previous one."""
    reason: str | None = None
    """Why it was rewritten."""
    warnings: tuple[str, ...] = ()
    note_costs: tuple[NoteCost, ...] = ()
    """The requests for a note that the conversation's own model has answered since the previous window."""

    @property
    def tokens(self) -> int:
        """The window's size."""
        return sum(size for claim, size in self.claims.items() if claim != "reply")
