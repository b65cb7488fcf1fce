"""One session's usage. It keeps numbers, and none of the session's text."""

from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime

from fourfold.replay.costs import Bill, Meter, Tariff, prompt_tokens
from fourfold.replay.overview.sums import Sums, beside_report, priced
from fourfold_schemas.log import Accepted, Commit, Failed, Setup, Windowed

Row = tuple[date, str | None]
"""A day and a model."""

_UNSET = Tariff.of(Setup())


@dataclass(frozen=True, slots=True)
class _Estimate:
    """The latest window, until a later turn says what it was billed."""

    row: Row
    tariff: Tariff
    at: datetime
    ours: Bill
    everything: Bill
    rewritten: bool
    sums: Sums


class Account:
    __slots__ = ("_attempts", "_copied", "_estimate", "_meter", "_open", "_prompt", "_tariff", "name", "rows")

    def __init__(self, name: str) -> None:
        self.name = name
        self.rows: dict[Row, Sums] = {}
        self._attempts = array("q")
        """Each turn's sequence in the inbox. A copy of the turn, in a branch or a revision, has the same."""
        self._meter, self._tariff, self._prompt = Meter(), _UNSET, 0
        self._open: int | None = None
        """The turn that waits for a window."""
        self._copied = False
        """Whether the latest turn is counted in another session."""
        self._estimate: _Estimate | None = None

    @property
    def origin(self) -> int | None:
        """The same for a session and all that branched from it."""
        return self._attempts[0] if self._attempts else None

    def has(self, attempt: int) -> bool:
        at = bisect_left(self._attempts, attempt)
        return at < len(self._attempts) and self._attempts[at] == attempt

    def since(self, day: date) -> Sums:
        total = Sums()
        for row, sums in self.rows.items():
            total = total.plus(sums) if row[0] >= day else total
        return total

    def take(self, commit: Commit, elsewhere: Callable[[int], bool]) -> list[tuple[Row, Sums]]:
        """What a commit adds. `elsewhere` says whether another session has counted a turn."""
        event, changes = commit.event, []
        if isinstance(event, Accepted):
            changes = list(self._accepted(event, elsewhere))
        elif isinstance(event, Windowed | Failed) and self._attempts and self._open == self._attempts[-1]:
            changes = list(self._ended(event, commit.at))
        for row, sums in changes:
            self.rows[row] = self.rows.get(row, Sums()).plus(sums)
        return changes

    def _accepted(self, event: Accepted, elsewhere: Callable[[int], bool]) -> Iterator[tuple[Row, Sums]]:
        attempt = event.ticket.attempt
        if self._attempts and attempt <= self._attempts[-1]:
            return  # A stand-in, written when a message was erased.
        self._copied = elsewhere(attempt)
        self._attempts.append(attempt)
        self._open = attempt if event.ticket.mode == "window" else None
        if (billed := event.billed) and (was := self._estimate):
            reported, self._estimate = Bill(billed.fresh, billed.cache_read, billed.cache_write), None
            everything = beside_report(reported, was.ours, was.everything, was.rewritten)
            yield was.row, priced(was.tariff, was.at, reported, everything, estimated=False).plus(was.sums.negated())
        self._meter.accept(event, self._prompt)
        self._tariff = Tariff.of(event.setup) if event.setup else self._tariff
        self._prompt = prompt_tokens(event.prompt) if event.prompt else self._prompt

    def _ended(self, event: Windowed | Failed, at: datetime) -> Iterator[tuple[Row, Sums]]:
        self._open, tariff = None, self._tariff
        row = (at.astimezone(UTC).date(), tariff.model)
        if isinstance(event, Failed):
            if not self._copied:
                yield row, Sums(turns=1, failures=1)
            return
        ours, everything = self._meter.bills(tariff, self._prompt, event.receipt)
        if not self._copied:
            sums, rewritten = priced(tariff, at, ours, everything, estimated=True), event.receipt.rewritten
            self._estimate = _Estimate(row, tariff, at, ours, everything, rewritten, sums)
            yield row, sums._replace(turns=1, rewrites=rewritten, fallbacks=_fell_back(event))


def _fell_back(event: Windowed) -> bool:
    unread = any(finding.status == "failed" for finding in event.findings)
    return bool(event.draft.fallback or event.selection.fallback or unread)
