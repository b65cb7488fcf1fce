"""Which turn of which session a history has reached. Bookmarks live in JetStream, so a gateway remembers nothing.

They hold hashes, ids and counts, and are filed under the id that a request's header or opening gives. They go when
their conversation is erased.
"""

import asyncio
from typing import Literal

from fourfold.adapters.jetstream.branches import beside, shares_bookmarks, subject
from fourfold.adapters.jetstream.store import ConflictError, Store
from fourfold.adapters.jetstream.streams import KEYS
from fourfold_schemas.base import Frozen
from fourfold_schemas.branches import root_of
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import Usage


class Position(Frozen):
    """A session as one of the endpoint's turns left it."""

    session: str
    step: int = 0
    digest: str = ""
    """The turn's, which tells it from a turn of the same number after an erasure."""
    prompt: str = ""
    setup: str = ""
    """Hashes of what the session was last told, so that neither is sent again."""

    @property
    def turn_id(self) -> str:
        return f"step-{self.step}"

    @property
    def next_id(self) -> str:
        return f"step-{self.step + 1}"


class Redo(Frozen):
    """A turn that took passing text for a message, or the reverse."""

    turn_id: str
    first: int
    """The place of its first message in the history."""


class Bookmark(Frozen):
    """Filed under the hash of a history, or of a history and the reply that it got."""

    version: Literal[1] = 1
    point: Position
    usage: Usage | None = None
    """What the provider reported for the window at `point`."""
    hidden: bool = False
    """The reply had calls that the client did not see. If it is part of the hash, the session has it already."""
    thinking: str = ""
    """A hash of the reply's thinking."""
    answered: str = ""
    """Changes whenever the history gets a whole reply. Sending it again after that is no retry."""
    opening: bool = False
    """The history was its conversation's first."""
    shared: bool = False
    """Two conversations opened with it and got the same reply, and either may go on from `point`."""
    compacts: Position | None = None
    """The history is a shorter one, which the client put in place of the session as it stood here."""
    summarised: bool = False
    """The client has just asked for a summary."""
    passing: str = ""
    """Where the client puts text that it drops from its next request."""
    redo: Redo | None = None


class Bookmarks:
    def __init__(self, store: Store, root: Key) -> None:
        self._store, self._root = store, root

    async def get(self, name: str) -> Bookmark | None:
        entry = await self._store.last(KEYS, subject("mark", self._root, name))
        return Bookmark.model_validate_json(entry.data) if entry else None

    async def put(self, name: str, bookmark: Bookmark, *, first: bool = False) -> None:
        """With `first`, raises `ConflictError` if there is one already."""
        data, root = bookmark.model_dump_json().encode(), root_of(bookmark.point.session)
        writes = [self._store.append(subject("mark", self._root, name), data, expect=0 if first else None)]
        if shares_bookmarks(self._root.name) and root != self._root.name:
            writes.append(self._store.append(subject("filed", beside(self._root, root), name), b""))
        await asyncio.gather(*writes)

    async def claim(self, caller: str, *, unused: bool) -> bool:
        """Whether the root session is this caller's. The first to ask while it is `unused` gets it."""
        claim = subject("mark", self._root, "caller")
        if entry := await self._store.last(KEYS, claim):
            return entry.data == caller.encode()
        if unused:
            try:
                await self._store.append(claim, caller.encode(), expect=0)
            except ConflictError:
                return await self.claim(caller, unused=False)
        return unused
