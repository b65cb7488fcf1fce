"""What the shared drop-in code needs to know of one provider's API."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2
from pydantic import ValidationError
from pydantic_core import to_json

from fourfold.core.text.json_reader import read_object
from fourfold.settings import Settings
from fourfold_schemas.base import Format, Json
from fourfold_schemas.errors import Error, FourfoldError
from fourfold_schemas.handover import NoteCost
from fourfold_schemas.messages import Content, MessageShape
from fourfold_schemas.turns import Usage


@dataclass(frozen=True)
class Asked:
    """A request's body, in the terms of a turn."""

    messages: list[Json]
    system: Content
    tools: list[Json]
    first: int = 0
    """The place of the first of `messages` in the body's own list."""
    prefill: list[Json] = field(default_factory=list)
    """A last message, if it is text for the model to continue. It is sent as it is, and stored with the reply."""
    wishes: Json = field(default_factory=dict)
    """Policy that the body implies, which the setting and the header override."""
    needs: Json = field(default_factory=dict)
    """Policy without which the provider would refuse the request, or give a reply of another kind."""


class Round(NamedTuple):
    """One reply of the model."""

    messages: list[Json]
    """As the session keeps it."""
    calls_ours: bool
    calls_theirs: bool
    usage: Usage | None
    """The reported size of the window, unless the provider added to it or took from it."""


class Relay(ABC):
    """The model's replies within one request, and the single reply that the client sees in their place.

    On a reply that is not this API's, its methods raise `ValueError`, `LookupError`, `TypeError` or `AttributeError`.
    """

    def __init__(self, body: Json, asked: Asked) -> None:
        self.body, self.asked = body, asked
        self.rounds = 0
        """The replies before the one in hand."""
        self.own: Collection[str] = ()
        """The tools whose calls the client must not see."""
        self.billed: Json = {}

    @abstractmethod
    def request(self, window: Json, last: bool = False) -> Json:
        """The client's request around the window. In the `last` round the model is to call nothing."""

    @abstractmethod
    def begin(self) -> None:
        """A streamed reply starts."""

    @abstractmethod
    def take(self, event: Json) -> Json | None:
        """The event for the client, if any. It is the same object if nothing in it changed."""

    @abstractmethod
    def streamed(self, ended: bool) -> Json | None:
        """The reply that the events so far add up to, once it is whole. `ended` says that no more will come."""

    @abstractmethod
    def add(self, reply: Json, request: Json) -> Round: ...

    @abstractmethod
    def shown(self) -> list[Json]:
        """The messages that the client will add to its history."""

    @abstractmethod
    def whole(self, reply: Json) -> Json:
        """The body for the client, given the last reply. It is the same object if nothing in it changed."""

    @abstractmethod
    def closing(self, reply: Json) -> bytes:
        """The end of the client's stream, given the last reply."""

    def is_failure(self, event: Json) -> bool:
        return event.get("type") == "error"

    def failure(self, error: Json) -> Json:
        """The event for the `error` of an error's body."""
        return {"type": "error", "error": error}

    def frame(self, event: Json, data: bytes | None = None) -> bytes:
        """`data` is the event as it came."""
        name = event.get("type")
        lines = b"data: %b\n\n" % (data or to_json(event)).replace(b"\n", b"\ndata: ")
        return b"event: %b\n%b" % (name.encode(), lines) if isinstance(name, str) and name.isprintable() else lines


class Api(ABC):
    name: str
    path: str
    """Under `/v1`."""
    format: Format
    relay: type[Relay]
    setting: str
    """The variable that names its upstream."""
    history: str = "messages"
    """The field that holds the history."""

    @abstractmethod
    def url(self, settings: Settings) -> httpx2.URL:
        """The upstream's own address of this API."""

    @abstractmethod
    def read(self, body: Json) -> Asked:
        """Raises `FourfoldError` or `ValidationError`. Messages are checked later, and only when they are new."""

    @abstractmethod
    def error_body(self, error: Error, status: int) -> Json: ...

    @abstractmethod
    def blocks(self, message: Json) -> list[Json]:
        """The text, calls and signed thinking of a reply's message, in the internal form."""

    @abstractmethod
    def aside(self, request: Json, text: str, reply_tokens: int) -> Json:
        """A request that was sent, with a question at its end. All before that is left alone, to stay cached."""

    @abstractmethod
    def answer(self, reply: Json) -> tuple[str, NoteCost]:
        """The text of the reply to such a question, and the tokens that it took."""

    def check_at(self, messages: Sequence[Json], place: int, first: int = 0) -> None:
        """Raises `FourfoldError`, which names the message by its place in the body."""
        try:
            self._check(messages[place])
        except ValidationError as failure:
            raise within(f"{self.history}.{first + place}", failure) from None

    def _check(self, message: Json) -> None:
        MessageShape.model_validate(message)

    def is_reply(self, message: Json) -> bool:
        return message.get("role") == "assistant"

    def reply_length(self, messages: Sequence[Json], place: int) -> int:
        """How many messages from this place on make one reply."""
        return int(self.is_reply(messages[place]))

    def reply_blocks(self, messages: Sequence[Json], place: int) -> list[Json]:
        reply = messages[place : place + self.reply_length(messages, place)]
        return [block for message in reply for block in self.blocks(message)]

    def from_elsewhere(self, messages: Sequence[Json]) -> list[Json]:
        """Messages whose replies did not answer this session's windows, less what the provider would then refuse."""
        return self.imported(messages)

    def imported(self, messages: Sequence[Json]) -> list[Json]:
        """The same for a history that a window starts from, apart from what the window's own rules see to."""
        return list(messages)

    def parsed(self, data: bytes) -> Json:
        try:
            return read_object(data)
        except FourfoldError:
            raise self.not_a_reply() from None

    def not_a_reply(self) -> FourfoldError:
        return FourfoldError.of("unavailable", f"{self.setting} gave a reply that is not the {self.name} API's.")


MALFORMED = (ValueError, LookupError, TypeError, AttributeError)


def summed(first: Any, second: Any) -> Any:
    """Two `usage` objects as one, since the caller pays for both."""
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: summed(first.get(key), second.get(key)) for key in first | second}
    if type(first) is type(second) and type(first) in (int, float, list):
        return first + second
    return first if second is None else second


def usage_of(**counts: Any) -> Usage | None:
    try:
        return Usage(**counts)
    except ValidationError:
        return None


def within(field: str, failure: ValidationError) -> FourfoldError:
    inner = FourfoldError.invalid(failure).error
    reason = inner.message.partition(": ")[2] if inner.field else inner.message
    return FourfoldError.of("invalid_request", reason, f"{field}.{inner.field}" if inner.field else field)
