"""A bounded number of places, shared fairly between tenants."""

import asyncio
import os
from collections import Counter, deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Self

from fourfold.core.offload import Machine, machine
from fourfold_schemas.turns import MAX_BODY_BYTES

THREADS = 32
"""Far more than there are cores, so that short work finds one while long work is paused."""
HEAVY_BYTES = 2 * 2**20
"""Work on more than this takes its weight in a role's `heavy_places`. Lighter work is only counted."""


class Places:
    """A free place goes to the waiting tenant that holds the fewest, and among equals to each in turn.

    No tenant holds more than `each`, so if that is below `total`, one tenant's load never makes another wait. A place
    may stand for a byte: work takes `size` of them, and work that is larger than `each` takes `each`.
    """

    def __init__(self, total: int, each: int | None = None) -> None:
        self.total, self.each = total, min(each or total, total)
        self._held: Counter[str] = Counter()
        self._free = total
        self._waiting: dict[str, deque[tuple[int, asyncio.Future[None]]]] = {}

    @classmethod
    def shared(cls, total: int) -> Self:
        """A quarter is out of any one tenant's reach."""
        return cls(total, total - total // 4)

    def take(self, tenant: str, size: int = 1) -> bool:
        """Take places if that needs no wait. Whoever gets them must `give` them back."""
        size = min(size, self.each)
        if size > self._free or not self._within_share(tenant, size) or tenant in self._waiting or self._next():
            return False
        self._move(tenant, size)
        return True

    def give(self, tenant: str, size: int = 1) -> None:
        self._move(tenant, -min(size, self.each))
        self._serve()

    def waiting(self, tenant: str | None = None) -> int:
        """How many wait: of one tenant, or of all."""
        return len(self._waiting.get(tenant, ())) if tenant else sum(map(len, self._waiting.values()))

    @asynccontextmanager
    async def hold(self, tenant: str, size: int = 1) -> AsyncIterator[None]:
        """Wait for places, and hold them for the block."""
        if not self.take(tenant, size):
            await self._wait(tenant, min(size, self.each))
        try:
            yield
        finally:
            self.give(tenant, size)

    async def _wait(self, tenant: str, size: int) -> None:
        granted: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(tenant, deque()).append((size, granted))
        self._serve()
        try:
            await asyncio.shield(granted)
        except asyncio.CancelledError:
            if granted.done():
                self._move(tenant, -size)
            else:
                self._waiting[tenant].remove((size, granted))
                if not self._waiting[tenant]:
                    del self._waiting[tenant]
            self._serve()
            raise

    def _serve(self) -> None:
        # Large work is not overtaken while it waits for room, or it might wait for ever.
        while (tenant := self._next()) and self._waiting[tenant][0][0] <= self._free:
            queue = self._waiting.pop(tenant)
            size, granted = queue.popleft()
            self._move(tenant, size)
            granted.set_result(None)
            if queue:
                self._waiting[tenant] = queue  # It goes to the back.

    def _next(self) -> str | None:
        ready = (tenant for tenant, queue in self._waiting.items() if self._within_share(tenant, queue[0][0]))
        return min(ready, key=self._held.__getitem__, default=None)

    def _within_share(self, tenant: str, size: int) -> bool:
        return self._held[tenant] + size <= self.each

    def _move(self, tenant: str, size: int) -> None:
        self._free -= size
        self._held[tenant] += size
        if not self._held[tenant]:
            del self._held[tenant]


def heavy_places() -> Places:
    """Bytes in hand. A tenant's share is one body of the largest size."""
    return Places.shared(MAX_BODY_BYTES * 4 // 3)


def share_machine() -> None:
    """From here on, the running loop's work on threads is shared between tenants."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * THREADS, "work"))
    machine.set(Machine(threads=Places.shared(THREADS), cores=Places(bulk_cores())))


def bulk_cores() -> int:
    """Half of them. The rest are for turns."""
    return min(max((os.cpu_count() or 1) // 2, 1), 8)
