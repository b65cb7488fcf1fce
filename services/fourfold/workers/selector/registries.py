"""Embedded tool registries, shared by every session that sends the same tools. They need no index."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence

from cachetools import LRUCache
from pydantic_core import to_json

from fourfold.core.ports import Embedder
from fourfold.core.select.query import Query
from fourfold.core.select.tools import Registry, ToolMatch
from fourfold.workers.selector.engine import Engine
from fourfold_schemas.base import Json

_CACHED_TOOLS = 4000


class Registries:
    def __init__(self, engine: Engine, embedder: Callable[[], Embedder]) -> None:
        self._engine, self._embedder = engine, embedder
        self._built: LRUCache[bytes, tuple[int, asyncio.Future[Registry]]] = LRUCache(_CACHED_TOOLS, lambda v: v[0])

    async def rank(self, tools: Sequence[Json], query: Query) -> list[ToolMatch]:
        digest = hashlib.sha256(to_json(tools)).digest()
        _, building = self._built.get(digest, (0, None))
        if building is None or (building.done() and building.exception()):
            building = asyncio.ensure_future(self._engine.ask(lambda: Registry(tools, self._embedder())))
            self._built[digest] = min(len(tools), _CACHED_TOOLS), building
        return await self._engine.ask((await asyncio.shield(building)).rank, query)

    def forget(self) -> None:
        self._built.clear()
