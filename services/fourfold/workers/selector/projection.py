"""Keeps the index in step with the log.

Each owner has a mark in the index itself, written after the points that it covers. Whatever happens to the index,
it says truly how far it has come, and the rest is read again. One owner's backlog never holds up another's.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext
from datetime import datetime
from itertools import islice
from typing import Any
from weakref import WeakValueDictionary

from cachetools import LRUCache

from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.attempts import MAX_SLOW_DEATHS, Attempts, ProcessKilled
from fourfold.adapters.jetstream.collections import document_in
from fourfold.adapters.jetstream.failures import going_on
from fourfold.adapters.jetstream.log import ERASED, TYPE, body_bytes
from fourfold.adapters.jetstream.memories import REBUILT
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import INLINE_BYTES, Entry, GoneError
from fourfold.adapters.jetstream.streams import KEYS, LOG
from fourfold.adapters.places import HEAVY_BYTES, heavy_places
from fourfold.core.offload import working_for
from fourfold.core.ports import IndexUnavailable, Point, Where
from fourfold.core.select import indexing, labels, memory_points
from fourfold.core.select.indexing import IndexUpdate
from fourfold.core.select.payloads import MarkPayload, payloads_of
from fourfold.core.select.pieces import Piece, embedded
from fourfold.core.select.removal import remove_messages
from fourfold.core.select.retrieval import Retriever
from fourfold.core.select.selection import END
from fourfold.workers.selector.engine import Engine
from fourfold_schemas import subjects
from fourfold_schemas.admin import RESTORED
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Accepted, Revised, Withdrawn
from fourfold_schemas.subjects import Key

logger = logging.getLogger(__name__)

QUIET_SECONDS = 0.5
"""Background indexing waits this long, so that it never competes with the turn that caused it."""

_REPLY_SECONDS = 0.03
"""Time enough for the rest of most turns."""
_MARK_EVERY = 64
_BUSY_REST = 9
_REMOVALS = ("withdrawn", "revised")


class Projection:
    def __init__(self, sessions: Sessions, engine: Engine, spawn: Spawn) -> None:
        self._sessions, self._log, self._engine, self._spawn = sessions, sessions.log, engine, spawn
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._checked: LRUCache[str, bool] = LRUCache(20_000)
        self._due: dict[tuple[str, str], int] = {}
        self._wanted = asyncio.Event()
        self._attempts, self._heavy = Attempts(self._log.store, LOG), heavy_places()

    async def catch_up(self, tenant: str, owner: str, through: int = END, rebuild: bool = False) -> None:
        """Index the owner's entries up to sequence `through`."""
        label, pattern = labels.owner_label(tenant, owner), f"{tenant}.{owner}.>"
        working_for.set(tenant)
        retriever = await self._engine.retriever()
        async with self._locks.setdefault(label, asyncio.Lock()):
            marks = await self._engine.ask(lambda: payloads_of(retriever.index, MarkPayload, [int(label, 16)]))
            mark = marks.get(int(label, 16))
            if mark and (rebuild or not (label in self._checked or await self._belongs(pattern, mark))):
                await self._engine.ask(retriever.index.delete, Where("owner", (label,)))
                mark = None
            self._checked[label] = True
            unmarked, last, erased = 0, None, False
            async for last in self._entries(pattern, mark["seq"] if mark else 0, through):
                await self._take(retriever, label, last)
                erased |= last.headers[TYPE] in (ERASED, REBUILT, *_REMOVALS)
                if (unmarked := unmarked + 1) % _MARK_EVERY == 0:
                    await self._mark(retriever, label, last)
            if last:
                await self._mark(retriever, label, last)
            if erased:
                await self._engine.ask(retriever.index.scrub, label)

    async def caught_up(self, tenant: str, owner: str, through: int, seconds: float) -> bool:
        """Whether `catch_up` finished in time. If not, it carries on in the background."""
        done: asyncio.Future[None] = asyncio.get_running_loop().create_future()

        async def work() -> None:
            try:
                await self.catch_up(tenant, owner, through)
            except Exception as error:
                if done.cancelled():
                    raise
                done.set_exception(error)
            else:
                if not done.cancelled():
                    done.set_result(None)

        self._spawn(work())
        try:
            async with asyncio.timeout(seconds):
                await done
        except TimeoutError:
            return False
        return True

    def later(self, tenant: str, owner: str, through: int) -> None:
        """Catch up in the background. This only spares the next search a wait, so it may be late or lost."""
        self._due[tenant, owner] = max(through, self._due.get((tenant, owner), 0))
        self._wanted.set()

    def soon(self, tenant: str, owner: str, through: int) -> None:
        """Like `later`, for a session whose next turn will search again: the model's time to reply is used for it."""

        async def work() -> None:
            await asyncio.sleep(_REPLY_SECONDS)
            await self._ahead(tenant, owner, through)

        self._spawn(work())

    async def keep_up(self) -> None:
        """Work off `later`, one owner at a time. While turns keep coming, it takes only a small share of the time."""
        while await self._wanted.wait():
            await asyncio.sleep(QUIET_SECONDS)
            while self._due:
                self._wanted.clear()
                started, due = time.monotonic(), next(iter(self._due))
                await self._ahead(*due, self._due.pop(due))
                if self._wanted.is_set():
                    await asyncio.sleep(min(_BUSY_REST * (time.monotonic() - started), 5))

    async def _ahead(self, tenant: str, owner: str, through: int) -> None:
        try:
            await self.catch_up(tenant, owner, through)
        except (IndexUnavailable, FourfoldError) as error:
            logger.debug("Indexing waits for the next search: %s", error)
        except Exception:
            logger.exception("Background indexing failed.", extra={"owner": owner})

    async def apply_missed_erasures(self) -> None:
        """For a replica with an index of its own, which may have been down when another did the erasing."""
        for kind in ("session", "memory"):
            counts = await self._log.store.subjects(LOG, subjects.log(f"*.*.{kind}.*"))
            for log in (Key.parse(subject) for subject, count in counts.items() if count == 1):
                if (entry := await self._log.last(log)) and entry.headers[TYPE] == ERASED:
                    await self.catch_up(log.tenant, log.owner, entry.seq)

    async def _belongs(self, pattern: str, mark: MarkPayload) -> bool:
        """Whether the mark was made from this log, and not from one that was wiped or restored over since."""
        if entry := await self._log.store.get(LOG, mark["seq"]):
            return bool(entry.time.isoformat() == mark["time"])
        restored = await self._log.store.last(KEYS, RESTORED)
        if restored and restored.time > datetime.fromisoformat(mark["time"]):
            return False
        return await self._log.next(pattern, mark["seq"]) is not None  # A later entry took its place.

    async def _entries(self, pattern: str, after: int, through: int) -> AsyncIterator[Entry]:
        while after < through and (entry := await self._log.next(pattern, after)) and entry.seq <= through:
            yield entry
            after = entry.seq

    async def _take(self, retriever: Retriever, label: str, entry: Entry) -> None:
        """Index one entry, or go on without it: one bad message must not cost its owner every later one."""
        log, size = Key.parse(entry.subject), body_bytes(entry)
        with going_on("entry", "An entry of the log is left out of the index.", sequence=entry.seq):
            async with (
                self._heavy.hold(log.tenant, size) if size > HEAVY_BYTES else nullcontext(),
                self._attempts.trying(entry, again=size > INLINE_BYTES, brief=False) as tally,
            ):
                if tally.deaths > MAX_SLOW_DEATHS:
                    raise ProcessKilled
                for update in await self._updates(retriever, entry):
                    await self._apply(retriever, label, update)
                return
        if log.kind == "document" or entry.headers[TYPE] in _REMOVALS:  # What it was to remove must not stay.
            await self._engine.ask(retriever.index.delete, Where("source", (labels.source_label(log),)))

    async def _updates(self, retriever: Retriever, entry: Entry) -> list[IndexUpdate]:
        log, type = Key.parse(entry.subject), entry.headers[TYPE]
        if log.kind == "document" and (document := await document_in(self._log, entry)):
            return [indexing.of_document(log, entry.seq, document)]
        if type == ERASED:
            return [IndexUpdate(labels.source_label(log), replaces=True)]
        try:
            if log.kind == "memory":
                data = (await self._log.whole(entry)).data
                return await self._engine.ask(memory_points.updates_of, log, type == REBUILT, data, retriever.index)
            known = self._sessions.cached(log)  # A large import is not parsed a second time.
            event = known.event if known and known.seq == entry.seq else None
            if event is None and type in ("accepted", *_REMOVALS):
                event = (await self._sessions.parse(entry)).event
        except GoneError:  # Its tombstone, or its stand-in, follows.
            return []
        match event:
            case Accepted(withdrawn=gone) | Withdrawn(numbers=gone) | Revised(changed=gone) if gone:
                await self._engine.ask(remove_messages, retriever.index, labels.source_label(log), gone.each())
        if not isinstance(event, Accepted):
            return []
        return [indexing.of_messages(log, event.scope, event.news, retriever.index)]

    async def _apply(self, retriever: Retriever, label: str, update: IndexUpdate) -> None:
        """A turn's few pieces take one step. The rest of a long text queues for the threads that do bulk work."""
        pieces: Iterator[Piece[Any]] = iter(update.pieces)
        batch = retriever.embedder.batch  # After each, other owners get a turn.

        def store(some: list[Piece[Any]]) -> None:
            names = label, update.shelf, update.source
            retriever.index.upsert(embedded(some, *names, update.usual_terms, retriever.embedder))

        def begin() -> bool:
            if update.replaces:
                retriever.index.delete(Where("source", (update.source,)))
            if some := list(islice(pieces, batch)):
                store(some)
            return len(some) == batch

        engine = self._engine
        if not await (engine.bulk if update.replaces and update.shelf else engine.ask)(begin):
            return
        while wave := await engine.bulk(lambda: list(islice(pieces, batch * engine.bulk_threads))):
            await asyncio.gather(*(engine.bulk(store, wave[at : at + batch]) for at in range(0, len(wave), batch)))

    async def _mark(self, retriever: Retriever, label: str, entry: Entry) -> None:
        mark = Point(int(label, 16), label, payload=MarkPayload(seq=entry.seq, time=entry.time.isoformat()))
        await self._engine.ask(retriever.index.upsert, [mark])
