"""What the selector proposes. It is recorded, so that replay needs no index."""

from fourfold_schemas.base import Frozen, Time


class Hit(Frozen):
    """A candidate for the window."""

    id: str
    """Stable, so that a hit which is in the window is not attached again."""
    text: str
    tokens: int
    """Raw tokens of the hit as it is shown, with its label but not its day's heading."""
    score: float
    strong: bool = False
    """Whether it is good enough to push old turns out."""
    n: int | None = None
    """The message that it comes from, if that is in this session."""
    place: int = 0
    """Orders hits that have the same time."""
    partial: bool = False
    """It is only a part of its message."""
    at: Time | None = None
    speaker: str | None = None
    document: str | None = None
    title: str | None = None
    """A passage's place: its document's title, and the headings above it."""
    document_title: str | None = None
    url: str | None = None
    start: int | None = None
    end: int | None = None


class Selection(Frozen):
    """Candidates, best first. The compressor drops those in the window, and packs the rest into the budget."""

    history: tuple[Hit, ...] = ()
    passages: tuple[Hit, ...] = ()
    memories: tuple[Hit, ...] = ()
    withdrawn: tuple[str, ...] = ()
    """Hits in the window that are no longer true, and must leave it."""
    tools: tuple[str, ...] | None = None
    """The caller's tools to offer, by name. None offers all."""
    warnings: tuple[str, ...] = ()
