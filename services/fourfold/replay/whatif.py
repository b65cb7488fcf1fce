"""The same messages and outside answers, under another policy."""

from collections import Counter
from collections.abc import Iterable, Sequence

from fourfold.core.turn import Outside, propose, sealed
from fourfold.core.window.state import evolve
from fourfold.replay.costs import Meter
from fourfold.replay.playback import PlayedCommit
from fourfold.replay.usage import Values, missing
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import Comparison, Totals
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import Accepted, Event, Failed, Noted, State, Windowed
from fourfold_schemas.selection import Selection

MAX_FAILURES = 25
"""A failed turn's messages wait for the next. After this many failures in a row, the policy is refused."""
_EXAMPLES = 10
_NO_FINDING = Finding(status="not_found")

_CAVEATS = {
    "reads": "Some deep reads have no recorded finding that fits, so a plain excerpt stands in for each.",
    "recall": "More text leaves the window than when the searches ran. A live search might recall some of it.",
    "notes": "Model-written notes are offered as recorded. A live run would have written others.",
    "rescued": "Turns that were over budget now have windows, with no search hits, since none were recorded.",
    "wider": "Only recorded search hits are available, so a wider `recall` or `max_passages` may add nothing.",
    "server": "What Anthropic's server-side compression removes is not in the log, so it is not counted.",
}


class _Tally:
    """One side of the comparison."""

    def __init__(self) -> None:
        self._meter, self._sums = Meter(), Counter[str]()
        self._cost = self._everything = 0.0
        self._shown: State | None = None

    def take(self, before: State, event: Event, after: State) -> None:
        if row := self._meter.take(before, event):
            self._sums.update(windows=not row.failed, failed=row.failed, tokens=row.tokens, rewrites=row.rewritten)
            self._cost, self._everything = self._cost + row.cost, self._everything + row.everything_cost
            self._shown = None if row.failed else after

    def answered(self, used: Sequence[str]) -> list[str]:
        """Count the values that the reply to the last window used, and give those that it lacked."""
        shown, self._shown = self._shown, None
        if shown is None or not used:
            return []
        lost = missing(used, shown)
        self._sums.update(values_used=len(used), values_lost=len(lost))
        return lost

    def totals(self) -> Totals:
        return Totals(cost=round(self._cost, 2), everything_cost=round(self._everything, 2), **self._sums)


class _Branch:
    """The session as it would have gone. Replies stay as recorded, whatever the window."""

    def __init__(self, changes: Json) -> None:
        self.state, self.doubts = State(), Counter[str]()
        self.refusal: str | None = None
        self.newly_failed = 0
        self._changes, self._streak = changes, 0

    def event_for(self, played: PlayedCommit) -> Event:
        event = played.event
        if isinstance(event, Accepted) and (event.setup or not self.state.turns):
            setup = played.state.setup
            was, policy = setup.policy, setup.policy.merged(self._changes)
            reach = ("off", "session", "user").index
            self.doubts["wider"] |= policy.max_passages > was.max_passages or reach(policy.recall) > reach(was.recall)
            self.doubts["server"] |= "anthropic" in (policy.compression, was.compression)
            return event.model_copy(update={"setup": setup.model_copy(update={"policy": policy})})
        if isinstance(event, Windowed):
            return self._window(played, event)
        if isinstance(event, Failed) and event.error.type == "over_budget":
            return self._window(played, None)
        self.doubts["notes"] += isinstance(event, Noted)
        return event

    def _window(self, played: PlayedCommit, recorded: Windowed | None) -> Windowed | Failed:
        state, answers = self.state, recorded.answers if recorded else {}
        selection = self._narrowed(recorded.selection) if recorded else Selection()
        basis = state
        if recorded and (ahead := played.basis(recorded).state.ahead) is not state.ahead:
            basis = state.model_copy(update={"ahead": ahead})
        # A finding answers one question about one text, and is used for nothing else.
        reads = zip(recorded.draft.reads, recorded.findings, strict=False) if recorded else ()
        known = {(read.ref, read.text, read.question): finding for read, finding in reads}
        outside = Outside(
            answers, lambda _: selection, lambda read: known.get((read.ref, read.text, read.question), _NO_FINDING)
        )
        try:
            proposal = propose(basis, played.seq, outside)
            event = sealed(proposal, state)
        except FourfoldError as failure:
            return self._failed(played, failure, new=recorded is not None)
        self._streak = 0
        wanted = sum(finding is _NO_FINDING or bool(finding.quotes) for finding in proposal.findings)
        self.doubts["reads"] += wanted - sum(edit.type == "read" for edit in event.receipt.edits)
        self.doubts["rescued"] += recorded is None
        if recorded and played.asks and state.setup.policy.recall != "off":
            self.doubts["recall"] += event.draft.outside > recorded.draft.outside
        return event

    def _narrowed(self, selection: Selection) -> Selection:
        recall = self.state.setup.policy.recall
        if recall == "user" or "recall" not in self._changes:
            return selection
        kept = tuple(hit for hit in selection.history if recall == "session" and hit.n)
        return selection.model_copy(update={"history": kept})

    def _failed(self, played: PlayedCommit, failure: FourfoldError, new: bool) -> Failed:
        self._streak += new
        self.newly_failed += new and played.asks
        if new and not self.refusal:
            self.refusal = f"Turn {played.turn} is the first that would fail. {failure.error.message}"
        if self._streak >= MAX_FAILURES:
            raise FourfoldError.of("over_budget", f"{MAX_FAILURES} turns in a row get no window. {self.refusal}")
        return Failed(error=failure.error)


def compare(session: str, commits: Iterable[PlayedCommit], changes: Json) -> Comparison:
    """`changes` are laid over every policy that the session had."""
    branch, values, before, after = _Branch(changes), Values(), _Tally(), _Tally()
    lost: dict[str, None] = {}
    for played in commits:
        if isinstance(played.event, Accepted) and (messages := played.event.messages):
            used = values.used_by(messages)
            lost_anyway = set(before.answered(used))
            for value in after.answered(used):
                if value not in lost_anyway and len(lost) < _EXAMPLES:
                    lost[value] = None
            values.remember(messages)
        before.take(played.before, played.event, played.state)
        event = branch.event_for(played)
        state, branch.state = branch.state, evolve(branch.state, event, played.seq)
        after.take(state, event, branch.state)
    caveats = [text for name, text in _CAVEATS.items() if branch.doubts[name]]
    return Comparison(
        session=session,
        before=before.totals(),
        after=after.totals(),
        newly_failed=branch.newly_failed,
        lost=list(lost),
        caveats=[branch.refusal, *caveats] if branch.refusal else caveats,
    )
