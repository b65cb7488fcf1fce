"""The models and the index, and the threads that use them. They load in the background, and again after a failure."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from fourfold.adapters.models.model_files import ModelUnavailable
from fourfold.core.ports import IndexUnavailable
from fourfold.core.select.retrieval import Retriever

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

RETRY_SECONDS = 3
"""After a failure, turns go without search for this long, so that each does not wait to fail in its turn."""
FLUSH_SECONDS = 30


class Engine:
    def __init__(self, load: Callable[[], Retriever], remote: bool) -> None:
        """A `remote` index is waited for more than computed on, so it gets more threads."""
        cores = os.cpu_count() or 1
        self.bulk_threads = min(max(cores // 2, 1), 8)
        self._load = load
        self._quick = ThreadPoolExecutor(8 if remote else min(cores + 1, 8), "search")
        self._bulk = ThreadPoolExecutor(self.bulk_threads, "index")
        self._loading = asyncio.ensure_future(self.ask(load))
        self._failure, self._retry_at = "", 0.0

    async def retriever(self) -> Retriever:
        """Raises `IndexUnavailable`, as every call through `ask` or `bulk` may."""
        if time.monotonic() < self._retry_at:
            raise IndexUnavailable(self._failure)
        if self._loading.done() and self._loading.exception():
            self._loading = asyncio.ensure_future(self.ask(self._load))
        return self._loading.result() if self._loading.done() else await asyncio.shield(self._loading)

    async def ask(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run what a turn is waiting for."""
        return await self._run(self._quick, work, *arguments)

    async def bulk(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run indexing, on at most half of the cores."""
        return await self._run(self._bulk, work, *arguments)

    async def keep_flushed(self) -> None:
        while True:
            await asyncio.sleep(FLUSH_SECONDS)
            with suppress(IndexUnavailable):
                await self.bulk((await self.retriever()).index.flush)

    async def close(self) -> None:
        with suppress(IndexUnavailable):
            await self.ask((await self._loading).index.close)
        for pool in (self._quick, self._bulk):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _run(self, pool: ThreadPoolExecutor, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(pool, work, *arguments)
        except (IndexUnavailable, ModelUnavailable) as error:
            if time.monotonic() >= self._retry_at:
                logger.warning("Search is unavailable. %s", error)
            self._failure, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
            raise IndexUnavailable(self._failure) from error
