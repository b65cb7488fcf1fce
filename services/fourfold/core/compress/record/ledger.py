"""The ledger: what each exact value of the record is worth, by how much and how recently it was used."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fourfold.core.compress.values import is_figure, is_identifier
from fourfold_schemas.handover import Fragment, ItemKind, RecordUnit

# Tuned on tau-bench and mini-SWE-agent runs.
HALF_LIFE = 120
"""Messages after which a use counts for half."""
_USE: dict[ItemKind, float] = {
    "call": 1.0,
    "user": 1.0,
    "aside": 1.0,
    "you": 0.3,
    "pasted": 0.5,
    "result": 0.08,
    "names": 0.15,
}
"""What one mention adds to a value's worth. A value that every JSON record repeats gains nothing by it, and content
that a call carries counts as pasted."""
_MOST_USE = 2.0
_UNUSED = 0.4
"""What an identifier is worth for being there at all, and less if it is one of many. Other values get a tenth."""
_IN_ROW = 3
"""The identifiers in a JSON result are what the next calls to the same API take, so they count this many times."""
_ASSOCIATION = 6
"""And up to this many times more, once the row's price, date or another of its values has come up."""
_FIGURE, _LINE = 1 / 3, 1.5
"""What a use counts for if it is of a figure, which is mostly said and left behind, or of a whole line of input."""
_WEIGHT = 2.0
"""Of the ledger, beside what fragments are worth for their words."""

_LEAST_LINE = 24
"""A line of a call's input that is this long is a value itself: a model often sends it again."""

_NO_FACTS = np.zeros((0, 5))

Mention = tuple[ItemKind, int, Sequence[str]]
"""Who used some values, and in which message."""


class Entries(NamedTuple):
    """One unit's part of the ledger."""

    mentions: list[Mention]
    values: list[str]
    """Those of each option, in order."""
    facts: NDArray[np.float64]
    """For each of them: its option, its message, what a use counts for, what it is worth unused, and its row."""
    rows: list[Fragment]
    """A value's row is its number among these, from 1, or 0."""


def entries_of(unit: RecordUnit, options: Sequence[Sequence[int]]) -> Entries:
    """`options` has the option of each fragment, by item."""
    mentions: list[Mention] = []
    rows: list[Fragment] = []
    facts: dict[tuple[int, str], tuple[float, ...]] = {}
    for item, own in zip(unit.items, options, strict=True):
        named, carried = dict[str, None](), dict[str, None]()
        for one, option in zip(item.fragments, own, strict=True):
            values = dict.fromkeys(_values_of(item.kind, one))
            (carried if item.kind == "call" and option else named).update(values)
            rows += [one] * (item.kind == "rows")
            unused = _UNUSED / math.sqrt(item.tables.get(one.table) or item.size or 1)
            for value in values:
                weight, is_id = _kind(value)
                row = len(rows) * (item.kind == "rows")
                facts[option, value] = option, item.n, weight, unused if is_id else unused / 10, row
        both: tuple[Mention, ...] = (item.kind, item.n, (*named,)), ("pasted", item.n, (*carried,))
        mentions += [mention for mention in both if item.kind in _USE and mention[2]]
    ordered = sorted(facts, key=lambda pair: pair[0])
    table = np.array([facts[pair] for pair in ordered], dtype=np.float64).reshape(-1, 5)
    return Entries(mentions, [value for _, value in ordered], table, rows)


class Ledger:
    """A line for each value of each option, in the order of the options."""

    def __init__(self, units: Sequence[Entries], firsts: Sequence[int], newer: Iterable[Mention], now: int) -> None:
        """Options are numbered through all units, and `firsts` has the first of each."""
        self._now, held = now, list(chain.from_iterable(unit.values for unit in units))
        self.numbers = dict(zip(dict.fromkeys(held), count()))
        """Of the distinct values."""
        options, messages, weights, unused, rows = np.concatenate([_NO_FACTS, *(unit.facts for unit in units)]).T
        sizes, uses = (
            [len(unit.values) for unit in units],
            self._uses([*(m for u in units for m in u.mentions), *newer]),
        )
        rows_before = np.repeat(np.cumsum([0, *(len(unit.rows) for unit in units)])[:-1], sizes)
        factors = self._row_factors([row for unit in units for row in unit.rows], uses.tolist())
        distinct, places = np.unique(messages, return_inverse=True)
        unused *= np.array([self._fade(n) for n in distinct.tolist()])[places]
        unused *= factors[np.where(rows, rows + rows_before, 0).astype(int)]

        self.options = (options + np.repeat(firsts[: len(units)], sizes)).astype(int)
        self.values = np.fromiter(map(self.numbers.__getitem__, held), int, len(held))
        self.worths = _WEIGHT * (np.minimum(uses[self.values], _MOST_USE) * weights + unused)
        """What each would add to a window that lacks it."""

    def _uses(self, mentions: Iterable[Mention]) -> NDArray[np.float64]:
        uses, numbers = [0.0] * (len(self.numbers) + 1), self.numbers
        for kind, n, values in mentions:
            weight = _USE.get(kind, 0) * self._fade(n)
            for value in values:
                uses[numbers.get(value, -1)] += weight
        return np.array(uses[:-1])

    def _row_factors(self, rows: Sequence[Fragment], uses: Sequence[float]) -> NDArray[np.float64]:
        spread = Counter(chain.from_iterable({row.text: row.values for row in rows}.values()))
        shares = {value: uses[self.numbers[value]] / times for value, times in spread.items()}
        nears = (sum([shares.get(value, 0) for value in row.values]) for row in rows)
        return np.array([1, *(_IN_ROW * (1 + _ASSOCIATION * min(1, near)) for near in nears)])

    def _fade(self, n: float) -> float:
        """NumPy's powers differ between processors, and replay must give the same window on any."""
        return float(0.5 ** ((self._now - n) / HALF_LIFE))


def _values_of(kind: ItemKind, one: Fragment) -> tuple[str, ...]:
    if kind != "call":
        return one.values
    lines = map(str.strip, one.text.splitlines())
    return (*one.values, *(line for line in lines if len(line) >= _LEAST_LINE and " " in line))


def _kind(value: str) -> tuple[float, bool]:
    if is_figure(value):
        return _FIGURE, False
    return (_LINE, False) if " " in value else (1, is_identifier(value))
