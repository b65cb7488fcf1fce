"""The public events: a turn in, a window out."""

import hashlib
import json
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fourfold_schemas.base import Format, Frozen, Id, Json, Strict
from fourfold_schemas.isolation import MAX_SUBTASKS, Finding, Subtask
from fourfold_schemas.messages import Content, Published, Shape
from fourfold_schemas.policy import Policy
from fourfold_schemas.receipt import Receipt

MAX_BODY_BYTES = 32 * 1024 * 1024
MAX_NESTING = 64
MAX_VALUES = 1_000_000
MAX_MESSAGES = 100_000
MAX_TOOLS = 10_000
MAX_SCRATCHPAD = 20_000
MAX_CONTEXT = 400_000

Mode = Literal["window", "append", "preview", "delegate"]
Count = Annotated[int, Field(ge=0, le=10**9)]


class Usage(Shape):
    """The `usage` of the model's reply to the previous window, from either provider."""

    input_tokens: Count | None = None
    cache_read_input_tokens: Count | None = None
    cache_creation_input_tokens: Count | None = None
    prompt_tokens: Count | None = None


class Delegation(Strict):
    """Read-only subtasks to run in parallel."""

    turn_id: Id | None = None
    """The same id and body give the first reply again. The same id with another body is a conflict."""
    user: Id | None = None
    """Whose memories and other sessions apply. A session without one can be given one, once."""
    tasks: tuple[Subtask, ...] = Field(default=(), max_length=MAX_SUBTASKS)
    timeout: float | None = Field(default=None, gt=0, le=600)
    """Seconds until the subtasks that are still missing are named as timed out."""


class Turn(Delegation):
    """What just happened. The session remembers `user` and every field from `scope` on: send one again to change it."""

    version: Literal[1] = 1
    mode: Mode = "window"
    """`append` only stores, `preview` stores nothing, and `delegate` runs `tasks`."""
    messages: list[Published] = Field(default=[], max_length=MAX_MESSAGES)
    """Only what is new."""
    replaces: Id | None = None
    """A turn that is edited away, with all after it: out of the window, recall and memories, and still in replay."""
    compacted: bool | None = None
    """The window starts again from these messages. Those before them stay in reach of recall and references."""
    context: str | None = Field(default=None, max_length=MAX_CONTEXT)
    """What holds only now, such as the open page or the time. It is shown, and never indexed, noted or extracted."""
    usage: Usage | None = None
    scope: Id | None = None
    """A project or task. Recall and memories do not cross scopes."""
    format: Format | None = None
    model: Id | None = None
    system: Content = None
    tools: list[Json] | None = Field(default=None, max_length=MAX_TOOLS)
    scratchpad: str | None = Field(default=None, max_length=MAX_SCRATCHPAD)
    """Plans and intermediate work, which survive every rewrite."""
    policy: Policy | None = None

    @model_validator(mode="after")
    def _tasks_go_with_delegate(self) -> Self:
        if bool(self.tasks) != (self.mode == "delegate"):
            raise ValueError("tasks: A delegation needs at least one task, and other modes take none.")
        if self.replaces and self.compacted:
            raise ValueError("replaces: A turn either replaces others or compacts them.")
        return self

    def digest(self) -> str:
        """The same for the same body, whatever its spacing and key order."""
        body = self.model_dump(exclude_unset=True, exclude={"turn_id", "version"}) | {"mode": self.mode}
        canonical = json.dumps({key: value for key, value in body.items() if value is not None}, sort_keys=True)
        return hashlib.sha256(canonical.encode()).hexdigest()[:32]


class Reply(Frozen):
    """The answer to a turn. An append has no request or receipt, and a delegation has findings in their place."""

    version: Literal[1] = 1
    turn_id: str
    tokens: int = 0
    """The request's size in the model's tokens."""
    request: Json = Field(default={})
    """Pass it to the provider's SDK as it is, with a model and a reply limit."""
    receipt: Receipt | None = None
    findings: tuple[Finding, ...] = ()
