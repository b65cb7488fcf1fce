"""The tasks by which a person's "forget that" reaches recall and memory."""

from fourfold_schemas.base import Frozen, Time
from fourfold_schemas.work import Task


class MessageWords(Frozen):
    """Words of one message."""

    session: str
    n: int
    quote: str = ""
    """Empty for all of it."""


class FindForgotten(Task):
    """Find what a request in the session at `key` is about."""

    worker, topic = "isolator", "forget"
    at: Time
    """The request's, which tells it from a message of a later session with this id."""
    scope: str | None
    request: MessageWords
    about: str
    named: tuple[MessageWords, ...] = ()
    """Where the facts that it retracted were stated."""


class FindMessages(Task):
    """Search the history of the user whose session is `key`."""

    worker, topic = "selector", "messages"
    scope: str | None
    text: str


class FoundMessages(Frozen):
    messages: tuple[MessageWords, ...]


class Forget(Task):
    """Withdraw the request and the messages, with the replies to them, and retract what was extracted from them."""

    worker, topic = "writer", "forget"
    at: Time
    request: MessageWords
    messages: tuple[MessageWords, ...]
