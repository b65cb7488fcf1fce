"""What retrieval needs of Qdrant. Calls block, so run them in a thread."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import orjson

from fourfold.search.scores import Floats

FORMAT = 1
"""Raise this when points, chunks or terms change. The index is then built again under a new name."""

Payload = dict[str, Any]
Scores = dict[int, float]
"""Point id to score, best first."""


class IndexUnavailable(RuntimeError):
    """Qdrant could not be reached, or refused."""


def key(*names: str | None) -> str:
    """One label for a path of names. No two paths share one, whatever characters the names hold."""
    return hashlib.blake2b(orjson.dumps(names), digest_size=16).hexdigest()


@dataclass(frozen=True, slots=True)
class Point:
    """One searchable piece of text. Its labels are keys, and each includes the tenant."""

    id: int
    """128 bits."""
    owner: str
    """The log that it was made from."""
    shelf: str = ""
    """What is searched together, such as one user's history in one scope, or a collection."""
    source: str = ""
    """What is replaced or deleted together, such as a session or a document."""
    payload: Payload = field(default_factory=dict)
    keywords: Mapping[int, float] = field(default_factory=dict)
    vector: Floats | None = None

    def stored(self) -> Payload:
        return {**self.payload, "owner": self.owner, "shelf": self.shelf, "source": self.source}


@dataclass(frozen=True, slots=True)
class Where:
    """The points whose label `by` is one of `keys`. There is no way to ask for all points."""

    by: str
    keys: tuple[str, ...]
    branch: tuple[str, str] | None = None
    """A family and one source in it. The family's other sources are left out."""

    def admits(self, payload: Payload) -> bool:
        family, source = self.branch or ("", "")
        return payload[self.by] in self.keys and (payload.get("family") != family or payload["source"] == source)


LABELS = ("owner", "shelf", "source", "family")
"""A family is the sessions that branch from one conversation. Only messages have one, in their payload."""


class Index(Protocol):
    """Scores depend only on the points inside `where`: word rarity is counted there too."""

    def upsert(self, points: Sequence[Point]) -> None: ...

    def delete(self, where: Where) -> None: ...

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        """Cosines, of all points or only those `among` the given ids."""

    def matching(
        self, where: Where, keywords: Mapping[int, float], limit: int, among: Collection[int] | None = None
    ) -> Scores:
        """BM25 scores of the points that hold any of the keywords."""

    def payloads(self, ids: Collection[int]) -> dict[int, Payload]:
        """Ids that name no point are left out."""

    def scrub(self, owner: str) -> None:
        """After an erasure: make the deletions last, and take the owner out of any index of another model."""

    def flush(self) -> None:
        """Make what was written so far outlive a crash."""

    def close(self) -> None: ...


def index_name(fingerprint: str) -> str:
    """The folder or collection for this format and these embedding weights."""
    return f"fourfold-v{FORMAT}-{fingerprint}"
