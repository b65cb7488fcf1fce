"""What went into a window, and why."""

from typing import Literal

from fourfold_schemas.base import Frozen

Claim = Literal["system", "tools", "memories", "passages", "history", "turn", "reply"]
Move = Literal["write", "select", "compress", "isolate"]


class Edit(Frozen):
    """One thing that a move did to the window."""

    move: Move
    type: str
    """Such as `repaired`, `recalled`, `excerpted`, `cleared`, `evicted` or `read`."""
    detail: str = ""
    refs: tuple[str, ...] = ()
    """The references that it touched."""
    tokens: int = 0
    """The raw tokens that it removed or brought in."""


class Passage(Frozen):
    document: str
    score: float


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

    @property
    def tokens(self) -> int:
        """The window's size."""
        return sum(size for claim, size in self.claims.items() if claim != "reply")
