"""What a fault run sent and saw, and the pure checker that judges it."""

from collections import Counter
from dataclasses import dataclass, field

MIN_WINDOW_SHARE = 0.95
MIN_REWRITE_SHARE = 0.03


@dataclass
class Turn:
    """A turn that JetStream acknowledged. Each of its messages is unique, and the last holds `mark`."""

    turn_id: str
    texts: list[str]
    heard: list[dict] = field(default_factory=list)
    """Every reply that arrived while the faults went on."""
    recorded: dict | None = None
    """The reply that a fresh process gave afterwards."""
    replayed: dict | None = None
    """The request rebuilt from the log alone."""
    mark: str = ""
    faults: list[str] = field(default_factory=list)
    """Why a provider would refuse the recorded window."""


@dataclass
class Session:
    name: str
    turns: list[Turn] = field(default_factory=list)
    transcript: list[str] = field(default_factory=list)


@dataclass
class History:
    planned_turns: int
    planned_faults: int
    sessions: list[Session] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    planned_errands: int = 0
    errands: Counter = field(default_factory=Counter)
    waits: Counter = field(default_factory=Counter)
    """What errands met, and tried again after."""
    erased: dict[str, str] = field(default_factory=dict)
    """By user, a word that must be nowhere in their logs."""
    broken: list[str] = field(default_factory=list)
    """Promises that an errand, the audit or the model saw broken."""

    @property
    def turns(self):
        return [turn for session in self.sessions for turn in session.turns]

    @property
    def receipts(self):
        return [turn.recorded["receipt"] for turn in self.turns if "receipt" in (turn.recorded or {})]

    def summary(self):
        outcomes = Counter(turn.recorded.get("error", {}).get("type", "window") for turn in self.turns if turn.recorded)
        rewrites = sum(receipt["rewritten"] for receipt in self.receipts)
        plain = sum("fallback" in str(receipt["warnings"]) for receipt in self.receipts)
        return (
            f"{len(self.turns)} turns over {len(self.sessions)} sessions {dict(outcomes)}, {rewrites} rewrites, "
            f"{plain} fallbacks, errands {dict(self.errands)} that waited for {dict(self.waits)}"
        )


def check(history):
    """Every broken promise, one line each."""
    problems = [problem for session in history.sessions for problem in _check_session(session)]
    problems += [f"broken: {promise}" for promise in history.broken]
    turns = history.turns
    windows = sum("request" in (turn.recorded or {}) for turn in turns)
    if len(turns) < history.planned_turns or windows < MIN_WINDOW_SHARE * history.planned_turns:
        problems.append(f"no progress: {len(turns)} turns and {windows} windows of {history.planned_turns} planned")
    if len(history.faults) < history.planned_faults:
        problems.append(f"too gentle: {len(history.faults)} faults of {history.planned_faults} planned")
    if (errands := history.errands.total()) < history.planned_errands:
        problems.append(f"no progress: {errands} errands of {history.planned_errands} planned")
    if (rewrites := sum(receipt["rewritten"] for receipt in history.receipts)) < MIN_REWRITE_SHARE * len(turns):
        problems.append(f"too gentle: {rewrites} rewrites")
    return problems


def _check_session(session):
    sent = [text for turn in session.turns for text in turn.texts]
    expected, stored = Counter(sent), Counter(session.transcript)
    yield from (f"lost: {text[:40]}" for text in expected - stored)
    yield from (f"doubled: {text[:40]}" for text in stored - expected)
    if expected == stored and sent != session.transcript:
        yield f"reordered: {session.name}"
    for turn in session.turns:
        if problem := _check_turn(turn):
            yield f"{problem}: {session.name} {turn.turn_id}"


def _check_turn(turn):
    reply = turn.recorded or {}
    if "request" not in reply and reply.get("error", {}).get("type") in (None, "not_found"):
        return "unanswered"
    if any("request" in heard and heard != reply for heard in turn.heard):
        return "two different replies"
    if "request" not in reply:
        return None
    if turn.mark not in str(reply["request"]["messages"][-1]):
        return "wrong window"
    if turn.faults:
        return f"invalid ({turn.faults[0]})"
    return None if turn.replayed == reply["request"] else "does not replay"
