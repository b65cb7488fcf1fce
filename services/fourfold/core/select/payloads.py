"""What the index stores beside each kind of point."""

from collections.abc import Collection
from typing import NotRequired, TypedDict, TypeVar, cast

from fourfold.core.ports import Index, Payload
from fourfold.core.select.cues import Cue

Kind = TypeVar("Kind", bound=Payload)


class _Labelled(TypedDict, total=False):
    """The index adds these as it stores a point."""

    shelf: str
    source: str


class MessagePayload(_Labelled):
    text: str
    voice: str
    """`user`, `pasted`, `assistant` or `tool`."""
    name: str
    at: float
    zone: int
    """The speaker's offset from UTC, in seconds."""
    sitting: int
    """The number of the message that opened its sitting."""
    exchange: int
    """The number of the person's message that it follows from."""
    position: int
    partial: bool
    prior: float
    call: str
    """The id of the tool call that it is, or is the result of."""
    actions: list[tuple[int, str, str]]
    """On a message's first piece: where each call or result starts, its label and the call's id."""
    cues: list[Cue]
    facets: list[str]
    family: NotRequired[str]


class PassagePayload(_Labelled):
    log: str
    seq: int
    """The document's log, and the entry that this passage was cut from."""
    text: str
    """With the header of the table that it starts in."""
    document: str
    title: str
    """Its document's title, and the headings above it."""
    document_title: str | None
    url: str | None
    start: int
    end: int
    version: int
    """Of the whole document."""
    facets: list[str]


class MemoryPayload(_Labelled, total=False):
    """A record has `key` and `scope`, and a file's passage has `path`. A point that was removed has no `text`."""

    text: str
    key: str
    scope: str | None
    path: str


class MarkPayload(TypedDict):
    """The last entry of an owner's that the index holds."""

    seq: int
    time: str


def payloads_of(index: Index, kind: type[Kind], ids: Collection[int]) -> dict[int, Kind]:
    """A point's id tells which kind it is, so nothing is checked."""
    return cast(dict[int, Kind], index.payloads(ids))
