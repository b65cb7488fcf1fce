"""One version of a stored document, as a source of a part that tells of the whole document and not of a passage."""

import zlib
from typing import NamedTuple, Self

import orjson

from fourfold_schemas.documents import Document

_PREFIX = "document:"


class Edition(NamedTuple):
    collection: str
    document: str
    version: int

    @property
    def id(self) -> str:
        return _PREFIX + orjson.dumps(list(self)).decode()

    @classmethod
    def named(cls, id: str) -> Self | None:
        """None for the id of any other kind of source."""
        return cls(*orjson.loads(id.removeprefix(_PREFIX))) if id.startswith(_PREFIX) else None


def version_of(document: Document) -> int:
    return zlib.crc32(document.text.encode())
