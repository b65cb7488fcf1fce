"""What the compressor carries from one rewrite to the next."""

from fourfold_schemas.base import Frozen


class Note(Frozen):
    """A handover note."""

    through: int
    """The last message that it covers."""


class Carry(Frozen):
    """The compressor's bounded memory of what has left the window."""

    note: Note | None = None
