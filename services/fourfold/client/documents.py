"""Collections of documents, and the index."""

import json
from collections.abc import Sequence
from typing import Any

from fourfold.client.transport import Call, Endpoint, path
from fourfold_schemas.documents import Changed, Document, Indexed, Listing, Owners
from fourfold_schemas.metadata import Metadata


def _put_documents(collection: str, documents: Sequence[Any]) -> Call[Changed]:
    """Add or replace documents, each with an `id`, a `text` and perhaps a `title`, `url` and `metadata`.

    Returns once they are searchable.
    """
    return Call("PUT", path("collections", collection, "documents"), Changed, {"documents": documents})


def _put_file(
    collection: str, name: str, data: bytes, url: str | None = None, metadata: Metadata | None = None
) -> Call[Changed]:
    """Add or replace a file. `name` is the document's id, and its ending gives the format."""
    query = {key: value for key, value in {"url": url, "metadata": metadata and json.dumps(metadata)}.items() if value}
    return Call("PUT", path("collections", collection, "files", name), Changed, data, query=query)


def _documents(collection: str, after: int = 0) -> Call[Listing]:
    """One page of a collection's documents."""
    return Call("GET", path("collections", collection, "documents"), Listing, query={"after": after})


def _document(collection: str, id: str) -> Call[Document]:
    return Call("GET", path("collections", collection, "documents", id), Document)


def _delete_document(collection: str, id: str) -> Call[Changed]:
    return Call("DELETE", path("collections", collection, "documents", id), Changed)


def _delete_collection(collection: str) -> Call[Changed]:
    return Call("DELETE", path("collections", collection), Changed)


def _index_owners() -> Call[Owners]:
    return Call("GET", path("index", "owners"), Owners)


def _rebuild_index(owner: str) -> Call[Indexed]:
    """Build one of the `index_owners` again from the log."""
    return Call("POST", path("index", "owners", owner, "rebuild"), Indexed)


class DocumentEndpoints:
    put_documents = Endpoint(_put_documents)
    put_file = Endpoint(_put_file)
    documents = Endpoint(_documents)
    document = Endpoint(_document)
    delete_document = Endpoint(_delete_document)
    delete_collection = Endpoint(_delete_collection)
    index_owners = Endpoint(_index_owners)
    rebuild_index = Endpoint(_rebuild_index)
