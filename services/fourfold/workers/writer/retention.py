"""Retention by age. Every writer looks for idle sessions; the commit's condition lets only one end each."""

import asyncio
import logging
import random
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.refusals import expire_refusals
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import ConflictError
from fourfold.adapters.jetstream.streams import INBOX, LOG
from fourfold.adapters.jetstream.tombstones import cutoff_now, remove_before
from fourfold.workers.writer.queued import QueuedCopies
from fourfold_schemas import subjects
from fourfold_schemas.admin import Expire
from fourfold_schemas.documents import CatchUp
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Erased
from fourfold_schemas.subjects import Key

logger = logging.getLogger(__name__)

LONGEST_PAUSE = timedelta(hours=1)


class Retention:
    def __init__(self, bus: Bus, sessions: Sessions) -> None:
        self._bus, self._sessions, self._log, self._store = bus, sessions, sessions.log, bus.store

    async def watch(self, days: float) -> None:
        age = timedelta(days=min(days, 100_000))
        while True:
            try:
                await self.sweep(datetime.now(UTC) - age)
            except FourfoldError as error:
                logger.warning("Retention waits for its next pass: %s", error)
            await asyncio.sleep(min(age / 10, LONGEST_PAUSE).total_seconds() * random.uniform(0.5, 1))

    async def sweep(self, idle_since: datetime) -> None:
        """Queue the expiry of each idle session. In the queue, it outlives a crash halfway."""
        await expire_refusals(self._store, idle_since)
        cut = await cutoff_now(self._store)
        for subject in await self._store.subjects(LOG, subjects.log("*.*.session.*")):
            last = await self._store.last(LOG, subject)
            if last and last.time < idle_since and last.headers[TYPE] != ERASED:
                await self._bus.send(Expire(key=Key.parse(subject), seq=last.seq, cut=cut), id=str(last.seq))

    async def expire(self, task: Expire) -> None:
        key, sessions = task.key, self._sessions
        head = await sessions.head(key)
        waiting = await self._store.next(INBOX, subjects.turns(key.tenant, key.name), head.state.cursor)
        if head.seq == task.seq and not waiting:
            with suppress(ConflictError):
                await sessions.commit(head, Erased(cursor=head.state.cursor))
        following = await self._log.next(key.path, task.seq)
        if following and following.headers[TYPE] == ERASED:
            # One purge, as the session may begin again at once, and must not find its old messages.
            await remove_before(self._store, key, following.seq, thorough=False)
            await QueuedCopies(self._bus).sweep(key.path, [key], task.cut)
            await self._bus.connection.publish(subjects.forget(key.tenant, key.owner))
            await self._bus.send(CatchUp(key=key))
