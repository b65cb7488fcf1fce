"""What the selector proposes. It is recorded, so that replay needs no index."""

from fourfold_schemas.base import Frozen, Time

PIECES = 1 << 16
"""The most pieces that one message is cut into."""


class Hit(Frozen):
    """A candidate for the window."""

    id: str
    """Stable, so that a hit which is in the window is not attached again."""
    text: str
    tokens: int
    """Raw tokens of the hit as it is shown, with its label and all `around` it, but not its day's heading."""
    score: float
    strong: bool = False
    """Whether it is good enough to push old turns out."""
    n: int | None = None
    """The message that it comes from, if that is in this session."""
    place: int = 0
    """Its message's number times `PIECES`, plus its piece's."""
    session: str = ""
    """Tells one session's messages from another's."""
    around: tuple["Hit", ...] = ()
    """What must be shown with it: the rest of its exchange, and what corrects or replaces it."""
    unanswered: bool = False
    """Nothing that came of it is on record."""
    found_at: Time | None = None
    """When it was searched for, so that the model can tell how old it is."""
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

    @property
    def origin(self) -> str:
        """The same for each form in which one text is shown. Any but the plain form adds `~` and more to the id."""
        return self.id.partition("~")[0]


class Selection(Frozen):
    """Candidates, best first. The compressor drops those in the window, and packs the rest into the budget."""

    history: tuple[Hit, ...] = ()
    passages: tuple[Hit, ...] = ()
    memories: tuple[Hit, ...] = ()
    withdrawn: tuple[str, ...] = ()
    """Hits in the window that are no longer true, wanted or allowed, and must leave it."""
    tools: tuple[str, ...] | None = None
    """The caller's tools to offer, by name. None offers all."""
    warnings: tuple[str, ...] = ()
    fallback: bool = False
    """The selector's plain fallback made it."""
