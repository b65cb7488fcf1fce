"""Getting handled messages out of the embedded server's files.

JetStream keeps a handled message's bytes for as long as their block of the file is the newest, or has any message
that is still wanted. It rewrites a full block when a message is deleted from it. So this fills the newest block of
each queue, and deletes the filling.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from fourfold.adapters.jetstream.store import PIECE_BYTES, Store
from fourfold.adapters.jetstream.streams import INBOX, PARCELS, WORK
from fourfold_schemas.errors import FourfoldError

T = TypeVar("T")
R = TypeVar("R")

NOBODY = "~"
"""The tenant of the filling. No real one has this name."""
_BLOCK_BYTES = 4 * 2**20
_SUBJECTS = {INBOX: f"fourfold.turns.{NOBODY}", WORK: f"fourfold.work.{NOBODY}", PARCELS: f"fourfold.parcels.{NOBODY}"}


class Flusher:
    def __init__(self, store: Store, embedded: bool) -> None:
        """Another server's files are its operator's, and a cluster has copies in its Raft logs too."""
        self._store, self._embedded, self._one_at_a_time = store, embedded, asyncio.Lock()

    def after(
        self, handle: Callable[[T], Awaitable[R]], erases: Callable[[T], object] = bool
    ) -> Callable[[T], Awaitable[R]]:
        """The handler, with a flush after each task that `erases` something."""

        async def flushing(task: T) -> R:
            result = await handle(task)
            if self._embedded and erases(task):
                async with self._one_at_a_time:
                    for stream, prefix in _SUBJECTS.items():
                        await self._flush(stream, prefix)
            return result

        return flushing

    async def _flush(self, stream: str, prefix: str) -> None:
        store, filling = self._store, []
        if not (await store.api(f"STREAM.INFO.{stream}", {}))["state"]["messages"]:
            return  # An empty stream keeps no block.
        try:
            # The first is small, so that it is sure to land in the block that is to be rewritten.
            for place, size in enumerate([1, *[PIECE_BYTES] * (_BLOCK_BYTES // PIECE_BYTES)]):
                filling.append(await store.append(f"{prefix}.{place}", bytes(size)))
        except FourfoldError as failure:
            if failure.error.type != "storage_full":  # An erasure may be what is to make room.
                raise
        for seq in reversed(filling):
            await store.delete(stream, seq)
        if await store.next(stream, f"{prefix}.*", 0):  # A crash left some.
            await store.purge(stream, f"{prefix}.*")
