"""Once and in order, on any number of replicas, without leases.

A delivery is only a wake-up. The writer reads the session's last commit, takes the oldest input past its cursor, and
appends on the condition that the commit is still the last. A replica that loses the race reads again.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from datetime import UTC, datetime, timedelta
from weakref import WeakValueDictionary

from cachetools import LRUCache
from nats.aio.msg import Msg

from fourfold import telemetry
from fourfold.adapters.jetstream.attempts import MAX_DEATHS, Attempts, ProcessKilled
from fourfold.adapters.jetstream.bus import PARCEL, Bus, Parcel
from fourfold.adapters.jetstream.delivery import bury
from fourfold.adapters.jetstream.failures import is_breakdown, is_outage
from fourfold.adapters.jetstream.flushing import NOBODY
from fourfold.adapters.jetstream.inbox import MAY_BRANCH, Address, Inbox, turn_id_of
from fourfold.adapters.jetstream.quota import Quota
from fourfold.adapters.jetstream.refusals import note_refusal, user_in
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.store import PIECE_BYTES, ConflictError, Entry, GoneError
from fourfold.adapters.jetstream.streams import INBOX
from fourfold.adapters.jetstream.transcript import state_before
from fourfold.adapters.places import heavy_places
from fourfold.core.offload import offload
from fourfold.core.window.replies import reply_for
from fourfold.core.window.state import evolve
from fourfold.core.write.admission import admit, readmit, ticket_for
from fourfold.settings import Settings
from fourfold.workers.writer.progress import Progress, overdue, too_late
from fourfold_schemas import subjects
from fourfold_schemas.branches import Adopt, Forked
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.log import Accepted, Outcome, Ticket
from fourfold_schemas.subjects import TOKEN, Key
from fourfold_schemas.turns import MAX_BODY_BYTES, Turn
from fourfold_schemas.work import Job

logger = logging.getLogger(__name__)

MAX_RACES = 20


class Sequencer:
    def __init__(
        self, bus: Bus, sessions: Sessions, inbox: Inbox, progress: Progress, quota: Quota, settings: Settings
    ) -> None:
        self._bus, self._sessions, self._inbox, self._progress = bus, sessions, inbox, progress
        self._quota, self._settings = quota, settings
        self._attempts, self._heavy = Attempts(bus.store, INBOX), heavy_places()
        self._locks: WeakValueDictionary[Address, asyncio.Lock] = WeakValueDictionary()
        self._passed: LRUCache[Address, int] = LRUCache(4096)
        """The last input that this process dealt with. Previews and refusals commit nothing, so move no cursor."""

    async def exclusively(self, address: Address, step: Callable[[], Awaitable[None]]) -> None:
        """Run `step` again whenever it loses a race. The lock only spares this process races with itself."""
        async with self._locks.setdefault(address, asyncio.Lock()):
            for _ in range(MAX_RACES):
                try:
                    return await step()
                except ConflictError:
                    continue
            raise FourfoldError.of("unavailable", "Other writers kept getting there first.", stored=None)

    async def wake(self, message: Msg) -> None:
        """Handle a delivery from the inbox."""
        address, own = Address(*message.subject.split(".")[2:]), self._inbox.received(message)
        if address.tenant == NOBODY:  # Whoever stored it deletes it, unless they died.
            if message.metadata.num_delivered > 1:
                await self._inbox.done(own.seq)
            return
        if not (TOKEN.fullmatch(address.session) and subjects.is_tenant(address.tenant)):
            logger.warning("A turn's subject has a token that is not allowed.", extra={"sequence": own.seq})
            await bury(self._bus.store, "writer", INBOX, own.seq, "InvalidSubject", subjects.turns("__", "__"))
            await self._inbox.done(own.seq)
            return
        try:
            await self.exclusively(address, lambda: self._woken(address, own, message))
        except FourfoldError as failure:
            # The inbox acknowledged the turn, so it keeps its place there until the other streams have room.
            if failure.error.type == "storage_full" and (turn_id := turn_id_of(own)):
                error = failure.error.model_copy(update={"stored": None})
                await self._bus.refuse(address.tenant, address.session, turn_id, error)
            raise

    async def drain(
        self, address: Address, head: Head | None = None, until: Entry | None = None, is_next: bool = False
    ) -> Head | None:
        """Take inputs in order until one is with the workers, none is left, or `until` has been taken.

        `is_next` says that nothing waits before `until`.
        """
        while True:
            if head and (turn := head.state.open):
                if not overdue(turn.ticket):
                    return head
                await self._progress.advance(head)
            else:
                entry = until if is_next else await self._inbox.next(address, self._reached(address, head))
                if entry is None or (until and entry.seq > until.seq):
                    return head
                # An input that waited behind another has a trace of its own.
                with nullcontext() if until and until.seq == entry.seq else telemetry.span("writer", entry.headers):
                    taken = await self._take(address, head, entry)
                self._passed[address] = entry.seq
                if until and entry.seq == until.seq:
                    return taken
            head, is_next = await self._sessions.find(address.tenant, address.session), False

    def _reached(self, address: Address, head: Head | None) -> int:
        return max(head.state.cursor if head else 0, self._passed.get(address, 0))

    async def _woken(self, address: Address, own: Entry, message: Msg) -> None:
        finding = self._sessions.find(address.tenant, address.session)
        head, oldest = await asyncio.gather(finding, self._inbox.next(address, self._reached(address, None)))
        if own.seq > self._reached(address, head):
            head = await self.drain(address, head, until=own, is_next=bool(oldest and oldest.seq == own.seq))
        elif message.metadata.num_delivered > 1:
            head = await self._revisit(address, head, own)
        # The unacknowledged message is its turn's timer. It comes back by itself, unless the deadline is sooner.
        if head and (turn := head.state.open) and turn.ticket.attempt == own.seq:
            left = (turn.ticket.deadline - datetime.now(UTC)).total_seconds()
            if left < self._settings.ack_wait:
                await message.nak(delay=max(left, 0) + 0.01)

    async def _revisit(self, address: Address, head: Head | None, own: Entry) -> Head | None:
        """A message that was taken came back, so its turn is slow, or whoever took it died."""
        if head and (open := head.state.open) and open.ticket.attempt == own.seq:
            await self._progress.accepted(head, open.ticket)
            return await self.drain(address, await self._sessions.head(head.key))
        try:
            turn = await self._inbox.read(address, own)
        except (FourfoldError, GoneError) as error:
            if isinstance(error, FourfoldError) and error.error.transient:
                raise
            await self._inbox.done(own.seq)
            return head
        if turn.mode == "preview":
            if own.time + timedelta(seconds=turn.timeout or self._settings.turn_timeout) <= datetime.now(UTC):
                await self._refuse(address, own, too_late(stored=False), turn.digest())
        elif head and (outcome := await self._sessions.outcome(head, turn.turn_id or "")):
            await self._progress.notice(head)
            await self._repeat(address, head, own, outcome, turn.digest())
        else:
            await self._inbox.done(own.seq)
        return await self.drain(address, head)

    async def _take(self, address: Address, head: Head | None, entry: Entry) -> Head | None:
        """Store, preview, repeat or refuse one input. One that the writer cannot bear is set aside."""
        digest, user = "", None
        waited = (datetime.now(UTC) - entry.time).total_seconds() > self._settings.ack_wait
        try:
            async with self._room_for(address, entry), self._attempts.trying(entry, again=waited) as tally:
                if tally.deaths >= MAX_DEATHS:
                    raise ProcessKilled
                turn = await self._inbox.read(address, entry)
                size, now, user = _size(entry), datetime.now(UTC), turn.user
                ticket = await offload(size, ticket_for, turn, entry.seq, now, self._settings.turn_timeout)
                digest = ticket.digest
                if turn.mode == "preview":  # It commits nothing, so no refused commit would show that `head` is behind.
                    fresh = await self._sessions.find(address.tenant, address.session)
                    if (fresh and fresh.seq) != (head and head.seq):
                        raise ConflictError
                if head is None or not head.state.turns:
                    head = await self._sessions.head(Key.session(address.tenant, address.session, turn.user))
                    if head.state.turns:
                        await self._sessions.bind(head.key)
                        raise ConflictError
                    if entry.seq <= head.state.cursor:
                        raise FourfoldError.of("conflict", "The session was erased while this turn was waiting.")
                event = await self._decide(address, head, entry, turn, ticket, size)
                if event is None:
                    return head
                if turn.mode == "preview":
                    job = Job(
                        ticket=ticket, seq=head.seq, preview=event, ack=self._inbox.ack_of(entry.seq), weight=head.size
                    )
                    await self._progress.dispatch(head.key, evolve(head.state, event, 0), job)
                    return head
                if not head.state.turns:
                    await self._sessions.bind(head.key)
                elif turn.user and head.key.owner != (owner := subjects.user_owner(turn.user)):
                    await self._bus.call(Adopt(key=head.key, owner=owner, at=now), Forked)
                    raise ConflictError  # The session has moved, so it is read again.
                await self._progress.remember(head)
                head = await self._sessions.commit(head, event)
        except GoneError:
            return head
        except Exception as error:
            if is_breakdown(error):  # A retry would only hold up the session.
                await self._refuse(address, entry, await self._set_aside(entry, error), digest, user)
            elif isinstance(error, FourfoldError) and not is_outage(error):
                await self._refuse(address, entry, error, digest, user)
            else:
                raise
            return head
        await self._progress.accepted(head, ticket)
        return head

    def _room_for(self, address: Address, entry: Entry) -> AbstractAsyncContextManager[None]:
        """Its values are not counted yet, so a parcel is taken to weigh several times its size."""
        parcel = Parcel.named(address.tenant, address.session, entry.headers)
        return self._heavy.hold(address.tenant, 8 * PIECE_BYTES * parcel.count) if parcel else nullcontext()

    async def _set_aside(self, entry: Entry, error: Exception) -> FourfoldError:
        logger.error("A turn is now a dead letter.", exc_info=error, extra={"sequence": entry.seq})
        await bury(self._bus.store, "writer", INBOX, entry.seq, type(error).__name__)
        self._inbox.keep_parcel(entry.seq)
        return FourfoldError.of("internal", f"The writer failed with {type(error).__name__}.")

    async def _decide(
        self, address: Address, head: Head, entry: Entry, turn: Turn, ticket: Ticket, size: int
    ) -> Accepted | None:
        """The event for a turn, or None if it has been answered before and was now answered again."""
        outcome = None if turn.mode == "preview" else await self._sessions.outcome(head, ticket.turn_id)
        if outcome:
            # A copy that was published before the failure is no request to try again.
            failure = await self._sessions.log.get(head.key, outcome.seq) if outcome.retry else None
            if failure and failure.time < entry.time and outcome.digest == ticket.digest:
                return readmit(head.state, turn, ticket)
            await self._repeat(address, head, entry, outcome, ticket.digest)
            return None
        then = await state_before(self._sessions, head, turn.replaces) if turn.replaces else None
        if turn.mode != "preview":
            await self._quota.check(address.tenant)
        return await offload(size, admit, head.state, turn, ticket, entry.time, then)

    async def _repeat(self, address: Address, head: Head, entry: Entry, outcome: Outcome, digest: str) -> None:
        if outcome.digest != digest:
            conflict = FourfoldError.of("conflict", "This id was used for another body. Use a new one.", "turn_id")
            await self._refuse(address, entry, conflict, digest)
            return
        then = await self._sessions.at(head.key, outcome.seq)
        await self._progress.reply(
            address.tenant, address.session, reply_for(then.state, then.event), digest, entry.seq
        )

    async def _refuse(
        self, address: Address, entry: Entry, refusal: FourfoldError, digest: str, user: str | None = None
    ) -> None:
        reply = ErrorReply(turn_id=turn_id_of(entry), error=refusal.error)
        if not (refusal.error.type == "conflict" and MAY_BRANCH in entry.headers):
            user = user or await user_in(entry.data)
            await note_refusal(self._sessions, address.tenant, address.session, user, reply, entry.seq)
        await self._progress.reply(address.tenant, address.session, reply, digest, entry.seq)


def _size(entry: Entry) -> int:
    return MAX_BODY_BYTES if PARCEL in entry.headers else len(entry.data)
