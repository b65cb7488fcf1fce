"""Erasing a user or a session.

A round ends every life that began before a cut: it commits a tombstone, which any commit in flight then loses to, and
removes what lies before it. There are two rounds, since a session that begins during the first can still recall what
that is about to remove. Both cuts are stored, so a repeat finishes the job and leaves later data alone.
"""

from collections.abc import Iterable

import orjson

from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.memories import MemoryLog
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.store import ConflictError, Entry, GoneError
from fourfold.adapters.jetstream.streams import INBOX, KEYS, LOG, WORK
from fourfold.adapters.jetstream.tombstones import cutoff_now, last_seq, latest_life, remove_before, stored
from fourfold.workers.writer.queued import QueuedCopies
from fourfold_schemas import subjects
from fourfold_schemas.admin import Cutoff, Erase, Erasure
from fourfold_schemas.branches import ForkSession
from fourfold_schemas.documents import CatchUp, Indexed
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Accepted, Erased, Revised
from fourfold_schemas.subjects import Key


async def erase(bus: Bus, sessions: Sessions, memory: MemoryLog, task: Erase) -> Erasure:
    try:
        return Erasure(sessions=await _Eraser(bus, sessions, memory, task.key, task.cut).run())
    except GoneError:  # Left to the dispatcher, it would drop the task halfway.
        raise FourfoldError.of("unavailable", "Another erasure overlapped this one. Try again.") from None


