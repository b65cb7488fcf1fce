"""Erasing one message, and all that came of it, from every log that has any of it.

1. The message is withdrawn, so no window or search shows it from then on.
2. The logs are read for what came of it. The ids of that are stored, since the text that finds them is about to go.
3. It goes from the user's memory, then from each other session's log, and last from its own.

One erasure at a time has an owner's logs, and whoever finds another's record finishes that first.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from weakref import WeakValueDictionary

from pydantic import Field

from fourfold.adapters.jetstream.branches import root_key, subject
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.memories import MemoryLog
from fourfold.adapters.jetstream.revision import finish_revision, open_revision, opening_of
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.store import ConflictError, GoneError
from fourfold.adapters.jetstream.streams import INBOX, KEYS, LOG
from fourfold.core.offload import offload
from fourfold.core.select.labels import source_label
from fourfold.core.select.removal import message_of, prefix_of
from fourfold.core.window import withdrawal
from fourfold.core.write.erasure.redaction import Trace
from fourfold.core.write.erasure.wording import Wording, texts_in
from fourfold.core.write.memory.view import values_shown
from fourfold.workers.writer.log_redaction import LogRedaction, Start, entry_of
from fourfold.workers.writer.memory import Memories
from fourfold.workers.writer.queued import QueuedCopies
from fourfold.workers.writer.withdrawals import Withdrawals
from fourfold_schemas import subjects
from fourfold_schemas.admin import EraseMessage, Erasure
from fourfold_schemas.base import Frozen, Time
from fourfold_schemas.documents import CatchUp, Indexed
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Accepted, Commit, Revised, Withdrawn
from fourfold_schemas.memory import Source
from fourfold_schemas.messages import Message
from fourfold_schemas.numbers import Numbers
from fourfold_schemas.subjects import Key

_CLOCK_SKEW = timedelta(minutes=5)
_BY_WORDS = (b'"answers":{"', b'"file:')
"""In a commit that has either, ids alone do not tell what it drew on."""


class _Record(Frozen):
    """An erasure under way. It holds no text."""

    key: Key
    n: int
    attempt: int
    """Of the turn that stored the message, which tells it from one of a later session with this id."""
    since: Time
    copies: tuple[Key, ...]
    withdrawn: bool = False
    changed: dict[str, Numbers] = Field(default={})
    """By the path of each log, the message and the replies that repeat it."""
    values: tuple[str, ...] = ()
    """The ids of the memories that came from it."""


@dataclass
class MessageEraser:
    bus: Bus
    sessions: Sessions
    memory: MemoryLog
    memories: Memories
    withdrawals: Withdrawals
    _locks: WeakValueDictionary[str, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    async def erase(self, task: EraseMessage) -> Erasure:
        store = self.bus.store
        binding = await store.last(KEYS, subjects.binding(task.key.tenant, task.key.name))
        key = task.key.model_copy(update={"owner": binding.data.decode()}) if binding else task.key
        place = subject("erasing", root_key(key).owners_memory, "now")
        async with self._locks.setdefault(place, asyncio.Lock()):
            while True:
                with suppress(ConflictError, GoneError):  # Another replica is at the same work.
                    if entry := await store.last(KEYS, place):
                        record = _Record.model_validate_json(entry.data)
                        count = await _Run(self, record, place, entry.seq).finish()
                        if (record.key, record.n) == (key, task.n):
                            return Erasure(sessions=count)
                    elif new := await self._record(key, task):
                        await store.append(place, new.model_dump_json().encode(), expect=0)
                    else:
                        return Erasure()

    async def _record(self, key: Key, task: EraseMessage) -> _Record | None:
        """None if the message has been erased already."""
        if not (await self.sessions.head(key)).state.turns:
            raise FourfoldError.of("not_found", "There is no such session.", "session")
        found = await self.stored(key, task.n)
        if found is None or found[1].ticket.attempt > task.cut[INBOX]:
            raise FourfoldError.of("not_found", "This session has no such message.", "ref")
        commit, event, message = found
        if withdrawal.blanked(message, withdrawal.ERASED).published == message.published and commit.redacted:
            return None
        copies = tuple(await self.withdrawals.copies(key, message))
        return _Record(key=key, n=task.n, attempt=event.ticket.attempt, since=commit.at - _CLOCK_SKEW, copies=copies)

    async def stored(self, key: Key, n: int) -> tuple[Commit, Accepted, Message] | None:
        if (entry := await entry_of(self.sessions, key, n)) and isinstance(
            event := (commit := await self.sessions.parse(entry)).event, Accepted
        ):
            return next(((commit, event, message) for message in event.messages if message.n == n), None)
        return None


class _Run:
    def __init__(self, eraser: MessageEraser, record: _Record, place: str, seq: int) -> None:
        self._eraser, self._record, self._place, self._seq = eraser, record, place, seq
        self._bus, self._sessions, self._log = eraser.bus, eraser.sessions, eraser.sessions.log
        self._holders, self._wording = (*record.copies, record.key), Wording()
        self._touched: set[Key] = set()
        self._starts: dict[Key, Start] = {}

    async def finish(self) -> int:
        """Gives the number of sessions that it changed."""
        record = self._record
        found = await self._eraser.stored(record.key, record.n)
        if found and found[1].ticket.attempt == record.attempt:
            said = [text for text in texts_in(found[2].published) if text != withdrawal.ERASED]
            self._wording = await offload(sum(map(len, said)), Wording.of, said)
        else:  # Its session was erased meanwhile. A log that is held must still be let go.
            self._holders = ()
        if not record.withdrawn:
            await self._withdraw()
        for key in (*await self._others(), *self._holders):
            await self._revise(key)
        await self._catch_up()
        for key in await self._others():  # One may have recalled a reply that repeated the message.
            await self._revise(key)
        await self._catch_up()
        await self._bus.store.delete(KEYS, self._seq)
        return len(self._touched)

    async def _withdraw(self) -> None:
        record, eraser = self._record, self._eraser
        numbers = Numbers.of([record.n])

        async def decide(_: Head) -> Withdrawn:
            return Withdrawn(numbers=numbers, cause="erased")

        for key in self._holders:
            await eraser.withdrawals.withdraw(key, decide, urgent=True)
        await self._keep(changed=record.changed | {key.path: numbers for key in self._holders})
        if record.key.owner.startswith("u") and self._holders:
            await self._catch_up()
            await self._erase_memories(numbers)
        await self._keep(withdrawn=True)

    async def _erase_memories(self, numbers: Numbers) -> None:
        eraser, key = self._eraser, self._record.key.owners_memory
        memory = await eraser.memory.head(key)
        sources = set[Source]()
        for holder in self._holders:
            sources |= await eraser.memories.sources_of(await self._sessions.head(holder), numbers, memory)
        values = (value for record in memory.stored.records.values() for value in record.values)
        await self._keep(values=(*self._record.values, *(one.id for one in values if sources.issuperset(one.sources))))
        repeated: dict[str | None, set[str]] = {}
        for session in (*self._holders, *await self._others()):
            if (redactor := (await self._survey(session)).redactor).exposed:
                repeated[subjects.untoken(session.name)] = redactor.repeated
        names = {subjects.untoken(holder.name) for holder in self._holders}

        def stated(source: Source) -> bool:
            return source in sources or (source.session in names and source.message == self._record.n)

        def wrote(author: str | None, line: str) -> bool:
            wording = self._wording
            return author in repeated and bool(wording.values_in(line) & repeated[author] or wording.is_quoted(line))

        await eraser.memory.rebuild(key, lambda stored: stored.less(stated, wrote))

    async def _keep(self, **changes: object) -> None:
        if (record := self._record.model_copy(update=changes)) != self._record:
            self._seq = await self._bus.store.append(self._place, record.model_dump_json().encode(), expect=self._seq)
            self._record = record

    async def _catch_up(self) -> None:
        for key in {key.owner: key for key in (self._record.key, *self._holders)}.values():
            await self._bus.connection.publish(subjects.forget(key.tenant, key.owner))
            await self._bus.call(CatchUp(key=key), Indexed)

    async def _others(self) -> list[Key]:
        """The user's other logs that may have drawn on the message. Their bytes are searched, and not parsed."""
        record, found = self._record, []
        marks = [mark.encode() for mark in (*record.values, *map(_prefix, record.changed))]
        logs = await self._bus.store.subjects(LOG, subjects.log(f"{record.key.tenant}.{record.key.owner}.session.*"))
        for key in dict.fromkeys([*map(Key.parse, logs), *record.copies]):
            last = await self._log.last(key)
            if key in self._holders or not last or last.time < record.since or last.headers[TYPE] == ERASED:
                continue
            if await opening_of(self._sessions, key):
                found.append(key)
                continue
            await self._eraser.withdrawals.turn_over(key)
            async for entry in self._log.read(key.path):
                data = (await self._log.whole(entry)).data if entry.time >= record.since else b""
                if any(mark in data for mark in (*marks, *_BY_WORDS)):
                    found.append(key)
                    break
        return found

    def _reader(self, key: Key) -> LogRedaction:
        changed = {_prefix(path): numbers for path, numbers in self._record.changed.items()}
        values = set(self._record.values)

        def shows(hit: str) -> bool:
            prefix, n = message_of(hit)
            return changed[prefix].has(n) if prefix in changed else not values.isdisjoint(values_shown(hit))

        n = self._record.n if key in self._holders else None
        return LogRedaction(self._sessions, key, Trace(self._wording, shows), n, self._starts)

    async def _survey(self, key: Key) -> LogRedaction:
        """A reader that has been through the log. If it found anything, the log then had no turn open."""
        reader = self._reader(key)
        await reader.survey()
        while reader.first and (await self._eraser.withdrawals.between_turns(key, urgent=True)).seq > reader.last:
            await reader.survey()
        if changed := reader.redactor.changed:
            known = self._record.changed.get(key.path, Numbers())
            await self._keep(changed=self._record.changed | {key.path: known | Numbers.of(changed)})
        return reader

    async def _revise(self, key: Key) -> None:
        while (opening := await opening_of(self._sessions, key)) is None:
            if (reader := await self._survey(key)).first is None:
                return
            with suppress(ConflictError):
                event = Revised(changed=Numbers.of(reader.redactor.changed), began=await reader.began())
                await open_revision(self._sessions, key, reader.first, reader.last, event)
        await QueuedCopies(self._bus).drop_dead_work(key)
        await finish_revision(self._sessions, key, opening, self._reader(key).stand_ins(opening.seq))
        self._touched.add(key)
        await self._eraser.withdrawals.resume(key)


def _prefix(path: str) -> str:
    return prefix_of(source_label(Key.parse(path)))
