"""Markdown tables, so that a row is never shown without the names of its columns."""

import re
from bisect import bisect
from collections.abc import Iterable
from typing import NamedTuple

Span = tuple[int, int]

_ROW_CHARACTERS = 400
_TABLE = re.compile(
    r"^(?P<header>(?=[^\n]*\|)[^\n]+\n(?=[^\n]*\|)[ \t>|]*+:?-++[ \t|:-]*+\r?)(?:\n(?=[^\n]*\|)[^\n]+)++", re.MULTILINE
)


class _Table(NamedTuple):
    start: int
    rows: int
    """Where its header ends."""
    end: int


class Tables:
    def __init__(self, text: str) -> None:
        found = _TABLE.finditer(text) if "|" in text else ()
        self._text, self._tables = text, [_Table(one.start(), one.end("header"), one.end()) for one in found]
        self._starts = [table.start for table in self._tables]

    def lead_in(self, at: int) -> str:
        """What a reader who starts at offset `at` has missed of the table there: its header, and the row's start."""
        if not (table := self._around(at)):
            return ""
        if at < table.rows:
            return self._text[table.start : at].lstrip()
        row = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return f"{self._text[table.start : table.rows].strip()}\n{_in_brief(row)}"

    def completed(self, spans: Iterable[Span]) -> list[Span]:
        """Quotes that start in a table, taken back to the start of their row and preceded by its header."""
        whole: list[Span] = []
        for start, end in spans:
            if table := self._around(start):
                row = self._text.rfind("\n", 0, start) + 1
                start = row if start - row < _ROW_CHARACTERS else start
                whole.append((table.start, table.rows))
            whole.append((start, end))
        joined: list[Span] = []
        for start, end in sorted(whole):
            if joined and start <= joined[-1][1] + bool(self._around(start)):
                start, end = joined[-1][0], max(end, joined.pop()[1])
            joined.append((start, end))
        return joined

    def _around(self, at: int) -> _Table | None:
        place = bisect(self._starts, at)
        return self._tables[place - 1] if place and at < self._tables[place - 1].end else None


def _in_brief(cells: str) -> str:
    """The cells before a cut in a long row keep their places, so that the rest stays under the right columns."""
    return re.sub(r"((?:\\\||[^|]){40})(?:\\\||[^|])+", r"\1… ", cells.lstrip())