class _Eraser:
    def __init__(self, bus: Bus, sessions: Sessions, memory: MemoryLog, key: Key, asked: Cutoff) -> None:
        self._bus, self._sessions, self._memory = bus, sessions, memory
        self._log, self._store = sessions.log, bus.store
        self._queued, self._key, self._asked = QueuedCopies(bus), key, asked
        self._record = f"fourfold.keys.erasure.{key.path}"
        self._is_user = key.kind == "memory"

    def _pattern(self, kind: str) -> str:
        key = self._key
        return f"{key.tenant}.{key.owner}.{kind}.*" if self._is_user else f"{key.tenant}.*.session.{key.name}"

    async def run(self) -> int:
        """Gives the number of sessions erased."""
        if (cut := await self._second_cut()) is None:
            tombstones = await self._round(self._asked)
            await (self._erase_memory() if self._is_user else self._forget_sources(tombstones))
            if (cut := await self._second_cut()) is None:
                cut = await cutoff_now(self._store)
                await self._store.append(self._record, orjson.dumps({"version": 1, "asked": self._asked, "cut": cut}))
        tombstones = await self._round(cut)
        await self._forget_sources(key for key, seq in tombstones.items() if seq > cut[LOG])
        erased = [key for key, seq in tombstones.items() if seq > self._asked[LOG]]
        branches = 0 if self._is_user else await self._erase_branches(cut)
        await self._queued.sweep(self._pattern("*"), {self._key, *erased}, cut)
        if self._is_user:
            await self._queued.drop_dead_turns(self._key, cut)
        for key in {key.owner: key for key in (*tombstones, self._key)}.values():
            await self._bus.connection.publish(subjects.forget(key.tenant, key.owner))
            await self._bus.call(CatchUp(key=key), Indexed)
        return len({key.name for key in erased}) + branches

    async def _second_cut(self) -> Cutoff | None:
        """None until the first round of this erasure, or of one that was asked for later, is over."""
        entry = await self._store.last(KEYS, self._record)
        record = orjson.loads(entry.data) if entry else None
        covered = record and all(record["asked"][stream] >= self._asked[stream] for stream in (LOG, INBOX))
        return record["cut"] if record and covered else None

    async def _round(self, cut: Cutoff) -> dict[Key, int]:
        """The sequence of each log's latest tombstone."""
        # A turn leaves the inbox only after its commit, so in this order it is seen in one place or the other.
        await self._bar_queued(cut)
        forks = subjects.work(ForkSession.worker, ForkSession.topic, self._pattern("session"))
        async for fork in stored(self._store, WORK, forks, cut[WORK]):
            await self._end(Key.parse(fork.subject), None)
        logs = map(Key.parse, await self._store.subjects(LOG, subjects.log(self._pattern("session"))))
        tombstones = {key: tombstone for key in logs if (tombstone := await self._end(key, cut))}
        for key, tombstone in tombstones.items():
            event = (await self._sessions.parse(tombstone)).event
            if tombstone.seq > cut[LOG] and isinstance(event, Erased):
                await self._queued.drop_turns(key, event.cursor)
        for key, tombstone in tombstones.items():
            await remove_before(self._store, key, tombstone.seq)
        return {key: tombstone.seq for key, tombstone in tombstones.items()}

    async def _bar_queued(self, cut: Cutoff) -> None:
        """Give a tombstone to each log that a queued turn would start. A writer may already have that turn in hand."""
        tenant = self._key.tenant
        for subject in await self._store.subjects(
            INBOX, subjects.turns(tenant, "*" if self._is_user else self._key.name)
        ):
            name = subject.rpartition(".")[2]
            if not subjects.TOKEN.fullmatch(name):
                continue
            turns = stored(self._store, INBOX, subject, cut[INBOX])
            if self._is_user and await self._has_turns(name):
                continue
            logs = {await self._queued.log_of(turn) async for turn in turns}
            if logs := {key for key in logs if not self._is_user or key.owner == self._key.owner}:
                # Only a session's first turn need name its user. Without it, the rest would start this log.
                for key in dict.fromkeys([Key.session(tenant, name, None), *logs]):
                    await self._end(key, None)

    async def _has_turns(self, session: str) -> bool:
        try:
            head = await self._sessions.find(self._key.tenant, session)
        except GoneError:
            return False
        return bool(head and head.state.turns)

    async def _end(self, key: Key, cut: Cutoff | None) -> Entry | None:
        """End a life that began before `cut`, or with no cut bar a log that has none. Gives the latest tombstone."""
        tombstone, first, last = await latest_life(self._log, key)
        if not (first and await self._began_before(first, cut) if cut else first is None):
            return tombstone
        while True:
            try:
                event = Erased(cursor=await last_seq(self._store, INBOX))
                seq = (await self._sessions.commit(Head(key, last), event)).seq
                return await self._log.get(key, seq) or await self._end(key, cut)
            except ConflictError:
                # A busy session must not outrun this, so only its new entries are read again.
                async for entry in self._log.read(key.path, last):
                    if not cut or entry.headers[TYPE] == ERASED:
                        return await self._end(key, cut)
                    last = entry.seq

    async def _began_before(self, first: Entry, cut: Cutoff) -> bool:
        if first.seq <= cut[LOG]:
            return True
        event = (await self._sessions.parse(first)).event
        if isinstance(event, Revised):
            return event.began <= cut[INBOX]
        return isinstance(event, Accepted) and event.ticket.attempt <= cut[INBOX]

    async def _erase_memory(self) -> None:
        """It follows the sessions, so that a late write either finds its session gone or loses to the tombstone."""
        while True:
            last = await self._log.last(self._key)
            if await self._second_cut():  # Another replica got here first, and may have answered long ago.
                return None
            try:
                body = Erased().model_dump_json().encode()
                seq = await self._log.append(self._key, ERASED, body, last.seq if last else 0)
            except ConflictError:
                continue
            return await remove_before(self._store, self._key, seq)

    async def _erase_branches(self, cut: Cutoff) -> int:
        """The drop-in endpoint answers an edited history in a copy of the session, and files a key that names it."""
        count = 0
        async for entry in stored(self._store, KEYS, f"fourfold.keys.branch.{self._pattern('session')}.*", cut[KEYS]):
            branch = Key.session(self._key.tenant, entry.subject.rpartition(".")[2], None)
            count += await _Eraser(self._bus, self._sessions, self._memory, branch, self._asked).run()
        return count

    async def _forget_sources(self, sessions: Iterable[Key]) -> None:
        for key in sessions:
            await self._memory.erase_session(key)
