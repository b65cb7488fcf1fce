"""What is remembered of a user: records, memory files, the log that holds them, and the tasks that change it."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, StringConstraints, model_validator
from pydantic_core import PydanticSerializationError, to_json

from fourfold_schemas.base import Frozen, GivenTime, Id, Json, Strict, Time
from fourfold_schemas.branches import Lineage
from fourfold_schemas.work import Task

MAX_RECORD_CHARACTERS = 4000
MAX_COMMAND_BYTES = 8 * 1024 * 1024

Status = Literal["current", "superseded", "expired", "retracted"]


class Source(Frozen):
    """One occasion on which a value was stated."""

    at: Time
    session: str | None = None
    turn_id: str | None = None
    message: int | None = None
    quote: str | None = None
    """The user's exact words. A value that a caller set has none."""


class Value(Frozen):
    """One thing that a record has said."""

    id: str
    text: str
    sources: tuple[Source, ...]
    """Oldest first, and never empty."""
    expires_at: Time | None = None
    retracted_at: Time | None = None

    @property
    def confirmed(self) -> datetime:
        return self.sources[-1].at

    def is_void(self, now: datetime) -> bool:
        return bool(self.retracted_at or (self.expires_at and self.expires_at <= now))


class Record(Frozen):
    """A key and its values, oldest first. Only the last can be current. With no values, it is deleted."""

    key: str
    scope: str | None = None
    pin: bool = False
    declared: bool = False
    """A caller has set this key. If it has no scope, it then applies in all of the user's scopes."""
    values: tuple[Value, ...] = ()


class File(Frozen):
    """A file or directory of the memory tool."""

    scope: str | None
    path: str
    """Below `/memories`, with no slash at either end."""
    text: str | None
    """None for a directory."""
    at: Time
    editor: str | None
    """The session that last changed it."""
    authors: tuple[tuple[str | None, int], ...]
    """Runs of lines, each with the session that wrote it, so that erasing a session can take them out."""


class Memory(Frozen):
    """One value of a record, as callers see it."""

    key: str
    scope: str | None = None
    text: str
    status: Status
    at: Time
    """When it was first stated."""
    expires_at: Time | None = None
    pin: bool = False
    replaces: str | None = None
    """The value before it, unless that has expired or was retracted."""
    sources: tuple[Source, ...] = ()


class MemoryList(Frozen):
    memories: tuple[Memory, ...] = ()


class Statement(Strict):
    """A new value for a key."""

    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_RECORD_CHARACTERS)]
    scope: Id | None = None
    """Without it, the record applies in all of the user's sessions."""
    at: GivenTime | None = None
    """When it became true. By default, now. A value older than the current one only joins the history."""
    expires_at: Time | None = None
    pin: bool | None = None
    """Offer it on every turn, whatever is asked, and let no model change it. By default the key keeps its setting."""
    session: Id | None = None
    """The session that it came from. Erasing that session removes it."""
    turn_id: Id | None = None

    @model_validator(mode="after")
    def _a_turn_has_a_session(self) -> Self:
        if self.turn_id and not self.session:
            raise ValueError("turn_id: Name the turn's session too.")
        return self


def _check_command(command: Json) -> Json:
    try:
        size = len(to_json(command))
    except PydanticSerializationError:
        raise ValueError("It holds text that is not valid Unicode, or is nested too deeply.") from None
    if size > MAX_COMMAND_BYTES:
        raise ValueError(f"A command may have up to {MAX_COMMAND_BYTES} bytes.")
    return command


class ToolCall(Strict):
    """One call of Anthropic's memory tool."""

    input: Annotated[Json, AfterValidator(_check_command)]
    """As the model wrote it. A mistake in it gives an error result, for the model to read."""
    scope: Id | None = None


class ToolResult(Frozen):
    content: str
    is_error: bool = False


class Scratchpad(Frozen):
    text: str


class Fact(Frozen):
    """What a model read in a message, with the quote checked."""

    key: str
    text: str
    source: Source
    scope: str | None = None
    expires_at: Time | None = None
    retracts: bool = False


class Change(Frozen):
    """The records and files that one command replaces."""

    records: tuple[Record, ...] = ()
    files: tuple[File, ...] = ()
    deleted: tuple[tuple[str | None, str], ...] = ()
    """Files, by scope and path."""
    replies: dict[str, Json] = Field(default={})
    """What each command was told, by its id."""
    lines: tuple[Lineage, ...] = ()


class Snapshot(Frozen):
    """All of a user's memory."""

    records: tuple[Record, ...] = ()
    files: tuple[File, ...] = ()
    applied: dict[str, int] = Field(default={})
    lines: tuple[Lineage, ...] = ()
    erased: int = 0
    revision: int = 0


class MemoryCommit(Frozen):
    """One message of a memory log."""

    version: Literal[1] = 1
    """The stored format."""
    change: Change = Change()
    checkpoint: Snapshot | None = None
    """The memory before `change`. A reader may start here."""


class Request(Task):
    """A caller's command for the memory log at `key`."""

    id: str
    """The same id applies once, and gets the same reply."""
    basis: int
    """The log's last sequence when the request arrived. A later erasure voids the request."""


class Remember(Request):
    """Give a record a new value."""

    worker, topic = "writer", "remember"
    name: str
    statement: Statement


class Retract(Request):
    """Withdraw a record."""

    worker, topic = "writer", "retract"
    name: str
    scope: str | None = None


class RunMemoryTool(Request):
    """Run one call of the memory tool."""

    worker, topic = "writer", "memory-tool"
    call: ToolCall


class ExtractFacts(Task):
    """Read the session's messages past `after`, up to `through`, for facts about its user."""

    worker, topic = "isolator", "facts"
    after: int
    through: int


class CommitFacts(Task):
    """Record facts from the session at `key`, unless its commit at `seq` was erased."""

    worker, topic = "writer", "facts"
    seq: int
    facts: tuple[Fact, ...]
    revision: int | None = None
    """Refuse them as a conflict unless the records are still those that the model saw."""
