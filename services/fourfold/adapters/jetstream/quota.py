"""How much of the store each tenant takes. JetStream counts bytes only for a whole stream, so we add them up."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from typing import TypeVar

from cachetools import LRUCache

from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.scan import sizes
from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.jetstream.streams import BLOBS, LOG
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.work import Task

T = TypeVar("T", bound=Task)
R = TypeVar("R")

WAIT_SECONDS = 1
"""A write waits this long for a count, and then goes by the last one."""
_FASTEST_BYTES_A_SECOND = 100 * 2**20
"""A tenant is counted again as soon as it could have filled its room at this rate."""
_REST = 9
"""And after a count, not for this many times as long as that took."""


@dataclass
class _Usage:
    bytes: int = 0
    through: Counter[str] = field(default_factory=Counter)
    """The last sequence counted, by stream."""
    removed: int = -1
    """How many messages the streams had lost when the count began."""
    due: float = 0


class Quota:
    def __init__(self, store: Store, limit: int | None, spawn: Spawn) -> None:
        self._store, self._limit, self._spawn = store, limit, spawn
        self._usage: LRUCache[str, _Usage] = LRUCache(10_000)

    async def check(self, tenant: str) -> None:
        """Raises `FourfoldError` if the tenant may store nothing new. The write that crosses the limit passes."""
        if self._limit is None:
            return
        usage = self._usage.setdefault(tenant, _Usage())
        if usage.due <= time.monotonic():
            usage.due, counted = float("inf"), asyncio.Event()
            self._spawn(self._count(tenant, usage, self._limit, counted))
            with suppress(TimeoutError):
                async with asyncio.timeout(WAIT_SECONDS):
                    await counted.wait()
        if usage.bytes >= self._limit:
            message = f"The tenant keeps {usage.bytes / 2**20:.0f} MB, and its storage quota is {self._limit >> 20} MB."
            raise FourfoldError.of("forbidden", f"{message} Erase something, or raise FOURFOLD_TENANT_STORAGE_MB.")

    def guarding(
        self, handle: Callable[[T], Awaitable[R]], adds: Callable[[T], object] = bool
    ) -> Callable[[T], Awaitable[R]]:
        """The handler, with a check before each task that `adds` something. Reading and deleting always pass."""

        async def checked(task: T) -> R:
            if adds(task):
                await self.check(task.key.tenant)
            return await handle(task)

        return checked

    async def _count(self, tenant: str, usage: _Usage, limit: int, counted: asyncio.Event) -> None:
        started, room = time.monotonic(), 0
        try:
            states = [(await self._store.api(f"STREAM.INFO.{stream}", {}))["state"] for stream in (LOG, BLOBS)]
            removed = sum(state["last_seq"] - state["messages"] for state in states)
            if (room := limit - sum(state["bytes"] for state in states)) > 0:  # All tenants together fit.
                usage.bytes, usage.through, usage.removed = 0, Counter(), -1
                return
            size, through = await self._added(tenant, usage.through)
            size += usage.bytes
            if usage.removed < 0:
                usage.removed = removed
            elif size >= limit and removed != usage.removed:  # Some of what was counted may be gone.
                size, through = await self._added(tenant, Counter())
                usage.removed = removed
            usage.bytes, usage.through, room = size, through, limit - size
        finally:
            now = time.monotonic()
            usage.due = now + min(max(room / _FASTEST_BYTES_A_SECOND, _REST * (now - started)), 600)
            counted.set()

    async def _added(self, tenant: str, after: Counter[str]) -> tuple[int, Counter[str]]:
        total, through = 0, after.copy()
        for stream, pattern in ((LOG, subjects.log(f"{tenant}.>")), (BLOBS, subjects.blobs(tenant, ">"))):
            async with aclosing(sizes(self._store, stream, pattern, after[stream])) as found:
                async for seq, size in found:
                    total, through[stream] = total + size, seq
        return total, through
