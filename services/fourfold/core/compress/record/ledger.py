"""The ledger: what each exact value of the record is worth, by how much and how recently it was used."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from fourfold.core.compress.values import is_figure, is_identifier
from fourfold_schemas.handover import Fragment, ItemKind, RecordItem, RecordUnit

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

Mention = tuple[ItemKind, int, Iterable[str]]
"""Who used some values, and in which message."""


def values_of(kind: ItemKind, one: Fragment) -> tuple[str, ...]:
    if kind != "call":
        return one.values
    return (
        *one.values,
        *(line for line in map(str.strip, one.text.splitlines()) if len(line) >= _LEAST_LINE and " " in line),
    )


class Ledger:
    def __init__(self, units: Sequence[RecordUnit], newer: Iterable[Mention], now: int) -> None:
        items = [item for unit in units for item in unit.items]
        mentions: list[Mention] = []
        for item in (item for item in items if item.kind in _USE):
            carried = [one for one in item.fragments if item.kind == "call" and not one.is_core]
            named = (one for one in item.fragments if item.kind != "call" or one.is_core)
            mentions.append((item.kind, item.n, {value for one in named for value in values_of(item.kind, one)}))
            mentions += [("pasted", item.n, {v for one in carried for v in values_of("call", one)})] * bool(carried)
        self._now, self._use = now, dict[str, float]()
        for kind, n, values in (*mentions, *newer):
            weight = _USE.get(kind, 0) * self._fade(n)
            for value in values:
                self._use[value] = self._use.get(value, 0) + weight
        rows = {one.text: one.values for item in items if item.kind == "rows" for one in item.fragments}
        self._spread = Counter(value for values in rows.values() for value in values)
        self._kinds: dict[str, tuple[float, bool]] = {}

    def worths(self, item: RecordItem, one: Fragment) -> dict[str, float]:
        """What each value of a fragment would add to a window that lacks it."""
        if not (values := values_of(item.kind, one)):
            return {}
        base = _UNUSED / math.sqrt(item.tables.get(one.table) or item.size or 1) * self._fade(item.n)
        if item.kind == "rows":
            near = sum(self._use.get(value, 0) / self._spread[value] for value in values)
            base *= _IN_ROW * (1 + _ASSOCIATION * min(1, near))
        worths = {}
        for value in values:
            weight, is_id = self._kinds.get(value) or self._kinds.setdefault(value, _kind(value))
            worths[value] = _WEIGHT * (
                min(self._use.get(value, 0), _MOST_USE) * weight + (base if is_id else base / 10)
            )
        return worths

    def _fade(self, n: int) -> float:
        return float(0.5 ** ((self._now - n) / HALF_LIFE))


def _kind(value: str) -> tuple[float, bool]:
    if is_figure(value):
        return _FIGURE, False
    return (_LINE, False) if " " in value else (1, is_identifier(value))
