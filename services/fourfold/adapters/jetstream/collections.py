"""Reading documents from the log."""

from fourfold.adapters.jetstream.log import TYPE, LogStream
from fourfold.adapters.jetstream.store import Entry, GoneError
from fourfold.core.offload import offload
from fourfold_schemas.documents import Document, Shelved
from fourfold_schemas.subjects import Key, collection_owner

SHELVED = "shelved"


def collection_key(tenant: str, collection: str) -> Key:
    """The address of work about a whole collection."""
    return Key(tenant=tenant, owner=collection_owner(collection), kind="document", name="all")


async def document_in(log: LogStream, entry: Entry | None) -> Document | None:
    """None for a tombstone, and for a version that has just been replaced."""
    if entry is None or entry.headers[TYPE] != SHELVED:
        return None
    try:
        data = (await log.whole(entry)).data
    except GoneError:
        return None
    return (await offload(len(data), Shelved.model_validate_json, data)).document


async def read_document(log: LogStream, tenant: str, collection: str, id: str) -> Document | None:
    return await document_in(log, await log.last(Key.document(tenant, collection, id)))
