"""The erasures that a restore would undo. They are noted before anything is replaced, and repeated after it."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from datetime import datetime

from nats.js.errors import NotFoundError

from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import TYPE, LogStream
from fourfold.adapters.jetstream.scan import headers_since
from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.jetstream.streams import KEYS, LOG, WORK
from fourfold.adapters.jetstream.tombstones import cutoff_now, last_seq, stored
from fourfold_schemas import subjects
from fourfold_schemas.admin import Erase, EraseMessage, Erasure
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Commit, Withdrawn
from fourfold_schemas.subjects import Key

NOTED = "FOURFOLD_RESTORING"
"""It lasts only until they are repeated, so a restore that was cut short still knows them when it is run again."""
_PATIENCE = 3600


async def note_erasures(store: Store, since: datetime, replicas: int) -> None:
    """`since` is the time of the backup's last entry."""
    js = store.connection.jetstream()
    await js.add_stream(name=NOTED, subjects=["fourfold.restoring.>"], max_msgs_per_subject=1, num_replicas=replicas)
    async for key, n in _erasures(store, since):
        await store.append(f"fourfold.restoring.{n}.{key.path}", b"")


async def repeat_erasures(bus: Bus) -> int:
    """It needs a writer and a selector. Gives the number that were noted."""
    store, count = bus.store, 0
    try:
        await store.connection.jetstream().stream_info(NOTED)
    except NotFoundError:
        return 0
    async for note in stored(store, NOTED, ">", await last_seq(store, NOTED)):
        key, n, cut = Key.parse(note.subject), int(note.subject.split(".")[2]), await cutoff_now(store)
        try:
            await bus.call(EraseMessage(key=key, n=n, cut=cut) if n else Erase(key=key, cut=cut), Erasure, _PATIENCE)
        except FourfoldError as failure:
            if failure.error.type != "not_found":  # The message is younger than the backup.
                raise
        count += 1
    with suppress(NotFoundError):
        await store.connection.jetstream().delete_stream(NOTED)
    return count


async def _erasures(store: Store, since: datetime) -> AsyncIterator[tuple[Key, int]]:
    """Each user or session with 0, and each message's session with its number. Those still queued count too."""
    async for record in stored(store, KEYS, "fourfold.keys.erasure.>", await last_seq(store, KEYS)):
        if record.time >= since:
            yield Key.parse(record.subject), 0
    log = LogStream(store)
    async with aclosing(headers_since(log, "*.*.session.*", since)) as entries:
        withdrawals = [entry.seq async for entry in entries if entry.headers[TYPE] == "withdrawn"]
    for seq in withdrawals:
        if entry := await store.get(LOG, seq):
            event = Commit.model_validate_json((await log.whole(entry)).data).event
            for n in event.numbers.each() if isinstance(event, Withdrawn) and event.cause == "erased" else ():
                yield Key.parse(entry.subject), n
    for kind in (Erase, EraseMessage):
        async for queued in stored(
            store, WORK, subjects.work(kind.worker, kind.topic, ">"), await last_seq(store, WORK)
        ):
            task = kind.model_validate_json(queued.data)
            yield task.key, task.n if isinstance(task, EraseMessage) else 0
