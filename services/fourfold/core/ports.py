"""What the core needs from outside: a model, an embedder, an index and the log. `adapters` has one of each."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ValidationError

from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, TextBlock
from fourfold_schemas.documents import Document
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key

Floats = NDArray[np.float32]
Cosines = TypeVar("Cosines", float, Floats)
Output = TypeVar("Output", bound=BaseModel)


Payload = Mapping[str, Any]
"""What is stored beside a point. `select.payloads` has the type of each kind."""
Scores = dict[int, float]
"""Point id to score, best first."""


class IndexUnavailable(RuntimeError):
    """The index could not be reached, or refused."""


class IndexDamaged(IndexUnavailable):
    """It has closed itself. The next one to be opened starts empty."""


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

    def stored(self) -> Json:
        return {**self.payload, "owner": self.owner, "shelf": self.shelf, "source": self.source}


@dataclass(frozen=True, slots=True)
class Where:
    """The points whose label `by` is one of `keys`. There is no way to ask for all points."""

    by: str
    keys: tuple[str, ...]
    branches: Mapping[str, str] = field(default_factory=dict)
    """For each of some families, one source in it. The family's other sources are left out."""
    facets: tuple[tuple[str, ...], ...] = ()
    """A point needs one facet from each group."""

    def admits(self, payload: Payload) -> bool:
        if any(set(group).isdisjoint(payload.get("facets", ())) for group in self.facets):
            return False
        branch = self.branches.get(payload.get("family", ""))
        return payload[self.by] in self.keys and branch in (None, payload["source"])


LABELS = ("owner", "shelf", "source", "family", "facets")
"""A family is the sessions that branch from one conversation. Only messages have one, in their payload.

Only passages have facets: a label for each value in their document's metadata.
"""


class Index(Protocol):
    """Calls block. Scores depend only on the points inside `where`: word rarity is counted there too."""

    def upsert(self, points: Sequence[Point]) -> None: ...

    def delete(self, where: Where) -> None: ...

    def remove(self, ids: Collection[int]) -> None: ...

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        """Cosines, of all points or only those `among` the given ids."""

    def matching(
        self, where: Where, keywords: Mapping[int, float], limit: int, among: Collection[int] | None = None
    ) -> Scores:
        """BM25 scores of the points that hold any of the keywords."""

    def payloads(self, ids: Collection[int]) -> dict[int, Payload]:
        """Ids that name no point are left out."""

    def vectors(self, ids: Collection[int]) -> dict[int, Floats]:
        """Ids that name no point with a vector are left out."""

    def scrub(self, owner: str) -> None:
        """After an erasure: make the deletions last, and take the owner out of any index of another model."""

    def flush(self) -> None:
        """Make what was written so far outlive a crash."""

    def close(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Thresholds:
    """Two of a model's cosines, which tie it to the common scale that every tuned constant is written on."""

    unrelated: float = 0.2
    """A question seldom comes closer to a text on another subject."""
    strong: float = 0.45
    """A question often comes this close to its answer."""

    def scaled(self, cosine: Cosines) -> Cosines:
        """On the common scale, which is that of MiniLM-L6: the defaults above."""
        common = Thresholds()
        slope = (common.strong - common.unrelated) / (self.strong - self.unrelated)
        return cosine * slope + (common.unrelated - self.unrelated * slope)


class Embedder(Protocol):
    """Texts as unit vectors. Calls block."""

    @property
    def fingerprint(self) -> str:
        """Names the weights, so that vectors of two models are never compared."""

    @property
    def dimensions(self) -> int: ...

    @property
    def batch(self) -> int:
        """How many texts are worth embedding in one call, when other work is waiting for its turn."""

    @property
    def thresholds(self) -> Thresholds:
        """Scale each cosine with these before it meets a constant."""

    def embed(self, texts: Iterable[str], remember: bool = False) -> Floats:
        """One row for each text that is to be searched. Give many at once: an endpoint takes them in one request."""

    def query(self, text: str) -> Floats:
        """One vector to search with, which may be remembered for a while."""

    def forget(self) -> None:
        """Drop remembered vectors, as erasure requires."""


Reason = Literal[
    "rate_limited", "unavailable", "timeout", "rejected", "too_long", "refused", "empty", "cut_off", "invalid"
]


class ModelError(Exception):
    """The model gave nothing usable. The message holds no user content, so it is safe to log."""

    def __init__(self, reason: Reason, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


@dataclass(frozen=True)
class ModelReply:
    """One complete reply."""

    content: list[Json]
    """Exactly as received, thinking included. Send it back unchanged as the assistant's message."""
    tokens: int
    """Input and output, as the model counted them."""

    @property
    def calls(self) -> list[CallBlock]:
        return CallBlock.among(self.content)

    @property
    def text(self) -> str:
        return "".join(block["text"] for block in self.content if TextBlock.matches(block))


def read_output(output: type[Output], text: str) -> Output:
    """The JSON object in a model's text, which may stand in a code fence. Raises `ModelError`."""
    try:
        return output.model_validate_json(text[text.find("{") : text.rfind("}") + 1])
    except ValidationError:
        raise ModelError("invalid", f"the reply is not a {output.__name__}") from None


class Model(Protocol):
    """A language model. Messages and tools have the internal form, and every failure is a `ModelError`."""

    async def structured(self, output: type[Output], *, system: str, prompt: str, max_tokens: int = ...) -> Output:
        """One reply, validated as `output`."""

    async def step(
        self,
        *,
        system: str,
        messages: Sequence[Json],
        tools: Sequence[Json],
        max_tokens: int = ...,
        patience: float | None = ...,
    ) -> ModelReply:
        """One step of a tool loop. `patience` limits the wait behind other calls."""

    async def connect(self) -> object:
        """Do the slow part of the first call ahead of it."""

    async def close(self) -> None: ...


class Unreadable(ValueError):
    """Says why a file gave no text, and what to do about it."""


class Log(Protocol):
    """Stored text that a session's state does not hold. Only the writer appends, so the core only reads."""

    async def reference(self, key: Key, state: State, ref: str) -> list[Json] | None:
        """The blocks behind a reference, or None if this session has no such thing."""

    async def document(self, tenant: str, collection: str, id: str) -> Document | None: ...

    async def has_changed(self, path: str, seq: int) -> bool:
        """Whether the log at `path` has an entry past `seq`."""
