"""Each role, put together from its pieces. A role imports them as it starts, so a process loads only what it runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from fourfold.adapters.jetstream.delivery import Consumer
from fourfold.adapters.jetstream.dispatch import Dispatcher, Route
from fourfold.adapters.jetstream.streams import HOPS, INBOX, WORK
from fourfold.adapters.jetstream.transcript import LogReader
from fourfold.wiring.process import Runtime
from fourfold.workers.fallbacks import Fallbacks
from fourfold_schemas import work
from fourfold_schemas.admin import Erase, EraseMessage, Expire
from fourfold_schemas.branches import Adopt, FollowBranch, ForkSession
from fourfold_schemas.documents import CatchUp, StoreDocuments
from fourfold_schemas.forgetting import FindForgotten, FindMessages, Forget
from fourfold_schemas.memory import CommitFacts, ExtractFacts, Remember, Retract, RunMemoryTool
from fourfold_schemas.subjects import Worker

Routes = list[Route[Any]]


@asynccontextmanager
async def working(runtime: Runtime, role: Worker) -> AsyncIterator[None]:
    """Run one role on its queues."""
    async with _ROLES[role](runtime) as routes, AsyncExitStack() as stack:
        dispatcher = Dispatcher(runtime.bus, role, routes, runtime.settings)
        for stream in (WORK, HOPS):
            consumer = Consumer(runtime.broker, runtime.settings, stream, role, dispatcher)
            runtime.consumers.append(await stack.enter_async_context(consumer))
        yield


@asynccontextmanager
async def _writer(runtime: Runtime) -> AsyncIterator[Routes]:
    from fourfold.adapters.jetstream.flushing import Flusher
    from fourfold.adapters.jetstream.inbox import Inbox
    from fourfold.adapters.jetstream.quota import Quota
    from fourfold.workers.writer.adoption import Adoption
    from fourfold.workers.writer.documents import store_documents
    from fourfold.workers.writer.erasure import erase
    from fourfold.workers.writer.forgetting import Forgetting
    from fourfold.workers.writer.forks import fork
    from fourfold.workers.writer.memory import Memories
    from fourfold.workers.writer.message_erasure import MessageEraser
    from fourfold.workers.writer.progress import Progress
    from fourfold.workers.writer.proposals import Proposals
    from fourfold.workers.writer.retention import Retention
    from fourfold.workers.writer.sequencer import Sequencer
    from fourfold.workers.writer.withdrawals import Withdrawals

    settings, bus, sessions = runtime.settings, runtime.bus, runtime.sessions
    inbox, retention = Inbox(bus), Retention(bus, sessions)
    memories = Memories(bus, sessions, runtime.memories, extracts=runtime.model is not None)
    progress = Progress(bus, sessions, LogReader(sessions), inbox, memories, settings.turn_timeout)
    quota = Quota(runtime.store, settings.storage_quota, runtime.background.spawn)
    sequencer = Sequencer(bus, sessions, inbox, progress, quota, settings)
    proposals = Proposals(sessions, sequencer, progress)
    flusher = Flusher(runtime.store, embedded=not settings.nats_url)
    shelve = flusher.after(partial(store_documents, runtime.log), lambda task: task.delete)
    withdrawals = Withdrawals(sessions, sequencer, progress)
    eraser = MessageEraser(bus, sessions, runtime.memories, memories, withdrawals)
    runtime.on_forget.append(memories.forget)
    if settings.retention_days:
        runtime.background.spawn(retention.watch(settings.retention_days))
    async with Consumer(runtime.broker, settings, INBOX, "writer", sequencer.wake) as consumer:
        runtime.consumers.append(consumer)
        yield [
            Route(work.CommitTurn, proposals.window, fallback=_plain(runtime).write(proposals.window)),
            Route(work.FailTurn, proposals.failure),
            Route(work.CommitFinding, proposals.finding),
            Route(work.CommitNote, proposals.note),
            Route(Remember, quota.guarding(memories.remember)),
            Route(Retract, memories.retract),
            Route(RunMemoryTool, quota.guarding(memories.run_tool, _writes_text)),
            Route(CommitFacts, memories.learn),
            Route(StoreDocuments, quota.guarding(shelve, lambda task: task.documents), slow=True),
            Route(Erase, flusher.after(partial(erase, bus, sessions, runtime.memories)), slow=True),
            Route(EraseMessage, flusher.after(eraser.erase), slow=True),
            Route(Forget, Forgetting(bus, sessions, runtime.memories, withdrawals).forget, slow=True),
            Route(Expire, retention.expire, slow=True),
            Route(FollowBranch, memories.follow),
            Route(Adopt, Adoption(bus, sessions, memories).adopt, slow=True),
            Route(ForkSession, partial(fork, sessions), slow=True),
        ]


def _plain(runtime: Runtime) -> Fallbacks:
    return Fallbacks(runtime.bus, runtime.sessions)


def _writes_text(task: RunMemoryTool) -> bool:
    return task.call.input.get("command") not in ("view", "delete", "rename")


@asynccontextmanager
async def _selector(runtime: Runtime) -> AsyncIterator[Routes]:
    from fourfold.wiring.search import load_retriever
    from fourfold.workers.selector.engine import Engine
    from fourfold.workers.selector.memories import MemoryViews
    from fourfold.workers.selector.messages import find_messages
    from fourfold.workers.selector.projection import Projection
    from fourfold.workers.selector.registries import Registries
    from fourfold.workers.selector.worker import Selector

    settings, sessions, spawn = runtime.settings, runtime.sessions, runtime.background.spawn
    engine = Engine(lambda: load_retriever(settings, runtime.embedder()))
    projection, views = Projection(sessions, engine, spawn), MemoryViews(runtime.memories)
    registries = Registries(engine, runtime.embedder)
    selector = Selector(runtime.bus, sessions, LogReader(sessions), engine, projection, registries, views)
    runtime.on_forget += [views.forget, lambda tenant, owner: spawn(selector.forget(tenant, owner))]
    runtime.checks["index"] = engine.fault
    if not settings.qdrant_url:
        spawn(projection.apply_missed_erasures())
    chores = [asyncio.create_task(engine.keep_watch()), asyncio.create_task(projection.keep_up())]
    try:
        yield [
            Route(work.SelectTurn, selector.turn, fallback=_plain(runtime).select()),
            Route(CatchUp, selector.index, slow=True),
            Route(FindMessages, partial(find_messages, runtime.log, engine, projection), slow=True),
        ]
    finally:
        for chore in chores:
            chore.cancel()
        await engine.close()


@asynccontextmanager
async def _compressor(runtime: Runtime) -> AsyncIterator[Routes]:
    from fourfold.workers.compressor import Compressor

    window, spawn = runtime.settings.model_window, runtime.background.spawn
    compressor = Compressor(runtime.bus, runtime.sessions, runtime.model, window, spawn)
    runtime.on_forget.append(compressor.ahead.forget)
    yield [Route(work.CompressTurn, compressor.turn, fallback=_plain(runtime).compress())]


@asynccontextmanager
async def _isolator(runtime: Runtime) -> AsyncIterator[Routes]:
    from fourfold.core.isolate.agent.subagent import Limits
    from fourfold.workers.extractor import Extractor
    from fourfold.workers.forgetter import Forgetter
    from fourfold.workers.isolator.investigator import Investigator
    from fourfold.workers.isolator.library import Library
    from fourfold.workers.isolator.worker import Isolator

    settings, bus, sessions, model = runtime.settings, runtime.bus, runtime.sessions, runtime.model
    library = Library(runtime.embedder)
    limits = Limits(settings.subtask_steps, settings.subtask_tokens, settings.model_window)
    investigator = Investigator(library, model, limits)
    isolator = Isolator(bus, sessions, LogReader(sessions), runtime.files.read_pdf, investigator)
    runtime.on_forget += [lambda tenant, _: library.forget(tenant), lambda tenant, _: investigator.forget(tenant)]
    runtime.background.spawn(model.connect() if model else asyncio.to_thread(runtime.embedder))
    try:
        yield [
            Route(work.IsolateTurn, isolator.turn, fallback=_plain(runtime).isolate()),
            Route(work.RunSubtask, isolator.subtask, slow=True),
            Route(FindForgotten, Forgetter(bus, sessions, model).find, slow=True),
            Route(ExtractFacts, Extractor(bus, sessions, runtime.memories, model).extract, slow=True),
        ]
    finally:
        library.close()


_ROLES = {"writer": _writer, "selector": _selector, "compressor": _compressor, "isolator": _isolator}
