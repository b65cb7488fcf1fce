"""A tenant's dead letters: listed without their content, and sent back to their queues."""

from fourfold.adapters.jetstream.bus import REPLY_TO
from fourfold.adapters.jetstream.delivery import CAUSE
from fourfold.adapters.jetstream.store import Entry, Store
from fourfold.adapters.jetstream.streams import DEAD
from fourfold_schemas import subjects
from fourfold_schemas.admin import DeadLetter, DeadLetters
from fourfold_schemas.errors import FourfoldError


async def list_dead(store: Store, tenant: str, after: int, limit: int) -> DeadLetters:
    letters: list[DeadLetter] = []
    while entry := await _next(store, tenant, letters[-1].id if letters else after):
        if len(letters) == limit:
            return DeadLetters(letters=tuple(letters), next=letters[-1].id)
        letters.append(_described(entry))
    return DeadLetters(letters=tuple(letters))


async def retry_dead(store: Store, tenant: str, id: int) -> None:
    """The letter is removed last, so a crash can only repeat it, which every handler bears."""
    entry = await _next(store, tenant, id - 1)
    if entry is None or entry.seq != id:
        raise FourfoldError.of("not_found", "There is no such dead letter.", "id")
    headers = {name: value for name, value in entry.headers.items() if name not in (CAUSE, REPLY_TO)}
    await store.append(entry.subject.replace(".dead.", ".", 1), entry.data, headers or None)
    await store.delete(DEAD, id)


async def _next(store: Store, tenant: str, after: int) -> Entry | None:
    patterns = subjects.turns(tenant, "*"), subjects.work("*", "*", f"{tenant}.>")
    found = [entry for pattern in patterns if (entry := await store.next(DEAD, subjects.dead(pattern), after))]
    return min(found, key=lambda entry: entry.seq, default=None)


def _described(entry: Entry) -> DeadLetter:
    _, _, queue, *rest = entry.subject.split(".")
    worker, topic, kind = ("writer", "inbox", "session") if queue == "turns" else (*rest[:2], rest[-2])
    session = subjects.untoken(rest[-1]) if kind == "session" else None
    return DeadLetter(
        id=entry.seq, at=entry.time, worker=worker, topic=topic, session=session, cause=entry.headers[CAUSE]
    )
