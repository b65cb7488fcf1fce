"""Subject names, and how any id becomes a subject token."""

import base64
import hashlib
import re
from typing import Literal, Self

from fourfold_schemas.base import Frozen

Worker = Literal["writer", "selector", "compressor", "isolator"]
WORKERS: tuple[Worker, ...] = ("writer", "selector", "compressor", "isolator")
DEFAULT_TENANT = "default"

TOKEN = re.compile(r"[A-Za-z0-9_-]{1,1400}")
"""The length admits any encoded id, and keeps a subject with two of them within the server's line limit."""

UNNAMED_TURN = "__"
"""Where the error for a turn with no readable id is sent. No id encodes to it."""


def is_tenant(name: str) -> bool:
    return len(name) <= 64 and TOKEN.fullmatch(name) is not None


def token(text: str) -> str:
    """An id as it is if it is a plain token, else `__` and its unpadded base64url form."""
    if TOKEN.fullmatch(text) and not text.startswith("__"):
        return text
    return "__" + base64.urlsafe_b64encode(text.encode()).decode().rstrip("=")


def untoken(name: str) -> str:
    """The id behind a token."""
    try:
        text = base64.urlsafe_b64decode(name[2:] + "==").decode()
    except ValueError:
        return name
    return text if token(text) == name else name


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def user_owner(user: str) -> str:
    return "u" + digest(user)


def collection_owner(collection: str) -> str:
    return "c" + digest(collection)


class Key(Frozen):
    """The address of one log. Everything that an owner has shares a prefix, which indexing and erasure rely on."""

    tenant: str
    owner: str
    """A user, a session that has no user, or a collection, as a letter and a digest."""
    kind: Literal["session", "memory", "document"]
    name: str

    @classmethod
    def session(cls, tenant: str, name: str, user: str | None) -> Self:
        """`name` is the session's token."""
        return cls(tenant=tenant, owner=user_owner(user) if user else "s" + digest(name), kind="session", name=name)

    @classmethod
    def memory(cls, tenant: str, user: str) -> Self:
        return cls(tenant=tenant, owner=user_owner(user), kind="memory", name="all")

    @classmethod
    def document(cls, tenant: str, collection: str, document: str) -> Self:
        return cls(tenant=tenant, owner=collection_owner(collection), kind="document", name=digest(document))

    @classmethod
    def parse(cls, subject: str) -> Self:
        """The key that ends a log, work or dead-letter subject."""
        return cls.model_validate(dict(zip(("tenant", "owner", "kind", "name"), subject.split(".")[-4:], strict=True)))

    @property
    def owners_memory(self) -> "Key":
        """The memory log of this log's owner."""
        return Key(tenant=self.tenant, owner=self.owner, kind="memory", name="all")

    @property
    def parcels(self) -> str:
        """The name that large bodies about this log travel under."""
        return self.name if self.kind == "session" else f"__{self.owner}"

    @property
    def path(self) -> str:
        return f"{self.tenant}.{self.owner}.{self.kind}.{self.name}"


def turns(tenant: str, session: str) -> str:
    return f"fourfold.turns.{tenant}.{session}"


def windows(tenant: str, session: str, turn: str) -> str:
    return f"fourfold.windows.{tenant}.{session}.{turn}"


def parcels(tenant: str, name: str, parcel: str) -> str:
    """The prefix of a large body in transit. Piece `i` is at `<prefix>.<i>`."""
    return f"fourfold.parcels.{tenant}.{name}.{parcel}"


def work(worker: str, topic: str, path: str) -> str:
    return f"fourfold.work.{worker}.{topic}.{path}"


def hops(worker: str, topic: str, path: str) -> str:
    """Like `work`, for the steps of a stored turn. The writer can start those again, so they are kept in memory."""
    return f"fourfold.hops.{worker}.{topic}.{path}"


def log(path: str) -> str:
    return f"fourfold.log.{path}"


def blobs(path: str, blob: str) -> str:
    return f"fourfold.blobs.{path}.{blob}"


def binding(tenant: str, session: str) -> str:
    """Holds the owner of a session."""
    return f"fourfold.keys.owner.{tenant}.{session}"


def outcome(path: str, turn: str) -> str:
    """Holds how a turn ended. `turn` is the digest of its id."""
    return f"fourfold.keys.turn.{path}.{turn}"


def forget(tenant: str, owner: str) -> str:
    """Tells every process to drop what it has cached of an owner."""
    return f"fourfold.forget.{tenant}.{owner}"


def dead(subject: str) -> str:
    return subject.replace("fourfold.", "fourfold.dead.", 1)
