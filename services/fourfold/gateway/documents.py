"""Collections of documents, and the index, over HTTP."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Path, Query, Request
from pydantic import ValidationError

from fourfold.adapters.jetstream.collections import collection_key, document_in, read_document
from fourfold.adapters.jetstream.streams import LOG
from fourfold.core.ports import Unreadable
from fourfold.core.text.json_reader import read_object
from fourfold.gateway.bodies import JsonRoute
from fourfold.gateway.context import Backend, BackendOf, PathId, Tenant
from fourfold_schemas import subjects
from fourfold_schemas.documents import (
    MAX_DOCUMENTS,
    CatchUp,
    Changed,
    Defaults,
    Document,
    Documents,
    Indexed,
    Listed,
    Listing,
    Owners,
    StoreDocuments,
)
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import Key

INDEX_SECONDS = 600

router = APIRouter(prefix="/v1", tags=["documents"], route_class=JsonRoute)
_DOCUMENTS = "/collections/{collection:id}/documents"
_FILE_BODY = {"required": True, "content": {"application/octet-stream": {"schema": {"format": "binary"}}}}


@router.put(_DOCUMENTS)
async def put_documents(backend: BackendOf, tenant: Tenant, collection: PathId, body: Documents) -> Changed:
    """Add or replace documents. It answers once they are searchable."""
    return await _change(backend, collection_key(tenant, collection), body.documents)


@router.put("/collections/{collection:id}/files/{name:id}", openapi_extra={"requestBody": _FILE_BODY})
async def put_file(
    request: Request,
    backend: BackendOf,
    tenant: Tenant,
    collection: PathId,
    name: PathId,
    url: Annotated[str | None, Query(description="A link to cite, unless the file gives one.")] = None,
    metadata: Annotated[str, Query(description="A JSON object. The file's own values win.")] = "{}",
) -> Changed:
    """Add or replace a file. The ending of its name gives the format."""
    try:
        defaults = Defaults(url=url, metadata=read_object(metadata.encode(), "metadata"))
        loaded = await backend.files.read(tenant, name, await request.body())
        documents = [defaults.under(document) for document in loaded.documents]
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None
    except Unreadable as error:
        raise FourfoldError.of("invalid_request", f"{name} is unreadable. {error}", "body") from None
    changed = await _change(backend, collection_key(tenant, collection), documents)
    return changed.model_copy(update={"warnings": loaded.warnings})


@router.get(_DOCUMENTS)
async def list_documents(
    backend: BackendOf, tenant: Tenant, collection: PathId, after: Annotated[int, Query(ge=0, lt=2**63)] = 0
) -> Listing:
    """One page of a collection's documents, without their text."""
    page = []
    async for entry in backend.log.read(_pattern(collection_key(tenant, collection)), after):
        if document := await document_in(backend.log, entry):
            page.append(Listed.of(document))
        if len(page) == MAX_DOCUMENTS:
            return Listing(documents=tuple(page), next=entry.seq)
    return Listing(documents=tuple(page), next=None)


@router.get(_DOCUMENTS + "/{id:id}")
async def get_document(backend: BackendOf, tenant: Tenant, collection: PathId, id: PathId) -> Document:
    """A document as it is stored."""
    if (document := await read_document(backend.log, tenant, collection, id)) is None:
        raise FourfoldError.of("not_found", "This collection has no such document.", "id")
    return document


@router.delete(_DOCUMENTS + "/{id:id}")
async def delete_document(backend: BackendOf, tenant: Tenant, collection: PathId, id: PathId) -> Changed:
    """Delete a document. Its passages leave each session's window at the next turn."""
    return await _change(backend, collection_key(tenant, collection), delete=[subjects.digest(id)])


@router.delete("/collections/{collection:id}")
async def delete_collection(backend: BackendOf, tenant: Tenant, collection: PathId) -> Changed:
    """Delete every document of a collection."""
    key = collection_key(tenant, collection)
    found = await backend.store.subjects(LOG, subjects.log(_pattern(key)))
    return await _change(backend, key, delete=[subject.rpartition(".")[2] for subject in found])


@router.get("/index/owners")
async def list_owners(backend: BackendOf, tenant: Tenant) -> Owners:
    """What the index is made of: each user, collection and session without a user, by its digest."""
    found = await backend.store.subjects(LOG, subjects.log(f"{tenant}.>"))
    return Owners(owners=tuple(sorted({subject.split(".")[-3] for subject in found})))


@router.post("/index/owners/{owner}/rebuild")
async def rebuild(backend: BackendOf, tenant: Tenant, owner: Annotated[str, Path(pattern="^[a-z0-9]{33}$")]) -> Indexed:
    """Drop what the index holds of one owner, and build it again from the log."""
    key = Key(tenant=tenant, owner=owner, kind="document", name="all")
    return await backend.bus.call(CatchUp(key=key, rebuild=True, patient=False), Indexed, 6 * INDEX_SECONDS)


def _pattern(key: Key) -> str:
    return f"{key.tenant}.{key.owner}.>"


async def _change(
    backend: Backend, key: Key, documents: Sequence[Document] = (), delete: Sequence[str] = ()
) -> Changed:
    last = await backend.store.last(LOG, subjects.log(_pattern(key)))
    task = StoreDocuments(key=key, basis=last.seq if last else 0, documents=tuple(documents), delete=tuple(delete))
    changed = await backend.bus.call(task, Changed, INDEX_SECONDS)
    await backend.bus.call(CatchUp(key=key, patient=False), Indexed, INDEX_SECONDS)
    return changed
