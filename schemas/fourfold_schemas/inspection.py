"""What replay and the inspector report. A turn's number counts its session's attempts from 1."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from fourfold_schemas.base import Frozen, Id, Role, Strict, Time
from fourfold_schemas.errors import Error
from fourfold_schemas.isolation import Finding
from fourfold_schemas.receipt import Claim, Move, Receipt
from fourfold_schemas.selection import Hit
from fourfold_schemas.turns import Mode, Reply
from fourfold_schemas.window import PartKind

Status = Literal["window", "stored", "delegated", "failed", "open"]


class SessionSummary(Frozen):
    session: str
    user: str | None
    turns: int
    messages: int
    updated: Time


class SessionList(Frozen):
    """Sessions, with the most recently active first."""

    sessions: list[SessionSummary]
    next: int | None
    """Pass this as `before` for the next page. Null on the last one."""


class RefusedTurn(Frozen):
    """A turn that was refused before it was stored."""

    session: str
    at: Time
    after: int
    """The turns that the session had by then."""
    turn_id: str | None
    error: Error


class RefusalList(Frozen):
    refusals: list[RefusedTurn]
    """The latest, newest first."""


class Pulse(Frozen):
    """Whose data the caller sees, and whether any has changed. Each number changes when what it stands for does."""

    tenant: str
    keyed: bool
    """Whether the gateway asks for keys."""
    sessions: int
    session: int
    """The one that was asked about."""
    refusals: int


class Activity(Frozen):
    """One commit in the live stream."""

    seq: int
    """Pass this as `after` to carry on from here."""
    at: Time
    session: str
    turn: int
    type: str
    summary: str
    receipt: Receipt | None = None


class TurnRow(Frozen):
    """One window in numbers. Sizes are in the model's tokens, and costs in uncached input tokens."""

    turn: int
    failed: bool = False
    tokens: int = 0
    budget: int = 0
    claims: dict[Claim, int] = Field(default={})
    rewritten: bool = False
    warnings: int = 0
    cost: float = 0
    everything: int = 0
    """The size of the whole conversation with every tool."""
    everything_cost: float = 0


class Timeline(Frozen):
    rows: list[TurnRow]
    turns: int
    """All the session's turns, including those that asked for no window."""
    next: str | None
    """Pass this as `after` for the next page. Null on the last one."""
    end: str
    """Pass this as `after` later, for the turns that have come since."""


class PartView(Frozen):
    role: Role
    kind: PartKind
    type: str | None
    ref: str | None
    tokens: int
    """Raw tokens."""
    text: str
    new: bool = False
    """The window before did not have it."""
    is_error: bool = False
    images: list[str] = Field(default=[])
    """Each as a URL. An inline one is a `data:` URL."""


class Candidate(Frozen):
    source: Literal["history", "passages", "memories"]
    rank: int
    hit: Hit
    shown: bool
    """Whether the window has it, attached or as the message itself."""


class SubtaskView(Frozen):
    question: str
    seconds: float | None
    """From the turn's start to this finding. Null if none came."""
    finding: Finding | None


class TurnView(Frozen):
    """All that the log holds about one turn."""

    turn: int
    turn_id: str
    mode: Mode
    status: Status
    at: Time
    seconds: float
    """From its first commit to its last."""
    release: str
    redacted: bool = False
    """A message was erased afterwards, so this may not be all that the turn had."""
    reply: Reply | None = None
    error: Error | None = None
    messages: list[PartView] = Field(default=[])
    """What the turn published, before any move."""
    parts: list[PartView] = Field(default=[])
    removed: list[PartView] = Field(default=[])
    """Parts of the window before that this one lacks."""
    candidates: list[Candidate] = Field(default=[])
    subtasks: list[SubtaskView] = Field(default=[])
    """The fan-out."""
    reads: list[SubtaskView] = Field(default=[])
    """Deep reads of material that was too large for the window."""


class Difference(Frozen):
    turn: int
    turn_id: str
    path: str
    """The first field that differs, such as `request.messages.3.content`."""
    recorded: str
    replayed: str


class Verdict(Frozen):
    """Whether today's decisions give the recorded windows."""

    session: str
    turns: int
    windows: int
    """The windows that were made again and found identical."""
    failed: int
    """Turns that ended in a failure, and so have no window to compare."""
    erased: int = 0
    """Windows that cannot be compared, because a message was erased from them or from what they followed."""
    recorded_by: list[str]
    replayed_by: str
    difference: Difference | None = None


class Totals(Frozen):
    """Sums over windows. `cost` is in uncached input tokens."""

    windows: int = 0
    failed: int = 0
    tokens: int = 0
    cost: float = 0
    everything_cost: float = 0
    rewrites: int = 0
    values_used: int = 0
    """Identifiers that a reply repeated from earlier messages."""
    values_lost: int = 0
    """Those of them that the window before the reply did not hold."""


class Comparison(Frozen):
    """A session as it was recorded, and under another policy."""

    session: str
    before: Totals
    after: Totals
    newly_failed: int = 0
    """Turns that had a window and would get none. They cost nothing, so the two sides' sums cannot be compared."""
    lost: list[str]
    """The first values that only the other policy loses."""
    caveats: list[str]
    """Where the log could not say what a live run would have done."""


class WhatIf(Strict):
    set: list[Annotated[str, StringConstraints(max_length=10_000)]] = Field(min_length=1, max_length=100)
    """Policy changes, each as `KEY=VALUE`, such as `budget=4000` or `clear.keep=1`."""


class Why(Strict):
    text: str = Field(min_length=1, max_length=10_000)
    turn: int | Id | None = None
    """A number or an id. By default, the latest turn that asked for a window."""


class Place(Frozen):
    """Somewhere that a text stands."""

    turn: int
    where: str
    ref: str | None = None
    excerpt: str
    inside: str | None = None
    """For a partial match, the longer value that holds the text."""


class Cause(Frozen):
    turn: int
    move: Move
    type: str
    """An edit's type, or `dropped`, `passed_over`, `not_proposed`, `replaced`, `forgotten` or `erased`."""
    detail: str


class Explanation(Frozen):
    """What became of a text, as of one turn."""

    text: str
    turn: int
    turn_id: str
    stored: list[Place]
    """The first and latest places, out of `stored_count`."""
    stored_count: int
    in_window: bool
    """Whether the request, as it was sent, has it as a whole value."""
    shown: list[Place]
    partial: list[Place] = Field(default=[])
    """Where the window has it only within a longer value."""
    causes: list[Cause]
    """Why it is not in the window."""
