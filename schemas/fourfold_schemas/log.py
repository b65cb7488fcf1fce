"""A session's log: one commit per event, and the bounded state that they fold into."""

from typing import Annotated, Literal

from pydantic import Field

from fourfold_schemas.base import Format, Frozen, Json, Time
from fourfold_schemas.errors import Error
from fourfold_schemas.handover import Note, NoteCost
from fourfold_schemas.isolation import Finding, Subtask
from fourfold_schemas.messages import Message
from fourfold_schemas.numbers import Numbers
from fourfold_schemas.policy import Policy
from fourfold_schemas.receipt import Receipt
from fourfold_schemas.selection import Selection
from fourfold_schemas.turns import Mode
from fourfold_schemas.window import Answer, Draft, Window


class ToolCost(Frozen):
    """What the provider adds for its own tools, from reported usage."""

    tools: tuple[str, ...]
    """Their types."""
    tokens: int
    """In the model's tokens."""
    beside: int
    """Raw tokens of the rest of the request that showed it. A smaller request shows it more exactly."""


class Setup(Frozen):
    """The small things that a session remembers."""

    user: str | None = None
    scope: str | None = None
    format: Format = "anthropic"
    model: str | None = None
    policy: Policy = Policy()
    scratchpad: str = ""
    measured_scale: float | None = None
    """Model tokens per raw token, from reported usage."""
    tool_cost: ToolCost | None = None


class Prompt(Frozen):
    """The caller's system prompt and tool registry, as they were published."""

    system: str | list[Json] | None = None
    preamble: tuple[Json, ...] = ()
    """System messages that opened the session."""
    system_tokens: int = 0
    tools: tuple[Json, ...] = ()
    tool_tokens: dict[str, int] = Field(default={})
    """Raw tokens by tool name, in the registry's order. A deferred tool has none here."""
    deferred_tokens: dict[str, int] = Field(default={})
    """Raw tokens of each deferred tool, once it is loaded."""
    size: int = 0
    """About the bytes of it all."""


class Plan(Frozen):
    """A fan-out."""

    tasks: tuple[Subtask, ...]
    calls: tuple[str, ...] = ()
    """For each task, the `fourfold_delegate` call that asked for it."""


class Ticket(Frozen):
    """One attempt at one turn."""

    turn_id: str
    digest: str
    mode: Mode
    attempt: int
    """The turn's sequence in the inbox. The latest one is the session's cursor."""
    deadline: Time


class Billed(Frozen):
    """The input tokens that the provider reported for the previous window. No token is in two of these."""

    fresh: int
    cache_read: int
    cache_write: int


class Surroundings(Frozen):
    """The latest `context` that a turn gave."""

    text: str
    n: int
    """The session's last message then."""


class Restart(Frozen):
    """What a turn follows on from, when that is not the session's last window."""

    window: Window
    pending: tuple[Message, ...] = ()
    repeated: Numbers = Numbers()
    """Those of the turn's messages that the session had already, and that are not indexed again."""


class Accepted(Frozen):
    """A turn's messages are stored."""

    type: Literal["accepted"] = "accepted"
    ticket: Ticket
    messages: tuple[Message, ...] = ()
    scope: str | None = None
    """The messages' scope, repeated so that an index need not fold the log."""
    setup: Setup | None = None
    """None when unchanged, like `prompt`."""
    prompt: Prompt | None = None
    context: Surroundings | None = None
    """None when unchanged."""
    billed: Billed | None = None
    reads_the_same: bool = False
    """`prompt` differs only in what the model has not been shown, so the window stands."""
    prices: dict[str, int] = Field(default={})
    """Raw tokens of the window's parts whose size was a guess, by reference, as reported usage shows them."""
    plan: Plan | None = None
    done: bool = False
    """An append that needs no worker ends here."""
    restart: Restart | None = None
    withdrawn: Numbers | None = None
    """Messages that leave recall and memories with this turn, as those of the turns that it replaces do."""

    @property
    def news(self) -> tuple[Message, ...]:
        """The messages that recall and memory may learn from."""
        known = (self.restart.repeated if self.restart else Numbers()) | (self.withdrawn or Numbers())
        return tuple(message for message in self.messages if not known.has(message.n)) if known else self.messages


