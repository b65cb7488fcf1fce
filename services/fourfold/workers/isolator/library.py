"""Documents kept ready between questions, and the threads that read them."""

import asyncio
import hashlib
import threading
import time
from bisect import bisect
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from cachetools import LRUCache

from fourfold.adapters.models.model_files import ModelUnavailable
from fourfold.adapters.places import Places
from fourfold.core.isolate.reader.document import PreparedText
from fourfold.core.isolate.reader.reading import Reading, read
from fourfold.core.offload import on_thread
from fourfold.core.ports import Embedder

_LANES = (40_000, 400_000)
"""Characters. Each class of size has its own threads, so a short read never queues behind a long one."""

_THREADS_PER_LANE = 2
_RETRY_SECONDS = 10
"""After the embedder fails, reads go without it for this long, so that each does not wait to fail in its turn."""


@dataclass
class _Entry:
    document: PreparedText | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    in_use: threading.Lock = field(default_factory=threading.Lock)


class Library:
    """Keyed by tenant and digest: one tenant's reads never make another's faster, which would reveal them."""

    def __init__(self, embedder: Callable[[], Embedder], max_bytes: int = 24 * 2**20) -> None:
        self._embedder = embedder
        self._failure, self._retry_at = "", 0.0
        self._entries: LRUCache[tuple[str, bytes], _Entry] = LRUCache(
            max_bytes, lambda entry: min(entry.document.footprint if entry.document else 1, max_bytes)
        )
        self._lanes = [ThreadPoolExecutor(_THREADS_PER_LANE, "reader") for _ in range(len(_LANES) + 1)]
        self._places = [Places(_THREADS_PER_LANE) for _ in self._lanes]

    async def read(self, tenant: str, text: str, question: str, allowance: int, brief: str = "") -> Reading:
        lane = bisect(_LANES, len(text))
        key = tenant, await asyncio.to_thread(_digest, text) if lane else _digest(text)
        entry = self._entries.setdefault(key, _Entry())

        def work() -> Reading:
            if time.monotonic() >= self._retry_at:
                try:
                    entry.document = entry.document or PreparedText(text, self._embedder())
                    return read(entry.document, question, allowance, brief)
                except ModelUnavailable as error:
                    self._failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            by_keywords = read(PreparedText(text, None), question, allowance, brief)
            return replace(by_keywords, warning=f"It was read by keywords only. {self._failure}")

        def alone() -> Reading:
            with entry.in_use:  # A read that was given up may still be on its way out.
                return work()

        async with entry.turn, self._places[lane].hold(tenant):
            try:
                return await on_thread(self._lanes[lane], alone)
            finally:
                if self._entries.get(key) is entry:  # Weigh it again, unless it was erased meanwhile.
                    self._entries[key] = entry

    def forget(self, tenant: str) -> None:
        """Drop all of a tenant's documents, as erasure requires."""
        for key in [key for key in self._entries if key[0] == tenant]:
            del self._entries[key]

    def close(self) -> None:
        for lane in self._lanes:
            lane.shutdown(wait=False, cancel_futures=True)


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()
