"""What each option of the record is worth now, and what it needs. Options are numbered through all units."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate

from fourfold.core.compress.record.ledger import Ledger, Mention
from fourfold.core.compress.record.links import CORE, Spot, is_reply, links_of
from fourfold.core.compress.record.sheets import sheet_of
from fourfold.core.compress.signs import Effect
from fourfold_schemas.handover import ItemKind, RecordUnit

# Tuned on tau-bench and mini-SWE-agent runs.
_CALL: dict[Effect, float] = {"change": 4.0, "run": 2.5, "read": 0.8}
_FAILED = 1.0
_SUPERSEDED: dict[Effect, float] = {"change": 1, "run": 0.8, "read": 0.4}
"""The factor for a call that was made again later. One that names nothing, such as taking from a queue, is new."""
_NEWS = 1.5
"""The worth of a row by which a change's result differs from what was read before."""
_AGE: dict[ItemKind, int] = {"user": 400, "aside": 200, "notes": 400, "you": 60, "call": 80}
_RESULT_AGE = 40
"""Messages after which a fragment is worth half. It fades ever more slowly, so old units shorten before they leave."""
_REPEATED, _ALIKE = 0.1, 0.3
"""The factors for words that a later unit has too, and has with other numbers."""


class Ranking:
    def __init__(
        self, units: Sequence[RecordUnit], in_view: Collection[int], newer: Iterable[Mention], now: int
    ) -> None:
        """The units at the places `in_view` are in the window as they are. `newer` are its other values."""
        self.in_view, self._sheets = in_view, [sheet_of(unit) for unit in units]
        self.replies = {at for at, unit in enumerate(units) if is_reply(unit)}
        self._firsts = list(accumulate((len(sheet.places) for sheet in self._sheets), initial=0))
        self.options = list(map(range, self._firsts, self._firsts[1:]))
        """Of each unit. The first is its least form."""
        self.units = [at for at, options in enumerate(self.options) for _ in options]
        self.places = [place for sheet in self._sheets for place in sheet.places]
        self.tokens = [tokens for sheet in self._sheets for tokens in sheet.tokens]
        self.ledger = Ledger([sheet.entries for sheet in self._sheets], self._firsts, newer, now)
        self.worths = self._worths(units, now)
        """Apart from their values."""
        self.needs = self._needs(units)
        """Apart from its own unit's least form."""

    def _option(self, spot: Spot) -> int:
        at, item, fragment = spot
        return self._firsts[at] + (0 if item == CORE else self._sheets[at].options[item][fragment])

    def _worths(self, units: Sequence[RecordUnit], now: int) -> list[float]:
        worths, later_calls, later = [0.0] * len(self.tokens), set[str](), set[str]()
        for at in reversed(range(len(units))):
            calls, first, age = units[at].calls, self._firsts[at], now - units[at].n
            share = max((_SUPERSEDED[c.effect] if c.key in later_calls and c.subjects else 1 for c in calls), default=1)
            later_calls.update(call.key for call in calls)
            done = sum(_CALL[call.effect] + _FAILED * call.failed for call in calls)
            worths[first] = share * done / (1 + age / _AGE["call"])
            for option, kind, worth, text, shape in self._sheets[at].wordings:
                repeats = _REPEATED if text in later else _ALIKE if shape in later else 1
                worths[first + option] += worth * repeats * share / (1 + age / _AGE.get(kind, _RESULT_AGE))
                later.add(text)
                later.add(shape)
        for spot in _news(units):
            worths[self._option(spot)] += _NEWS / (1 + (now - units[spot.unit].n) / _AGE["call"])
        return worths

    def _needs(self, units: Sequence[RecordUnit]) -> dict[int, list[int]]:
        needs: dict[int, list[int]] = {}
        for first, sheet in zip(self._firsts, self._sheets, strict=False):
            for option, needed in sheet.needs:
                needs.setdefault(first + option, []).append(first + needed)
        for spot, other in links_of(units, [sheet.statements for sheet in self._sheets], self.in_view):
            needs.setdefault(self._option(spot), []).append(self._option(other))
        return needs


def _news(units: Sequence[RecordUnit]) -> Iterator[Spot]:
    seen = set[str]()
    for at, unit in enumerate(units):
        for place, item in enumerate(unit.items):
            if item.kind == "rows":
                new = [index for index, one in enumerate(item.fragments) if one.text not in seen]
                if 2 * len(new) < item.size and any(call.effect == "change" for call in unit.calls):
                    yield from (Spot(at, place, index) for index in new)
                seen.update([one.text for one in item.fragments])
