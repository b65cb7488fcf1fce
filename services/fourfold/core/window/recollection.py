"""Recalled exchanges as one transcript: each message once, in order, under its day, and with every gap marked."""

from collections.abc import Callable, Iterable, Iterator
from datetime import date, datetime

from fourfold_schemas.selection import PIECES, Hit

GAP = "[…]"
_GAP_TOKENS, _DAY_TOKENS = 2, 10
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class Recollection:
    """Exchanges overlap, and one may abridge a message that another has whole. The longer form is kept."""

    def __init__(self, hits: Iterable[Hit] = ()) -> None:
        self._lines: dict[str, tuple[Hit, int]] = {}
        self._messages: set[tuple[str, int]] = set()
        self._days: set[tuple[str, date | None]] = set()
        for hit in hits:
            self.add(hit)

    def add(self, hit: Hit) -> None:
        for line, tokens in self._new(hit):
            self._lines[line.origin] = line, tokens
            self._messages.add(_message(line))
            self._days.add(_heading(line))

    def cost(self, hit: Hit) -> int:
        """About how many raw tokens `hit` would add."""
        text, messages, days = 0, set(), set()
        for line, tokens in self._new(hit):
            text += tokens - self._lines.get(line.origin, (line, 0))[1]
            messages.add(_message(line))
            days.add(_heading(line))
        messages -= self._messages
        gaps = 0
        for session, n in messages:
            follows = (session, n - 1) in messages or (session, n - 1) in self._messages
            gaps += 1 - follows - ((session, n + 1) in self._messages)
        return text + _GAP_TOKENS * gaps + (_DAY_TOKENS - _GAP_TOKENS) * len(days - self._days)

    @property
    def lines(self) -> list[Hit]:
        return [line for run in self._runs() for line in run]

    def written(self, shown: Callable[[Hit], str]) -> Iterator[str]:
        last: Hit | None = None
        for run in self._runs():
            for line in run:
                if last is None or day(line.at) != day(last.at):
                    yield from [f"[{day(line.at)}]"] if line.at else []
                elif line.session != last.session:
                    yield f"[{day(line.at)}, another conversation]"
                elif line is run[0]:
                    yield GAP
                yield shown(last := line)

    def _new(self, hit: Hit) -> Iterator[tuple[Hit, int]]:
        own = hit.tokens - sum(line.tokens for line in hit.around)
        for line, tokens in ((hit, own), *((line, line.tokens) for line in hit.around)):
            if line.origin not in self._lines or tokens > self._lines[line.origin][1]:
                yield line, tokens

    def _runs(self) -> list[list[Hit]]:
        """Neighbouring messages stay together, even where two sessions ran at the same time."""
        runs: list[list[Hit]] = []
        for line in sorted((line for line, _ in self._lines.values()), key=lambda line: (line.session, line.place)):
            session, n = _message(line)
            if runs and _message(runs[-1][-1]) in ((session, n), (session, n - 1)):
                runs[-1].append(line)
            else:
                runs.append([line])
        return sorted(runs, key=lambda run: run[0].at.timestamp() if run[0].at else 0)


def day(at: datetime | None) -> str:
    """The day where the speaker was, which is the one that their "tomorrow" counts from."""
    return f"{_WEEKDAYS[at.weekday()]} {at.date()}" if at else ""


def _heading(line: Hit) -> tuple[str, date | None]:
    return line.session, line.at.date() if line.at else None


def _message(line: Hit) -> tuple[str, int]:
    return line.session, line.place // PIECES
