"""The events that pass between workers. Workers propose, and only the writer commits."""

from typing import ClassVar, Literal

from pydantic import Field

from fourfold_schemas.base import Frozen, Time
from fourfold_schemas.errors import Error
from fourfold_schemas.handover import Note, NoteCost
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import Accepted, Ticket
from fourfold_schemas.selection import Selection
from fourfold_schemas.subjects import Key, Worker
from fourfold_schemas.window import Answer, Draft


class Task(Frozen):
    """An event for one worker, about one log."""

    worker: ClassVar[Worker]
    topic: ClassVar[str]

    version: Literal[1] = 1
    key: Key


class Job(Frozen):
    """A turn on its way through the workers. It names a state, and does not carry the window."""

    ticket: Ticket
    seq: int
    """The commit whose state the workers read."""
    preview: Accepted | None = None
    """A preview's uncommitted event, to fold on top of that state."""
    ack: str | None = None
    """Where to acknowledge the turn's inbox message once it is answered."""
    weight: int = 0
    """About the bytes of that state."""


class TurnTask(Task):
    """One hop of a turn."""

    job: Job
    answers: dict[str, Answer] = Field(default={})
    """Results of own tools, by the call's id in the window."""


class SelectTurn(TurnTask):
    """Choose this step's turns, passages, memories and tools."""

    worker, topic = "selector", "turn"


class CompressTurn(TurnTask):
    """Fit the new messages and the selection into the budget."""

    worker, topic = "compressor", "turn"
    selection: Selection


class IsolateTurn(TurnTask):
    """Read the material that is too large for the window."""

    worker, topic = "isolator", "turn"
    selection: Selection
    draft: Draft


class CommitTurn(TurnTask):
    """Assemble the window, commit it and reply."""

    worker, topic = "writer", "turn"
    selection: Selection
    draft: Draft
    findings: tuple[Finding, ...] = ()


class FailTurn(Task):
    """End the turn with a typed failure."""

    worker, topic = "writer", "failure"
    job: Job
    error: Error


class RunSubtask(Task):
    """Run one task of the plan in the state at `seq`."""

    worker, topic = "isolator", "subtask"
    seq: int
    attempt: int
    index: int
    deadline: Time


class CommitFinding(Task):
    """Record one subtask's finding, and join the fan-out if it was the last."""

    worker, topic = "writer", "finding"
    attempt: int
    index: int
    finding: Finding


class CommitNote(Task):
    """Record a note that a model wrote from the state at `seq`."""

    worker, topic = "writer", "note"
    seq: int
    note: Note
    cost: NoteCost | None = None
