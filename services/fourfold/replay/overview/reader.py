"""Keeping each tenant's books up with its log.

Nothing is written, so a turn pays nothing for them. A tenant's first view reads its log, and each later one only the
commits since. A tombstone is one of those, so erasure and retention reach the books as they reach the log.
"""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass, field

from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.scan import entries_after
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import GoneError
from fourfold.replay.catalog import session_of
from fourfold.replay.overview.books import Books

_COUNTED = ("accepted", "windowed", "failed")


@dataclass
class _Tenant:
    books: Books = field(default_factory=Books)
    seq: int = 0
    """The last commit that the books have."""
    reading: asyncio.Lock = field(default_factory=asyncio.Lock)
    queued: asyncio.Future[Exception | None] | None = None
    """The outcome of the read that has not begun. All who ask meanwhile share it."""


class Bookkeeper:
    def __init__(self, sessions: Sessions, spawn: Spawn) -> None:
        self._sessions, self._spawn = sessions, spawn
        self._tenants: dict[str, _Tenant] = {}

    async def books_of(self, tenant: str, wait: float) -> tuple[Books, bool]:
        """The books, and whether they are up to date. After `wait` seconds it gives what it has, and reads on."""
        kept = self._tenants.setdefault(tenant, _Tenant())
        done, _ = await asyncio.wait([outcome := self._refresh(tenant, kept)], timeout=wait)
        if done and (failure := outcome.result()):
            raise failure
        return kept.books, bool(done)

    def forget(self, tenant: str, owner: str) -> None:
        """An erased session's id does not wait in memory for the next view."""
        if kept := self._tenants.get(tenant):
            self._refresh(tenant, kept)

    def _refresh(self, tenant: str, kept: _Tenant) -> asyncio.Future[Exception | None]:
        if kept.queued is None:
            kept.queued = asyncio.get_running_loop().create_future()
            self._spawn(self._in_turn(tenant, kept, kept.queued))
        return kept.queued

    async def _in_turn(self, tenant: str, kept: _Tenant, outcome: asyncio.Future[Exception | None]) -> None:
        async with kept.reading:
            kept.queued = None
            try:
                await self._read(tenant, kept)
            except Exception as failure:
                outcome.set_result(failure)
            else:
                outcome.set_result(None)

    async def _read(self, tenant: str, kept: _Tenant) -> None:
        async with aclosing(entries_after(self._sessions.log, f"{tenant}.*.session.*", kept.seq)) as entries:
            async for entry in entries:
                if entry.headers[TYPE] == ERASED:
                    kept.books.close(entry.subject)
                elif entry.headers[TYPE] in _COUNTED:
                    with suppress(GoneError):  # Its tombstone or its stand-in follows.
                        kept.books.take(entry.subject, session_of(entry), await self._sessions.parse(entry))
                kept.seq = entry.seq
