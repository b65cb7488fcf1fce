"""The models and the index, and the threads that use them. They load in the background, and again after a failure."""

import asyncio
import logging
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

from filelock import Timeout

from fourfold.adapters.embedder import Embedder, shared_embedder
from fourfold.adapters.model_files import ModelUnavailable
from fourfold.search.index import Index, IndexUnavailable, index_name
from fourfold.selector.retrieval import PairScorer, Retriever
from fourfold.settings import Settings

logger = logging.getLogger(__name__)

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

RETRY_SECONDS = 3
"""After a failure, turns go without search for this long, so that each does not wait to fail in its turn."""
FLUSH_SECONDS = 30


class Engine:
    def __init__(self, settings: Settings) -> None:
        cores = os.cpu_count() or 1
        self.bulk_threads = min(max(cores // 2, 1), 8)
        self._settings = settings
        self._quick = ThreadPoolExecutor(8 if settings.qdrant_url else min(cores + 1, 8), "search")
        self._bulk = ThreadPoolExecutor(self.bulk_threads, "index")
        self._loading = asyncio.ensure_future(self.ask(_load, settings))
        self._failure, self._retry_at = "", 0.0

    async def retriever(self) -> Retriever:
        """Raises `IndexUnavailable`, as every call through `ask` or `bulk` may."""
        if time.monotonic() < self._retry_at:
            raise IndexUnavailable(self._failure)
        if self._loading.done() and self._loading.exception():
            self._loading = asyncio.ensure_future(self.ask(_load, self._settings))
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


def load_models(settings: Settings) -> tuple[Embedder, PairScorer | None]:
    """Every model that the settings name, downloaded if need be."""
    if not settings.reranker:
        return shared_embedder(settings.embedding_model), None

    from fourfold.adapters.reranker import CrossEncoder

    return shared_embedder(settings.embedding_model), CrossEncoder(settings.reranker).scores


def _load(settings: Settings) -> Retriever:
    embedder, cross_encoder = load_models(settings)
    return Retriever(_index(settings, index_name(embedder.fingerprint), embedder.dimensions), embedder, cross_encoder)


def _index(settings: Settings, name: str, dimensions: int) -> Index:
    if settings.qdrant_url:
        from fourfold.adapters.qdrant_server import ServerIndex

        api_key = settings.qdrant_api_key.get_secret_value() if settings.qdrant_api_key else None
        return ServerIndex.at(settings.qdrant_url, api_key, name, dimensions)

    from fourfold.adapters.qdrant_edge import EdgeIndex

    replica = 0
    while True:  # Selectors that share a data folder each take the first index that is free.
        try:
            return EdgeIndex(settings.data / "index" / str(replica), name, dimensions)
        except Timeout:
            replica += 1
        except OSError as error:
            raise IndexUnavailable(f"The index folder cannot be used: {error}") from error
