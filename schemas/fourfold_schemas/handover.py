"""What the compressor carries from one rewrite to the next."""

from typing import Literal, NamedTuple

from pydantic import Field

from fourfold_schemas.base import Frozen

NoteField = Literal["Goal", "Facts", "Commitments", "Corrections", "Open"]


class Line(Frozen):
    """One statement of a handover note."""

    field: NoteField
    n: int
    """The message that it comes from."""
    text: str
    quoted: bool = True
    """Whether these are the source's own words, and not a model's."""
    weight: int = 1
    """From 1 to 3: how much would be lost with it."""
    earlier: "Line | None" = None
    """What it corrects or, among the facts, what it contradicts."""


class Note(Frozen):
    """A handover note."""

    lines: tuple[Line, ...] = ()
    through: int = 0
    """The last message that a model read for it, or 0."""
    unread: int = 0
    """The last message that left the window before a model had read it, or 0."""
    none: tuple[NoteField, ...] = ()
    """The fields for which the model found nothing."""


class LedgerEntry(Frozen):
    """A line or a record of the ledger."""

    ref: str
    n: int
    place: int
    """Its order within its source."""
    origin: Literal["user", "assistant", "call", "result", "record"]
    """A record comes from a result that is JSON."""
    source: str
    """Who said it, or the call that gave it."""
    table: str = ""
    """The place and columns of a record that is one of several."""
    among: int = 1
    """How many entries its source gave for the same table."""
    text: str
    values: tuple[str, ...]
    tokens: int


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


class Unit(Frozen):
    """A reply with its calls and their results, or one message from the other side. It stays or leaves as one."""

    n: int
    last: int
    """Its first and last messages."""
    ref: str
    items: tuple[RecordItem, ...]
    calls: tuple[CallTrace, ...] = ()


class Carry(Frozen):
    """The compressor's bounded memory of what has left the window."""

    record: tuple[Unit, ...] = ()
    """Oldest first. It is more than a window shows, so that a fragment can return when its values are used again."""
    skipped: tuple[int, ...] = ()
    """Messages that held only a stale reminder, and so leave no gap."""
    note: Note = Note()
    ledger: tuple[LedgerEntry, ...] = ()
    """More than a window shows, so that an entry can return when its values come back into use."""
    use: dict[str, float] = Field(default={})
    """How much each value has been used, counting older uses for less."""
    counted: int = 0
    """The last message that `use` counts."""
