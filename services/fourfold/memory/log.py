"""Users' memory logs: cached, followed and checkpointed. Any process may read one, and only the writer appends."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar
from weakref import WeakKeyDictionary, WeakValueDictionary

from cachetools import LRUCache

from fourfold.adapters.log import ERASED, TYPE, Log
from fourfold.adapters.offload import offload
from fourfold.adapters.store import ConflictError, Entry, GoneError
from fourfold.adapters.tombstones import remove_before
from fourfold.memory.state import Stored
from fourfold.runtime import Runtime
from fourfold_schemas import subjects
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.memory import Change, MemoryCommit
from fourfold_schemas.subjects import Key

CHANGED, REBUILT = "changed", "rebuilt"
"""Types of entry. Nothing before a `REBUILT` checkpoint is kept, as with a tombstone."""

_START, _PREVIOUS = "Fourfold-Start", "Fourfold-Previous"
"""Headers with the commit that a reader starts from (0: this one), and the commit before this one."""
_READ_COST = 2048
"""What one more read costs a reader, in bytes of parsing."""
_LEAST_BETWEEN_CHECKPOINTS = 256 * 1024
_MAX_RACES = 50

T = TypeVar("T")


def memory_key(key: Key) -> Key:
    """The memory log of the owner of `key`."""
    return Key(tenant=key.tenant, owner=key.owner, kind="memory", name="all")


@dataclass(frozen=True, slots=True)
class Head:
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


class MemoryLog:
    def __init__(self, log: Log, cache_bytes: int) -> None:
        self._log = log
        self._heads: LRUCache[str, Head] = LRUCache(cache_bytes, lambda head: min(1024 + head.size, cache_bytes // 2))
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @classmethod
    def of(cls, runtime: Runtime) -> "MemoryLog":
        """The one that a process's roles share."""
        if runtime not in _shared:
            _shared[runtime] = cls(runtime.log, runtime.settings.cache_mb * 2**20)
            runtime.on_forget.append(_shared[runtime].forget)
        return _shared[runtime]

    async def head(self, key: Key) -> Head:
        """The latest memory. While it is unchanged, this is one read with an empty reply."""
        for _ in range(_MAX_RACES):
            head = self._heads.get(key.path)
            if head and not await self._log.next(key.path, head.seq):
                return head
            try:
                last = await self._log.last(key)
                return self._keep(await self._load(head or Head(key), last) if last else Head(key))
            except GoneError:  # An erasure took part of it away meanwhile.
                continue
        raise FourfoldError.of("unavailable", "This user's memory is being erased. Try again.")

    async def update(self, key: Key, step: Callable[[Head], Awaitable[T]]) -> T:
        """Run `step` on the latest memory, and again whenever its commit loses a race with another replica."""
        async with self._locks.setdefault(key.path, asyncio.Lock()):
            for _ in range(_MAX_RACES):
                try:
                    return await step(await self.head(key))
                except ConflictError:
                    continue
        raise FourfoldError.of("unavailable", "Other writers kept getting there first.", stored=None)

    async def commit(self, head: Head, change: Change) -> None:
        """Raises `ConflictError` unless `head` is the latest.

        A checkpoint is due when the commits since the last cost as much as it does. Both the log's growth and a
        reader's work then stay in proportion to what is stored.
        """
        due = head.tail > max(head.base, _LEAST_BETWEEN_CHECKPOINTS)
        await self._append(
            head, CHANGED, MemoryCommit(change=change, checkpoint=head.stored.snapshot() if due else None)
        )

    async def reply(self, head: Head, id: str) -> Json | None:
        """What a command that was applied was told. None if that went with an erased session."""
        entry = await self._log.get(head.key, head.stored.applied[id])
        try:
            return (await self._parse(entry))[0].change.replies[id] if entry else None
        except GoneError:
            return None

    async def erase_session(self, session: Key) -> None:
        """Remove all that only this session stated or wrote, from the memory and from its log.

        Call it once the session's own log is purged. A job in flight checks its session after it reads the memory, so
        it either finds the session gone or loses its race with the commit made here.
        """
        if not session.owner.startswith("u"):
            return
        key = memory_key(session)

        async def step(head: Head) -> int:
            kept = await offload(head.size, head.stored.without, subjects.untoken(session.name))
            return await self._append(head, REBUILT, MemoryCommit(checkpoint=kept))

        await remove_before(self._log.store, key, await self.update(key, step))

    def forget(self, tenant: str, owner: str) -> None:
        self._heads.pop(f"{tenant}.{owner}.memory.all", None)

    def _keep(self, head: Head) -> Head:
        known = self._heads.get(head.key.path)
        if known is None or known.seq < head.seq:
            self._heads[head.key.path] = head
        return head

    async def _append(self, head: Head, type: str, commit: MemoryCommit) -> int:
        data = (await offload(head.size if commit.checkpoint else 0, commit.model_dump_json)).encode()
        start = 0 if commit.checkpoint else head.start
        seq = await self._log.append(head.key, type, data, head.seq, {_START: str(start), _PREVIOUS: str(head.seq)})
        if start:
            stored = head.stored.after((commit.change, seq))
            self._keep(Head(head.key, seq, stored, start, head.base, head.tail + len(data) + _READ_COST))
        else:
            self._keep(_started(head.key, commit, seq, len(data)))
        return seq

    async def _parse(self, entry: Entry) -> tuple[MemoryCommit, int]:
        data = (await self._log.whole(entry)).data
        return await offload(len(data), MemoryCommit.model_validate_json, data), len(data)

    async def _load(self, head: Head, last: Entry) -> Head:
        """Follow on from `head`, or start at the last checkpoint if that is newer."""
        key = head.key
        start = last.seq if last.headers[TYPE] == ERASED else int(last.headers[_START]) or last.seq
        if start != head.start:
            first = last if start == last.seq else await self._log.get(key, start)
            if first is None:
                raise GoneError
            if first.headers[TYPE] == ERASED:
                head = Head(key, start, Stored(erased=start), start)
            else:
                commit, size = await self._parse(first)
                head = _started(key, commit, start, size)
        seq, tail, changes = head.seq, head.tail, []
        while seq < last.seq:
            entry = last if last.headers[_PREVIOUS] == str(seq) else await self._log.next(key.path, seq)
            if entry is None or entry.headers.get(_PREVIOUS) != str(seq):
                raise GoneError
            commit, size = await self._parse(entry)
            seq, tail = entry.seq, tail + size + _READ_COST
            changes.append((commit.change, seq))
        return Head(key, seq, head.stored.after(*changes), start, head.base, tail)


def _started(key: Key, commit: MemoryCommit, seq: int, size: int) -> Head:
    stored = Stored.of(commit.checkpoint) if commit.checkpoint else Stored()
    return Head(key, seq, stored.after((commit.change, seq)), seq, size)


_shared: WeakKeyDictionary[Runtime, MemoryLog] = WeakKeyDictionary()
