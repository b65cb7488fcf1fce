"""Documents in collections, and the tasks that store and index them."""

from typing import Annotated, Literal, Self

from pydantic import Field

from fourfold_schemas.base import Frozen, Id, Strict, Time
from fourfold_schemas.metadata import Metadata
from fourfold_schemas.work import Task

MAX_DOCUMENTS = 1000
"""In one request."""
MAX_CHARACTERS = 8_000_000
"""In one document."""

Link = Annotated[str, Field(max_length=2000)]


class Document(Strict):
    id: Id
    """Passages appear under it. Sending it again replaces the document."""
    title: str | None = Field(default=None, max_length=2000)
    text: str = Field(max_length=MAX_CHARACTERS)
    url: Link | None = None
    """A link to cite."""
    metadata: Metadata = Field(default={})
    """What `policy.filter` chooses by. The model does not see it."""
    origin: str | None = Field(default=None, max_length=4096)
    """The file that `fourfold ingest` read it from."""


class Defaults(Strict):
    """The link and metadata that come with a file, for its documents that give none themselves."""

    url: Link | None = None
    metadata: Metadata = Field(default={})

    def under(self, document: Document) -> Document:
        given = {"url": document.url or self.url, "metadata": self.metadata | document.metadata}
        return Document.model_validate(dict(document) | given)


class Documents(Strict):
    documents: tuple[Document, ...] = Field(max_length=MAX_DOCUMENTS)


class Changed(Frozen):
    """How many documents a request touched."""

    stored: int = 0
    unchanged: int = 0
    deleted: int = 0
    warnings: tuple[str, ...] = ()
    """What could not be read of a file, such as a scanned page."""


class Listed(Frozen):
    id: str
    title: str | None
    characters: int
    url: str | None = None
    metadata: Metadata = Field(default={})
    origin: str | None = None
    """The file that `fourfold ingest` read it from. Empty if it came another way, and null if that is not known."""

    @classmethod
    def of(cls, stored: Document) -> Self:
        """A document that version 0.1 stored has no such field at all."""
        origin = (stored.origin or "") if "origin" in stored.model_fields_set else None
        return cls.model_validate(dict(stored) | {"characters": len(stored.text), "origin": origin})


class Listing(Frozen):
    """One page of a collection, oldest first."""

    documents: tuple[Listed, ...]
    next: int | None
    """Pass this as `after` for the next page. Null on the last one."""


class Shelved(Frozen):
    """The one entry of a document's log. A replacement takes its place."""

    version: Literal[1] = 1
    at: Time
    document: Document | None
    """None in a tombstone."""


class StoreDocuments(Task):
    """Add, replace and delete documents of the collection that owns `key`."""

    worker, topic = "writer", "documents"
    basis: int
    """The collection's last sequence when the request came. A document that changed since is left alone, so a
    repeated delivery cannot undo a later request."""
    documents: tuple[Document, ...] = ()
    delete: tuple[str, ...] = ()
    """The names in the documents' keys."""


class CatchUp(Task):
    """Bring the index up to date with every log of the owner of `key`."""

    worker, topic = "selector", "index"
    rebuild: bool = False
    """Drop what it holds of that owner first."""
    patient: bool = True
    """If the index is down, keep trying. Otherwise say so at once."""


class Indexed(Frozen):
    """The index is up to date for one owner."""


class Owners(Frozen):
    owners: tuple[str, ...]
