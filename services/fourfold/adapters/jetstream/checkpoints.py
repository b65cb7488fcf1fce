"""A log that is folded into a cached state. Some commits carry a checkpoint, so a reader never needs the whole log."""

import asyncio
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel

from fourfold.adapters.jetstream.log import LogStream, body_bytes
from fourfold.adapters.jetstream.store import ConflictError, Entry, GoneError
from fourfold.adapters.places import HEAVY_BYTES, Places
from fourfold.core.offload import offload
from fourfold.core.text.json_reader import weight_of
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import Key

MAX_RACES = 50
_START, _PREVIOUS = "Fourfold-Start", "Fourfold-Previous"
"""Headers with the commit that a reader starts from (0 or absent: this one), and the commit before this one."""
HELD = "Fourfold-Held"
"""While a log's last entry has this header, part of the log is being replaced, and it has no latest state."""
_HELD_SECONDS = 0.1


class Folded(Protocol):
    """A log's state as of the commit at `seq`, folded from the one at `start`."""

    @property
    def key(self) -> Key: ...
    @property
    def seq(self) -> int: ...
    @property
    def start(self) -> int: ...


H = TypeVar("H", bound=Folded)
C = TypeVar("C", bound=BaseModel)


class Parsed(NamedTuple, Generic[C]):
    commit: C
    seq: int
    size: int


def previous_of(entry: Entry) -> int:
    return int(entry.headers[_PREVIOUS])


class _TooHeavy(Exception):
    """The rest of this read needs a place."""


class CheckpointedLog(ABC, Generic[H, C]):
    """A commit never changes, so any process may read and cache. Only the writer appends."""

    def __init__(self, log: LogStream, commit: type[C], heads: MutableMapping[str, H]) -> None:
        self.log, self._commit, self._heads = log, commit, heads
        self._loading = Places(2, each=1)

    @abstractmethod
    def _empty(self, key: Key) -> H: ...

    @abstractmethod
    async def _open(self, key: Key, first: Entry, known: H | None) -> H:
        """The state as of a commit that a reader may start from. `known` is a cached one, to borrow from."""

    @abstractmethod
    def _fold(self, head: H, commits: Sequence[Parsed[C]]) -> H: ...

    def cached(self, key: Key) -> H | None:
        """A state that may be behind. It is safe to commit on, since the commit is refused if it is."""
        return self._heads.get(key.path)

    async def head(self, key: Key) -> H:
        """The latest state. While it is unchanged, this is one read with an empty reply."""
        for _ in range(MAX_RACES):
            known = self.cached(key)
            following = await self.log.next(key.path, known.seq) if known else None
            if known and not following:
                return known
            try:
                last = await self.log.last(key)
                if last and HELD in last.headers:
                    await asyncio.sleep(_HELD_SECONDS)
                    continue
                return await self._reach(key, last, known, following) if last else self._empty(key)
            except GoneError:  # An erasure took part of it away meanwhile.
                continue
        raise FourfoldError.of("unavailable", "This data is being erased. Try again.")

    async def at(self, key: Key, seq: int) -> H:
        """The state as of a commit. Raises `GoneError` if that was erased."""
        if not seq:
            return self._empty(key)
        known = self.cached(key)
        if known and known.seq == seq:
            return known
        if (entry := await self.log.get(key, seq)) is None:
            raise GoneError
        return await self._reach(key, entry, known)

    async def before(self, key: Key, entry: Entry) -> H:
        """The state that a commit was made on."""
        named = _PREVIOUS in entry.headers  # The first release did not write it.
        return await self.at(key, previous_of(entry) if named else await self.log.previous(key, entry.seq))

    async def parse(self, entry: Entry) -> C:
        return (await self._read(entry)).commit

    def forget(self, tenant: str, owner: str) -> None:
        for path in [path for path in self._heads if path.startswith(f"{tenant}.{owner}.")]:
            self._heads.pop(path, None)

    async def _append(
        self, head: H, type: str, data: bytes, start: int, counters: Mapping[str, object], last: int | None = None
    ) -> int:
        """Raises `ConflictError` unless `last`, by default `head`, is the latest. A `start` of 0 is this commit."""
        headers = {name: str(value) for name, value in {**counters, _START: start, _PREVIOUS: head.seq}.items()}
        try:
            return await self.log.append(head.key, type, data, last or head.seq, headers)
        except ConflictError:
            self._heads.pop(head.key.path, None)
            raise

    def _keep(self, head: H) -> H:
        known = self.cached(head.key)
        if known is None or known.seq < head.seq:
            self._heads[head.key.path] = head
        return head

    async def _read(self, entry: Entry) -> Parsed[C]:
        data = (await self.log.whole(entry)).data
        return await offload(
            len(data), lambda: Parsed(self._commit.model_validate_json(data), entry.seq, weight_of(data))
        )

    async def _reach(self, key: Key, target: Entry, head: H | None, following: Entry | None = None) -> H:
        """A tenant loads one heavy state at a time, since each takes several times its size until it is folded."""
        try:
            return await self._follow(key, target, head, following, HEAVY_BYTES)
        except _TooHeavy:
            pass
        async with self._loading.hold(key.tenant):
            if (known := self.cached(key)) and known.seq == target.seq:
                return known
            return await self._follow(key, target, head, following, math.inf)

    async def _follow(self, key: Key, target: Entry, head: H | None, following: Entry | None, most: float) -> H:
        """Follow on from `head`, whose next entry may be at hand, or start at a later checkpoint."""

        def light(entry: Entry) -> Entry:
            if body_bytes(entry) > most:
                raise _TooHeavy
            return entry

        start = int(target.headers.get(_START, 0)) or target.seq
        if head is None or head.start != start or head.seq > target.seq:
            first = target if start == target.seq else await self.log.get(key, start)
            if first is None:
                raise GoneError
            head, following = await self._open(key, light(first), head), None
        seq, commits = head.seq, []
        while seq < target.seq:
            is_next = target.headers.get(_PREVIOUS) == str(seq)
            entry = following or (target if is_next else await self.log.next(key.path, seq))
            if entry is None or entry.seq > target.seq or entry.headers.get(_PREVIOUS, str(seq)) != str(seq):
                raise GoneError
            commits.append(await self._read(light(entry)))
            seq, following = entry.seq, None
        head = self._fold(head, commits) if commits else head
        return head if HELD in target.headers else self._keep(head)
