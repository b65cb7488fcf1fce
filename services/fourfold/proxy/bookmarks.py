"""Which turn of which session a history has reached. Bookmarks live in JetStream, so a gateway remembers nothing.

They hold hashes, ids and counts, and are filed under the conversation's root session, with which they are erased.
"""

from typing import Literal

from fourfold.adapters.jetstream.store import ConflictError, Store
from fourfold.adapters.jetstream.streams import KEYS
from fourfold_schemas.base import Frozen
from fourfold_schemas.subjects import Key, token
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


class Bookmarks:
    def __init__(self, store: Store, root: Key) -> None:
        self._store, self._root = store, root

    async def get(self, name: str) -> Bookmark | None:
        entry = await self._store.last(KEYS, _subject("mark", self._root, name))
        return Bookmark.model_validate_json(entry.data) if entry else None

    async def put(self, name: str, bookmark: Bookmark) -> None:

        await self._store.append(_subject("mark", self._root, name), bookmark.model_dump_json().encode())

    async def claim(self, caller: str, *, unused: bool) -> bool:
        """Whether the root session is this caller's. The first to ask while it is `unused` gets it."""
        subject = _subject("mark", self._root, "caller")
        if entry := await self._store.last(KEYS, subject):
            return entry.data == caller.encode()
        if unused:
            try:
                await self._store.append(subject, caller.encode(), expect=0)
            except ConflictError:
                return await self.claim(caller, unused=False)
        return unused

    async def add_branch(self, session: str) -> None:
        """Erasing the root reads these keys, to erase the copies too."""
        await self._store.append(_subject("branch", self._root, token(session)), b"")


def _subject(word: str, root: Key, name: str) -> str:
    return f"fourfold.keys.{word}.{root.path}.{name}"
