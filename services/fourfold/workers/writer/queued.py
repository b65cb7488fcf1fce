"""What an erasure must find outside the log: turns in the inbox, queued work, dead letters, parcels and keys."""

from collections.abc import Iterable
from contextlib import suppress

from fourfold.adapters.jetstream.branches import drop_shared_bookmarks, shares_bookmarks
from fourfold.adapters.jetstream.bus import MESSAGE_ID, REPLY_TO, Bus, Parcel
from fourfold.adapters.jetstream.inbox import turn_id_of
from fourfold.adapters.jetstream.refusals import drop_refusals, user_in
from fourfold.adapters.jetstream.responses import Response
from fourfold.adapters.jetstream.store import Entry, GoneError
from fourfold.adapters.jetstream.streams import DEAD, HOPS, INBOX, KEYS, PARCELS, WORK
from fourfold.adapters.jetstream.tombstones import last_seq, overwrite, remove, stored
from fourfold_schemas import subjects
from fourfold_schemas.admin import Cutoff, Erase, EraseMessage, Expire
from fourfold_schemas.branches import Adopt
from fourfold_schemas.documents import CatchUp
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import MAX_BODY_BYTES

_SPARED = {(task.worker, task.topic) for task in (Erase, EraseMessage, Expire, CatchUp, Adopt)}
"""They hold no content, and another erasure may depend on them."""
_DROPPED = FourfoldError.of("conflict", "The session or its user was erased while this was waiting.").error


class QueuedCopies:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._store = bus, bus.store

    async def log_of(self, turn: Entry) -> Key:
        """The log that a queued or dead turn would start. Its body need not be a valid turn."""
        tenant, session = turn.subject.split(".")[-2:]
        try:
            parcel = Parcel.named(tenant, session, turn.headers)
            data = await self._bus.open(parcel, MAX_BODY_BYTES) if parcel else turn.data
            user = await user_in(data)
        except (FourfoldError, GoneError) as error:
            if isinstance(error, FourfoldError) and error.error.transient:
                raise
            user = None
        return Key.session(tenant, session, user)

    async def drop_turns(self, key: Key, through: int) -> None:
        """Refuse a session's queued turns. A caller that got no answer would publish its turn again."""
        async for turn in stored(self._store, INBOX, subjects.turns(key.tenant, key.name), through):
            id = turn_id_of(turn)
            subject = subjects.windows(key.tenant, key.name, subjects.token(id) if id else subjects.UNNAMED_TURN)
            await self._bus.reply(subject, Response.of(ErrorReply(turn_id=id, error=_DROPPED)))
            await self._drop(INBOX, turn, key)

    async def drop_dead_turns(self, user: Key, cut: Cutoff) -> None:
        """Remove the dead turns that name a user, though their sessions never began."""
        async for turn in stored(self._store, DEAD, subjects.dead(subjects.turns(user.tenant, "*")), cut[DEAD]):
            if (key := await self.log_of(turn)).owner == user.owner:
                await self._drop(DEAD, turn, key)

    async def drop_dead_work(self, key: Key) -> None:
        """A task that was given up on may hold a draft of the session's window."""
        pattern = subjects.dead(subjects.work("*", "*", key.path))
        async for task in stored(self._store, DEAD, pattern, await last_seq(self._store, DEAD)):
            if tuple(task.subject.split(".")[-6:-4]) not in _SPARED:
                await self._drop(DEAD, task, key)

    async def sweep(self, pattern: str, erased: Iterable[Key], cut: Cutoff) -> None:
        """Remove what came before `cut` for the logs that match `pattern`, some of which were just `erased`."""
        work, tenant = subjects.work("*", "*", pattern), pattern.partition(".")[0]
        for stream, subject in ((WORK, work), (DEAD, subjects.dead(work))):
            async for task in stored(self._store, stream, subject, cut[stream]):
                if tuple(task.subject.split(".")[-6:-4]) in _SPARED:
                    continue
                if stream == WORK and (caller := task.headers.get(REPLY_TO)):
                    await self._bus.reply(caller, Response.of(ErrorReply(error=_DROPPED)))
                await self._drop(stream, task, Key.parse(task.subject))
        async for hop in stored(self._store, HOPS, subjects.hops("*", "*", pattern), await last_seq(self._store, HOPS)):
            if int(hop.headers[MESSAGE_ID].rpartition(".")[2]) <= cut[INBOX]:  # Its id ends with its turn's sequence.
                await self._drop(HOPS, hop, Key.parse(hop.subject))
        for name in {key.parcels for key in erased}:
            await remove(self._store, DEAD, subjects.dead(subjects.turns(tenant, name)), cut[DEAD])
            await remove(self._store, PARCELS, subjects.parcels(tenant, name, ">"), cut[PARCELS])
            await drop_refusals(self._store, f"{tenant}.*.session.{name}")
        await drop_refusals(self._store, pattern)
        await self._drop_keys(pattern, cut[KEYS])

    async def _drop_keys(self, pattern: str, through: int) -> None:
        every = f"fourfold.keys.*.{pattern}.>"
        if not shares_bookmarks(pattern.rpartition(".")[2]):
            await remove(self._store, KEYS, every, through, thorough=False)
            return
        found = {tuple(subject.split(".")[2:7]) for subject in await self._store.subjects(KEYS, every)}
        for key in {Key.parse(".".join(names)) for names in found}:
            await drop_shared_bookmarks(self._store, key, through)
        for word in {names[0] for names in found} - {"mark"}:
            await remove(self._store, KEYS, f"fourfold.keys.{word}.{pattern}.>", through, thorough=False)

    async def _drop(self, stream: str, message: Entry, key: Key) -> None:
        parcel = None
        with suppress(FourfoldError):
            parcel = Parcel.named(key.tenant, key.parcels, message.headers)
        if parcel:
            await remove(self._store, PARCELS, f"{parcel.prefix}.*", await last_seq(self._store, PARCELS))
        await overwrite(self._store, stream, [message.seq])