class Found(Frozen):
    """One subtask of the open fan-out came back."""

    type: Literal["found"] = "found"
    index: int
    finding: Finding


class Joined(Frozen):
    """The fan-out is over. Later results change nothing."""

    type: Literal["joined"] = "joined"
    findings: tuple[Finding, ...]
    deadline: Time
    """For the rest of the turn, if the fan-out came from a tool call."""


class Windowed(Frozen):
    """A turn has its window. The outside answers that shaped it are recorded beside its parts."""

    type: Literal["windowed"] = "windowed"
    basis: int
    """The sequence of the commit whose state the workers saw."""
    answers: dict[str, Answer] = Field(default={})
    selection: Selection = Selection()
    findings: tuple[Finding, ...] = ()
    """One for each of the draft's reads, already filled into its parts."""
    draft: Draft
    receipt: Receipt
    sent: int
    """The request's raw tokens."""


class Failed(Frozen):
    """A turn ended without a window. Its messages stay, and enter the next one."""

    type: Literal["failed"] = "failed"
    error: Error


class Noted(Frozen):
    """A model wrote a note ahead of need."""

    type: Literal["noted"] = "noted"
    note: Note
    cost: NoteCost | None = None
    """If the caller paid for it. It is recorded even if the answer gave no new note."""


class Withdrawn(Frozen):
    """Messages leave the window, recall and memories. It comes between turns, and the log still has their text."""

    type: Literal["withdrawn"] = "withdrawn"
    numbers: Numbers
    cause: Literal["erased", "forgotten"]
    rest: dict[int, str] = Field(default={})
    """What the window still shows of a message, such as the other half of a request to forget."""
    scratchpad: str | None = None
    """Without what it repeated of them. None when unchanged."""
    unanswered: bool = False
    """The reply to the last of them has not come yet, and goes too."""


class Revised(Frozen):
    """An erased message was taken out of the commits between two of these, which stand in for the originals."""

    type: Literal["revised"] = "revised"
    done: bool = False
    changed: Numbers = Numbers()
    """The messages whose text is no longer as it was published."""
    began: int = 0
    """The session's first turn, by its sequence in the inbox."""


class Erased(Frozen):
    """A tombstone. It is all that is left of a log of any kind."""

    type: Literal["erased"] = "erased"
    cursor: int = 0
    """Turns up to this inbox sequence were erased too."""


Event = Annotated[
    Accepted | Found | Joined | Windowed | Failed | Noted | Withdrawn | Revised | Erased, Field(discriminator="type")
]


class OpenTurn(Frozen):
    """The turn that the workers have."""

    ticket: Ticket
    plan: Plan | None = None
    found: dict[int, Finding] = Field(default={})
    joined: tuple[Finding, ...] | None = None


class Outcome(Frozen):
    """How a turn ended."""

    turn_id: str
    digest: str
    mode: Mode
    seq: int
    """The commit that ended it."""
    retry: bool = False
    """It failed, and may be tried again."""


class State(Frozen):
    """All that a decision may know of a session. Its size depends on the budget, not on the log."""

    cursor: int = 0
    turns: int = 0
    """Attempts accepted so far."""
    messages: int = 0
    setup: Setup = Setup()
    prompt: Prompt = Prompt()
    pending: tuple[Message, ...] = ()
    """Stored, and not yet placed in a window."""
    window: Window = Window()
    context: Surroundings | None = None
    ahead: Note | None = None
    """The latest note that a model wrote."""
    note_costs: tuple[NoteCost, ...] = ()
    """Those that no receipt has had yet."""
    open: OpenTurn | None = None
    recent: tuple[Outcome, ...] = ()
    withdrawn: Numbers = Numbers()
    """Messages that were erased, forgotten or replaced. No model sees them again."""
    forgetting: bool = False
    """The next reply answers a request to forget, and may repeat what was to be forgotten."""


class Commit(Frozen):
    """One message of the log."""

    version: Literal[1] = 1
    """The stored format."""
    release: str
    """The Fourfold that wrote it."""
    at: Time
    event: Event
    redacted: bool = False
    """An erased message was taken out of it, so it is no longer what was decided or sent."""
    checkpoint: State | None = None
    """The state before `event`, less the prompt and whatever `event` replaces. A reader may start here."""
