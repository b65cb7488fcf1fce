"""The writer of collections. Each document is a log of its own, and only its last entry is kept."""

import asyncio
from collections import Counter
from datetime import UTC, datetime

from fourfold.adapters.jetstream.collections import SHELVED
from fourfold.adapters.jetstream.log import ERASED, LogStream
from fourfold.adapters.jetstream.store import ConflictError, Store
from fourfold.adapters.jetstream.streams import LOG
from fourfold.adapters.jetstream.tombstones import remove, remove_before, stored
from fourfold_schemas import subjects
from fourfold_schemas.documents import Changed, Document, Shelved, StoreDocuments
from fourfold_schemas.subjects import Key, digest

_CONTENT = "Fourfold-Content"
"""The header with the document's digest."""
_AT_ONCE = 4
"""Appends in flight. They share the log with every turn."""


async def store_documents(log: LogStream, task: StoreDocuments) -> Changed:
    wanted = {digest(document.id): document for document in task.documents} | dict.fromkeys(task.delete)
    changes = [(task.key.model_copy(update={"name": name}), document) for name, document in wanted.items()]
    outcomes: Counter[str] = Counter()
    for at in range(0, len(changes), _AT_ONCE):
        outcomes.update(await asyncio.gather(*(_change(log, *one, task.basis) for one in changes[at : at + _AT_ONCE])))
    return Changed(**outcomes)


async def _change(log: LogStream, key: Key, document: Document | None, basis: int) -> str:
    """The name of the count that this change adds to. A request that overlaps it counts as the later of the two."""
    type, outcome = (SHELVED, "stored") if document else (ERASED, "deleted")
    content = digest(document.model_dump_json()) if document else "none"
    last = await log.last(key)
    seq = last.seq if last else 0
    if seq <= basis:
        if content == (last.headers.get(_CONTENT, "none") if last else "none"):
            return "unchanged"
        data = Shelved(at=datetime.now(UTC), document=document).model_dump_json().encode()
        try:
            seq = await log.append(key, type, data, seq, {_CONTENT: content})
        except ConflictError:
            return outcome
    if last:
        await _drop_before(log.store, key, seq, thorough=document is None)
    return outcome


async def _drop_before(store: Store, key: Key, seq: int, thorough: bool) -> None:
    """The entry at `seq` keeps its blob, which is named after the entry before it."""
    subject = subjects.log(key.path)
    async for old in stored(store, LOG, subject, seq - 1):
        await remove_before(store, key, old.seq, thorough)
        if not thorough:  # Far quicker than the purge that would otherwise follow.
            await store.delete(LOG, old.seq)
    await remove(store, LOG, subject, seq - 1, thorough)
