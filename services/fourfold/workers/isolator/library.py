"""Documents kept ready between questions, and the threads that read them."""

import asyncio
import hashlib
from bisect import bisect
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from cachetools import LRUCache

from fourfold.core.isolate.reader.document import Embed, PreparedText
from fourfold.core.isolate.reader.reading import Reading, read

_LANES = (40_000, 400_000)
"""Characters. Each class of size has its own threads, so a short read never queues behind a long one."""

_THREADS_PER_LANE = 2


@dataclass
class _Entry:
    document: PreparedText | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)


class Library:
    """Keyed by tenant and digest: one tenant's reads never make another's faster, which would reveal them."""

    def __init__(self, embed: Embed, max_bytes: int = 48 * 2**20) -> None:
        self._embed = embed
        self._entries: LRUCache[tuple[str, bytes], _Entry] = LRUCache(
            max_bytes, lambda entry: min(entry.document.footprint if entry.document else 1, max_bytes)
        )
        self._lanes = [ThreadPoolExecutor(_THREADS_PER_LANE, "reader") for _ in range(len(_LANES) + 1)]

    async def read(self, tenant: str, text: str, question: str, allowance: int, brief: str = "") -> Reading:
        lane = bisect(_LANES, len(text))
        key = tenant, await asyncio.to_thread(_digest, text) if lane else _digest(text)
        entry = self._entries.setdefault(key, _Entry())

        def work() -> Reading:
            entry.document = entry.document or PreparedText(text, self._embed)
            return read(entry.document, question, allowance, brief)

        def finish(_: object) -> None:
            if self._entries.get(key) is entry:  # Weigh it again, unless it was erased meanwhile.
                self._entries[key] = entry
            entry.turn.release()

        await entry.turn.acquire()
        # A thread cannot be stopped, so the document stays locked until it ends, even if the caller gives up.
        running = asyncio.get_running_loop().run_in_executor(self._lanes[lane], work)
        running.add_done_callback(finish)
        return await asyncio.shield(running)

    def forget(self, tenant: str) -> None:
        """Drop all of a tenant's documents, as erasure requires."""
        for key in [key for key in self._entries if key[0] == tenant]:
            del self._entries[key]

    def close(self) -> None:
        for lane in self._lanes:
            lane.shutdown(wait=False, cancel_futures=True)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
