"""One turn, from admission to window: write, select, compress, isolate, assemble.

Each stage gives the typed event that the next one takes, so the order is written here and nowhere else. A worker runs
one stage and publishes what it gives. `propose` runs them one after another, for replay, what-ifs and tests.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from pydantic_core import to_json

from fourfold.core.compress.decision import compress
from fourfold.core.select.plain import plain_selection
from fourfold.core.window.fallback import only_text, plain_draft
from fourfold.core.window.models import tightened
from fourfold.core.window.replies import reply_for
from fourfold.core.window.sealing import overrun, seal
from fourfold.core.window.state import evolve
from fourfold.core.write.admission import admit, ticket_for
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.isolation import Finding, Read
from fourfold_schemas.log import Event, Failed, State, Windowed
from fourfold_schemas.selection import Selection
from fourfold_schemas.subjects import DEFAULT_TENANT, Key
from fourfold_schemas.turns import Reply, Turn
from fourfold_schemas.window import Answer, Draft
from fourfold_schemas.work import CommitTurn, CompressTurn, IsolateTurn, Job, SelectTurn

_REPLANS = 3
_IN_PROCESS = Key.session(DEFAULT_TENANT, "in-process", None)


def after_write(key: Key, job: Job, answers: Mapping[str, Answer]) -> SelectTurn:
    """The messages are stored, and the calls to our own tools that need no search have their answers."""
    return SelectTurn(key=key, job=job, answers=dict(answers))


def after_select(task: SelectTurn, selection: Selection, answers: Mapping[str, Answer]) -> CompressTurn:
    """`answers` are those to the model's own searches."""
    return CompressTurn(key=task.key, job=task.job, answers={**task.answers, **answers}, selection=selection)


def compressed(task: CompressTurn, state: State, quick: bool = False) -> IsolateTurn | CommitTurn:
    """Only a draft with material that is too large to show goes by the isolator."""
    draft = compress(state, task.selection, task.answers, quick=quick)
    held = 0
    for _ in range(_REPLANS):  # The provider's rules may add to a draft, so it leaves room for that.
        if not (excess := overrun(state, task.answers, draft)):
            break
        held += excess
        draft = compress(tightened(state, held), task.selection, task.answers, quick=quick)
    onward = IsolateTurn if draft.reads else CommitTurn
    return onward(key=task.key, job=task.job, answers=task.answers, selection=task.selection, draft=draft)


def after_isolate(task: IsolateTurn, findings: Sequence[Finding]) -> CommitTurn:
    """`findings` has one for each of the draft's reads."""
    return CommitTurn(**dict(task), findings=tuple(findings))


def sealed(task: CommitTurn, state: State) -> Windowed:
    """The event that ends the turn. `reply_for` assembles the request from the state after it."""
    state = only_text(state) if task.draft.fallback == "bare" else state
    return seal(state, task.job.seq, task.answers, task.selection, task.draft, task.findings)


def plainly_selected(task: SelectTurn, state: State) -> CompressTurn:
    """This and the next two stand in for a stage that failed or ran out of time."""
    return after_select(task, plain_selection(state), {})


def plainly_compressed(task: CompressTurn | CommitTurn, state: State) -> CommitTurn:
    """Nothing comes after it, so its proposal is tried out before it is made."""

    def proposal(draft: Draft) -> CommitTurn:
        return CommitTurn(key=task.key, job=task.job, answers=task.answers, selection=task.selection, draft=draft)

    try:
        plain = proposal(plain_draft(state, task.selection, task.answers))
        event = sealed(plain, state)
        to_json([event, reply_for(evolve(state, event, 0), event)])
        return plain
    except FourfoldError:
        raise
    except Exception:
        draft = plain_draft(only_text(state), task.selection, task.answers)
        return proposal(draft.model_copy(update={"fallback": "bare"}))


def plainly_isolated(task: IsolateTurn) -> CommitTurn:
    """Each slot keeps the compressor's excerpt."""
    unread = Finding(status="failed", detail="The isolator failed or ran out of time, so this is its plain fallback.")
    return after_isolate(task, [unread] * len(task.draft.reads))


@dataclass(frozen=True)
class Outside:
    """What a turn learns from beyond its session's state. Workers look it up, and the log records it for replay."""

    answers: Mapping[str, Answer] = field(default_factory=dict)
    select: Callable[[State], Selection] = lambda state: Selection()
    read: Callable[[Read], Finding] = lambda read: Finding(status="not_found")
    plain: bool = False
    """Whether the compressor's fallback makes the window."""


def propose(state: State, seq: int, outside: Outside) -> CommitTurn:
    """Take the open turn of the state at `seq` through the moves. Raises `FourfoldError` if it gets no window."""
    if state.open is None:
        raise FourfoldError.of("invalid_request", f"No turn is open at commit {seq}.")
    written = after_write(_IN_PROCESS, Job(ticket=state.open.ticket, seq=seq), outside.answers)
    selected = after_select(written, outside.select(state), {})
    drafted = (plainly_compressed if outside.plain else compressed)(selected, state)
    if isinstance(drafted, IsolateTurn):
        return after_isolate(drafted, [outside.read(read) for read in drafted.draft.reads])
    return drafted


@dataclass
class LocalSession:
    """A session in one process, with a list as its log."""

    state: State = field(default_factory=State)
    events: list[Event] = field(default_factory=list)
    proposal: CommitTurn | None = None
    """What the moves proposed for the latest turn."""

    def commit(self, event: Event) -> None:
        self.events.append(event)
        self.state = evolve(self.state, event, len(self.events))

    def play(self, turn: Turn, now: datetime, outside: Outside) -> Reply | ErrorReply:
        """Raises `FourfoldError` for a turn that is refused before it is stored."""
        self.commit(admit(self.state, turn, ticket_for(turn, len(self.events) + 1, now, timeout=0), now))
        if self.state.open:
            try:
                self.proposal = propose(self.state, len(self.events), outside)
                self.commit(sealed(self.proposal, self.state))
            except FourfoldError as failure:
                self.commit(Failed(error=failure.error))
        return reply_for(self.state, self.events[-1])
