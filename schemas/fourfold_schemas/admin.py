"""Erasure, retention and dead letters."""

from fourfold_schemas.base import Frozen, Time
from fourfold_schemas.work import Task

RESTORED = "fourfold.keys.restored"
"""Its time is that of the last restore, after which the log uses sequences again that an index may have seen."""

Cutoff = dict[str, int]
"""A moment, as the last sequence of each stream."""


class Erase(Task):
    """Erase the user whose memory log is `key`, or the session that `key` names, whoever owns it."""

    worker, topic = "writer", "erase"
    cut: Cutoff
    """When it was asked for."""


class EraseMessage(Task):
    """Erase message `n` of the session that `key` names, whoever owns it, and all that came of it."""

    worker, topic = "writer", "erase-message"
    n: int
    cut: Cutoff
    """When it was asked for."""


class Expire(Task):
    """Erase an idle session, unless it has gone on since the commit at `seq`."""

    worker, topic = "writer", "expire"
    seq: int
    cut: Cutoff


class Erasure(Frozen):
    """The answer to an erasure, once it is complete."""

    sessions: int = 0
    """How many sessions it removed, or took a message out of."""


class DeadLetter(Frozen):
    """A message that a worker could not handle. Its content is never shown."""

    id: int
    at: Time
    worker: str
    topic: str
    """The kind of task, or `inbox` for a turn that was not stored."""
    session: str | None = None
    cause: str
    """The type of the exception."""


class DeadLetters(Frozen):
    letters: tuple[DeadLetter, ...] = ()
    next: int | None = None
    """Pass it as `after` for the next page."""


class Retried(Frozen):
    """A dead letter is back in its queue."""

    id: int
