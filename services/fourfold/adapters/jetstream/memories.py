"""Users' memory logs: cached, followed and checkpointed. Any process may read one, and only the writer appends."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

from fourfold.adapters.jetstream.checkpoints import MAX_RACES, CheckpointedLog, Parsed
from fourfold.adapters.jetstream.log import ERASED, TYPE, LogStream
from fourfold.adapters.jetstream.store import ConflictError, Entry, GoneError
from fourfold.adapters.jetstream.tombstones import remove_before
from fourfold.core.offload import offload
from fourfold.core.write.memory.state import Stored
from fourfold_schemas import subjects
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.memory import Change, MemoryCommit, Snapshot
from fourfold_schemas.subjects import Key

CHANGED, REBUILT = "changed", "rebuilt"
"""Types of entry. Nothing before a `REBUILT` checkpoint is kept, as with a tombstone."""

_READ_COST = 2048
"""What one more read costs a reader, in bytes of parsing."""
_LEAST_BETWEEN_CHECKPOINTS = 256 * 1024

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class MemoryHead:
    """A user's memory as of one commit."""

    key: Key
    seq: int = 0
    stored: Stored = field(default_factory=Stored)
    start: int = 0
    base: int = 0
    """Bytes of the commit at `start`."""
    tail: int = 0
    """What the commits since then cost a reader."""

    @property
    def size(self) -> int:
        return self.base + self.tail


class MemoryLog(CheckpointedLog[MemoryHead, MemoryCommit]):
    def __init__(self, log: LogStream, cache_bytes: int) -> None:
        heads: LRUCache[str, MemoryHead] = LRUCache(cache_bytes, lambda head: min(1024 + head.size, cache_bytes // 2))
        super().__init__(log, MemoryCommit, heads)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def update(self, key: Key, step: Callable[[MemoryHead], Awaitable[T]]) -> T:
        """Run `step` on the latest memory, and again whenever its commit loses a race with another replica."""
        async with self._locks.setdefault(key.path, asyncio.Lock()):
            for _ in range(MAX_RACES):
                try:
                    return await step(await self.head(key))
                except ConflictError:
                    continue
        raise FourfoldError.of("unavailable", "Other writers kept getting there first.", stored=None)

    async def commit(self, head: MemoryHead, change: Change) -> None:
        """Raises `ConflictError` unless `head` is the latest.

        A checkpoint is due when the commits since the last cost as much as it does. Both the log's growth and a
        reader's work then stay in proportion to what is stored.
        """
        due = head.tail > max(head.base, _LEAST_BETWEEN_CHECKPOINTS)
        await self._write(
            head, CHANGED, MemoryCommit(change=change, checkpoint=head.stored.snapshot() if due else None)
        )

    async def reply(self, head: MemoryHead, id: str) -> Json | None:
        """What a command that was applied was told. None if that went with an erased session."""
        entry = await self.log.get(head.key, head.stored.applied[id])
        try:
            return (await self.parse(entry)).change.replies[id] if entry else None
        except GoneError:
            return None

    async def erase_session(self, session: Key) -> None:
        """Remove all that only this session stated or wrote, from the memory and from its log.

        Call it once the session's own log is purged. A job in flight checks its session after it reads the memory, so
        it either finds the session gone or loses its race with the commit made here.
        """
        if session.owner.startswith("u"):
            await self.rebuild(session.owners_memory, lambda stored: stored.without(subjects.untoken(session.name)))

    async def rebuild(self, key: Key, keep: Callable[[Stored], Snapshot]) -> None:
        """Start the log again from what `keep` gives, and overwrite all before that."""

        async def step(head: MemoryHead) -> int:
            kept = await offload(head.size, keep, head.stored)
            return await self._write(head, REBUILT, MemoryCommit(checkpoint=kept))

        await remove_before(self.log.store, key, await self.update(key, step))

    def _empty(self, key: Key) -> MemoryHead:
        return MemoryHead(key)

    async def _open(self, key: Key, first: Entry, known: MemoryHead | None) -> MemoryHead:
        if first.headers[TYPE] == ERASED:
            return MemoryHead(key, first.seq, Stored(erased=first.seq), first.seq)
        return _started(key, await self._read(first))

    def _fold(self, head: MemoryHead, commits: Sequence[Parsed[MemoryCommit]]) -> MemoryHead:
        stored = head.stored.after(*((parsed.commit.change, parsed.seq) for parsed in commits))
        tail = head.tail + sum(parsed.size + _READ_COST for parsed in commits)
        return MemoryHead(head.key, commits[-1].seq, stored, head.start, head.base, tail)

    async def _write(self, head: MemoryHead, type: str, commit: MemoryCommit) -> int:
        data = (await offload(head.size if commit.checkpoint else 0, commit.model_dump_json)).encode()
        start = 0 if commit.checkpoint else head.start
        parsed = Parsed(commit, await self._append(head, type, data, start, {}), len(data))
        return self._keep(self._fold(head, [parsed]) if start else _started(head.key, parsed)).seq


def _started(key: Key, first: Parsed[MemoryCommit]) -> MemoryHead:
    commit, seq, size = first
    stored = Stored.of(commit.checkpoint) if commit.checkpoint else Stored()
    return MemoryHead(key, seq, stored.after((commit.change, seq)), seq, size)
