"""The selector's subscribers: turns, and requests to bring the index up to date."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from fourfold import telemetry
from fourfold.adapters.delivery import Route
from fourfold.runtime import Runtime
from fourfold.search.index import IndexUnavailable
from fourfold.search.terms import forget_words
from fourfold.selector.engine import Engine
from fourfold.selector.memories import Recollection
from fourfold.selector.projection import Projection
from fourfold.selector.registries import Registries
from fourfold.selector.step import will_search
from fourfold.selector.turn import Services, TurnSelector
from fourfold.window.state import evolve
from fourfold_schemas.documents import CatchUp, Indexed
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.log import Accepted
from fourfold_schemas.work import CompressTurn, SelectTurn


@asynccontextmanager
async def worker(runtime: Runtime) -> AsyncIterator[list[Route[Any]]]:
    engine = Engine(runtime.settings)
    projection, registries = Projection(runtime, engine), Registries(engine, runtime.settings.embedding_model)
    services = Services(runtime.log, engine, projection, registries, Recollection(runtime))

    async def select(task: SelectTurn) -> None:
        key, job = task.key, task.job
        head = await runtime.sessions.at(key, job.seq)
        state, event = evolve(head.state, job.preview, 0) if job.preview else head.state, job.preview or head.event
        messages = event.messages if isinstance(event, Accepted) else ()
        selector = TurnSelector(services, key, job, state, messages, dict(task.answers))
        selection = await selector.select()
        if selector.degraded:
            telemetry.record_fallback("index")
        step = CompressTurn(key=key, job=job, answers=selector.answers, selection=selection)
        await runtime.bus.send(step, id=str(job.ticket.attempt))
        if not job.preview and will_search(state):
            projection.later(key.tenant, key.owner, job.seq)

    async def index(task: CatchUp) -> Indexed | ErrorReply:
        try:
            await projection.catch_up(task.key.tenant, task.key.owner, rebuild=task.rebuild)
        except IndexUnavailable as error:
            failure = FourfoldError.of("unavailable", f"{error} Search catches up once it is back.", stored=True)
            if task.patient:
                raise failure from error
            return ErrorReply(error=failure.error)
        return Indexed()

    async def forget(tenant: str, owner: str) -> None:
        forget_words()
        registries.forget()
        with suppress(IndexUnavailable):
            (await engine.retriever()).embedder.forget()
            await projection.catch_up(tenant, owner)

    runtime.on_forget.append(lambda tenant, owner: runtime.spawn(forget(tenant, owner)))
    if not runtime.settings.qdrant_url:
        runtime.spawn(projection.apply_missed_erasures())
    chores = [asyncio.create_task(engine.keep_flushed()), asyncio.create_task(projection.keep_up())]
    try:
        yield [Route(SelectTurn, select), Route(CatchUp, index, slow=True)]
    finally:
        for chore in chores:
            chore.cancel()
        await engine.close()
