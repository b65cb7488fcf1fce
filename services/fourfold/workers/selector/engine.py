"""The models and the index, and the threads that use them. They load in the background, and again after a failure."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from fourfold import telemetry
from fourfold.adapters.models.model_files import ModelUnavailable
from fourfold.adapters.places import THREADS, Places, bulk_cores
from fourfold.core.offload import on_thread, working_for
from fourfold.core.ports import IndexDamaged, IndexUnavailable
from fourfold.core.select.retrieval import Retriever

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

RETRY_SECONDS = 3
"""After a failure, turns go without search for this long, so that each does not wait to fail in its turn."""
FLUSH_SECONDS = 30


class Engine:
    def __init__(self, load: Callable[[], Retriever]) -> None:
        self.bulk_threads = bulk_cores()
        self._bulk_places = Places(self.bulk_threads)
        self._load = load
        self._quick = ThreadPoolExecutor(THREADS, "search")
        self._bulk = ThreadPoolExecutor(self.bulk_threads, "index")
        self._loading = asyncio.ensure_future(self.ask(load))
        self._failure, self._retry_at = "", 0.0
        self._faulty, self._damaged = asyncio.Event(), False

    async def retriever(self) -> Retriever:
        """Raises `IndexUnavailable`, as every call through `ask` or `bulk` may."""
        if time.monotonic() < self._retry_at:
            raise IndexUnavailable(self._failure)
        if self._loading.done() and (self._damaged or self._loading.exception()):
            self._damaged = False
            self._loading = asyncio.ensure_future(self.ask(self._load))
        return self._loading.result() if self._loading.done() else await asyncio.shield(self._loading)

    async def ask(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run what a turn is waiting for."""
        return await self._run(self._quick, work, *arguments)

    async def bulk(self, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """Run indexing, on at most half of the cores, for each tenant in turn."""
        async with self._bulk_places.hold(working_for.get()):
            return await self._run(self._bulk, work, *arguments)

    def fault(self) -> str | None:
        """Why turns go without search, if they do."""
        return self._failure or None

    async def keep_watch(self) -> None:
        """Flush the index now and then, and try it often while it is at fault, whether or not any turn does."""
        while True:
            try:
                retriever = await self.retriever()
                await self.ask(retriever.index.payloads, [0])
                if self._failure:  # The embedder may be a server too.
                    await self.ask(retriever.embedder.embed, ["Ready?"])
                await self.bulk(retriever.index.flush)
                self._note("")
            except IndexUnavailable:
                pass
            except Exception as error:
                logger.error("Search is unavailable.", exc_info=error)
                self._note(f"Loading failed with {type(error).__name__}.")
            with suppress(TimeoutError):
                async with asyncio.timeout(FLUSH_SECONDS):
                    await self._faulty.wait()
                await asyncio.sleep(max(self._retry_at - time.monotonic(), 0) + 0.01)

    async def close(self) -> None:
        with suppress(IndexUnavailable):
            await self.ask((await self._loading).index.close)
        for pool in (self._quick, self._bulk):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _run(self, pool: ThreadPoolExecutor, work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        try:
            return await on_thread(pool, lambda: work(*arguments))
        except (IndexUnavailable, ModelUnavailable) as error:
            self._damaged |= isinstance(error, IndexDamaged)
            if str(error) != self._failure:
                logger.warning("Search is unavailable. %s", str(error))
            self._note(str(error))
            raise IndexUnavailable(self._failure) from error

    def _note(self, failure: str) -> None:
        self._failure, self._retry_at = failure, time.monotonic() + RETRY_SECONDS * bool(failure)
        (self._faulty.set if failure else self._faulty.clear)()
        telemetry.record_degraded("index", bool(failure))
