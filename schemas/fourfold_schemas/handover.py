"""What the compressor carries from one rewrite to the next."""

from typing import Literal, NamedTuple

from pydantic import Field

from fourfold_schemas.base import Frozen

NoteField = Literal["Goal", "Rules", "Done", "Facts", "Commitments", "Corrections", "Open"]


class NoteLine(Frozen):
    """One statement of a note."""

    field: NoteField
    n: int
    """The last message that it rests on."""
    text: str
    quoted: bool = True
    """Whether these are a person's own words, and not a model's."""
    earlier: "NoteLine | None" = None
    """What it corrects or, among the facts, what it contradicts."""

    @property
    def chain(self) -> "list[NoteLine]":
        """Its statements, oldest first."""
        return [*self.earlier.chain, self] if self.earlier else [self]


class NoteCost(Frozen):
    """What the conversation's own model reported for the request in which it wrote a note."""

    input_tokens: int = Field(ge=0)
    cached_tokens: int = Field(ge=0)
    """The part of the input that was read from the cache."""
    output_tokens: int = Field(ge=0)


class Note(Frozen):
    """What a model wrote about a conversation, after it was checked."""

    lines: tuple[NoteLine, ...] = ()
    through: int = 0
    """The last message that the model read, or 0."""


class LedgerEntry(Frozen):
    """A line or a row, as the first release kept it."""

    n: int
    source: str
    table: str = ""
    text: str


class Fragment(NamedTuple):
    """A sentence, a line, a row or a name. The record shortens an item by leaving fragments out."""

    place: int
    """Its order within its source. A jump is shown as a cut."""
    lead: str
    """What parts it from the fragment before."""
    text: str
    tokens: int
    worth: float
    """Apart from its age and its values."""
    is_core: bool = False
    """Its unit is never shown without it."""
    values: tuple[str, ...] = ()
    table: str = ""
    """The heading that a row stands under."""


ItemKind = Literal["user", "pasted", "aside", "system", "you", "call", "result", "rows", "names", "notes", "earlier"]


class RecordItem(Frozen):
    """What one speaker said, one call, or what a call gave."""

    kind: ItemKind
    n: int
    label: str = ""
    """A speaker's name, a tool's name, or a result's verdict."""
    fragments: tuple[Fragment, ...] = ()
    size: int = 0
    """The fragments that its source had."""
    tables: dict[str, int] = Field(default={})
    """And the rows that each of its tables had."""


class CallTrace(Frozen):
    """What ties a call to others."""

    key: str
    """The same for the same call."""
    subjects: tuple[str, ...] = ()
    """The paths and ids that it names."""
    effect: Literal["read", "run", "change"]
    failed: bool = False


class RecordUnit(Frozen):
    """A reply with its calls and their results, or one message from the other side. It stays or leaves as one."""

    n: int
    last: int
    """Its first and last messages."""
    items: tuple[RecordItem, ...]
    calls: tuple[CallTrace, ...] = ()
    shown: tuple[tuple[int, int], ...] | None = None
    """The further fragments that the window's record shows of it, by item and place. None if it shows nothing."""
    is_note: bool = False
    """It stands for no message, and holds what a model wrote after message `n`."""


class Carry(Frozen):
    """The compressor's bounded memory of what has left the window."""

    record: tuple[RecordUnit, ...] = ()
    """Oldest first. It is more than a window shows, so that a fragment can return when its values are used again."""
    skipped: tuple[int, ...] = ()
    """Messages that held only a stale reminder, and so leave no gap."""
    note: Note = Note()
    ledger: tuple[LedgerEntry, ...] = ()
    """Only in states of the first release. The next rewrite moves it into the record."""
