"""The selector's subscribers: turns, and requests to bring the index up to date."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TypeVar

from fourfold import telemetry
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.core.ports import IndexUnavailable, Log
from fourfold.core.select.intent import will_search
from fourfold.core.select.memories import UserMemory
from fourfold.core.select.query import Query
from fourfold.core.select.retrieval import Retriever
from fourfold.core.select.selection import TurnSelector
from fourfold.core.select.tools import ToolMatch
from fourfold.core.turn import after_select
from fourfold.core.window.state import evolve
from fourfold.workers.selector.engine import Engine
from fourfold.workers.selector.memories import MemoryViews
from fourfold.workers.selector.projection import Projection
from fourfold.workers.selector.registries import Registries
from fourfold_schemas.base import Json
from fourfold_schemas.documents import CatchUp, Indexed
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.log import Accepted
from fourfold_schemas.subjects import Key
from fourfold_schemas.work import SelectTurn

T = TypeVar("T")
WAIT_SECONDS = 20
"""The longest that a turn waits for the index, and never more than half of the time that it has left."""


@dataclass(frozen=True)
class Selector:
    bus: Bus
    sessions: Sessions
    log: Log
    engine: Engine
    projection: Projection
    registries: Registries
    memories: MemoryViews

    async def turn(self, task: SelectTurn) -> None:
        key, job, now = task.key, task.job, datetime.now(UTC)
        head = await self.sessions.at(key, job.seq)
        state, event = evolve(head.state, job.preview, 0) if job.preview else head.state, job.preview or head.event
        messages = event.messages if isinstance(event, Accepted) else ()
        seconds = min(WAIT_SECONDS, (job.ticket.deadline - now).total_seconds() / 2)
        search = _TimedSearch(self, key.tenant, asyncio.get_running_loop().time() + seconds)
        selector = TurnSelector(search, self.log, now, key, job, state, messages, dict(task.answers))
        try:
            selection = await selector.select()
        finally:  # A turn that ran out of time must not leave its indexing to the next one.
            if not job.preview and will_search(state):
                ahead = self.projection.soon if selector.searched else self.projection.later
                ahead(key.tenant, key.owner, job.seq)
        if selector.degraded:
            telemetry.record_fallback("index")
        await self.bus.send(after_select(task, selection, selector.answers), id=str(job.ticket.attempt))

    async def index(self, task: CatchUp) -> Indexed | ErrorReply:
        try:
            await self.projection.catch_up(task.key.tenant, task.key.owner, rebuild=task.rebuild)
        except IndexUnavailable as error:
            failure = FourfoldError.of("unavailable", f"{error} Search catches up once it is back.", stored=True)
            if task.patient:
                raise failure from error
            return ErrorReply(error=failure.error)
        return Indexed()

    async def forget(self, tenant: str, owner: str) -> None:
        self.registries.forget()
        with suppress(IndexUnavailable):
            (await self.engine.retriever()).embedder.forget()
            await self.projection.catch_up(tenant, owner)


@dataclass(frozen=True)
class _TimedSearch:
    """The core's `Search`, for a turn that waits `until` a time on the event loop's clock."""

    selector: Selector
    tenant: str
    until: float

    async def caught_up(self, owner: str, through: int) -> bool:
        seconds = max(self.until - asyncio.get_running_loop().time(), 0.05)
        return await self.selector.projection.caught_up(self.tenant, owner, through, seconds)

    async def run(self, search: Callable[[Retriever], T]) -> T:
        try:
            async with asyncio.timeout_at(self.until):
                retriever = await self.selector.engine.retriever()
        except TimeoutError:
            raise IndexUnavailable("The embedding model is still loading.") from None
        return await self.selector.engine.ask(search, retriever)

    async def rank_tools(self, tools: Sequence[Json], query: Query) -> list[ToolMatch]:
        try:
            async with asyncio.timeout_at(self.until):
                return await self.selector.registries.rank(tools, query)
        except TimeoutError:
            raise IndexUnavailable("The tools are still being indexed.") from None

    async def memory(self, session: Key, scope: str | None) -> UserMemory:
        return await self.selector.memories.for_session(session, scope)
