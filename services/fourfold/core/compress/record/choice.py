"""Which fragments fit: those worth most for their tokens, each with all that it may not be shown without."""

import heapq
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from fourfold.core.compress.record.ledger import Ledger
from fourfold.core.compress.record.links import CORE, Spot, is_reply, links_of
from fourfold.core.compress.record.rendering import Shown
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
_FULL_SENTENCE = 10
"""Tokens below which a fragment says too little for all of its worth."""
_REPEATED, _ALIKE = 0.1, 0.3
"""The factors for words that a later unit has too, and has with other numbers."""

_DIGITS = str.maketrans("", "", "0123456789")
_UNIT_TOKENS, _ITEM_TOKENS = 3, 4
"""About what labels, and the mark of a gap, add."""


@dataclass(slots=True, eq=False)
class _Option:
    """A unit's least form, or one more fragment of it."""

    spot: Spot
    tokens: float = 0
    worth: float = 0
    values: dict[str, float] = field(default_factory=dict)
    needs: list["_Option"] = field(default_factory=list)
    extras: list["_Option"] = field(default_factory=list)

    def gain(self, covered: Collection[str]) -> float:
        if not self.values:
            return self.worth
        return self.worth + sum([worth for value, worth in self.values.items() if value not in covered])


class Bar(NamedTuple):
    worth: float
    """What a token of the record must bring."""
    replies: float = 1
    """The factor for the worth of a reply that nothing else needs."""


class Picked(NamedTuple):
    groups: list[list[Spot]]
    """Best first. Each needs only what is before it."""
    owed: int | None
    """How many of them go with what the window shows already. None if some of that did not fit."""


class Chooser:
    def __init__(self, units: Sequence[RecordUnit], in_view: Collection[int], ledger: Ledger, now: int) -> None:
        """The units at the places `in_view` are in the window as they are."""
        self._units, self._in_view = units, in_view
        self._replies = {at for at, unit in enumerate(units) if is_reply(unit)}
        self._cores = [_Option(Spot(at)) for at in range(len(units))]
        self._options: dict[Spot, _Option] = {core.spot: core for core in self._cores}
        later_calls, later_words = set[str](), set[str]()
        for core, unit in zip(reversed(self._cores), reversed(units), strict=True):
            share = max(
                (_SUPERSEDED[c.effect] if c.key in later_calls and c.subjects else 1 for c in unit.calls), default=1
            )
            self._rate(core, unit, ledger, now - unit.n, share, later_words)
            later_calls.update(call.key for call in unit.calls)
        for spot in _news(units):
            self._options[spot].worth += _NEWS / (1 + (now - units[spot.unit].n) / _AGE["call"])
        for spot, needed in links_of(units, in_view).items():
            self._options[spot].needs += [self._options[other] for other in needed]

    def tokens(self, units: Iterable[int]) -> float:
        return sum(option.tokens for at in units for option in (self._cores[at], *self._cores[at].extras))

    def _rate(self, core: _Option, unit: RecordUnit, ledger: Ledger, age: int, share: float, later: set[str]) -> None:
        done = sum(_CALL[call.effect] + _FAILED * call.failed for call in unit.calls)
        core.tokens, core.worth = _UNIT_TOKENS, share * done / (1 + age / _AGE["call"])
        for place, item in enumerate(unit.items):
            fade = share / (1 + age / _AGE.get(item.kind, _RESULT_AGE))
            is_shown = item.kind in ("call", "result", "rows", "pasted") or any(one.is_core for one in item.fragments)
            core.tokens += (_ITEM_TOKENS + len(item.label) // 5) * is_shown
            for index, one in enumerate(item.fragments):
                spot, option = Spot(core.spot.unit, place, index), core
                if not one.is_core:
                    heading = len(one.table) / 4 / min(item.tables.get(one.table, 1), 3)
                    option = _Option(spot, heading + (not is_shown), needs=[core])
                    core.extras.append(option)
                self._options[spot] = option
                option.tokens += one.tokens
                if one.worth:
                    shape = one.text.translate(_DIGITS)
                    repeats = _REPEATED if one.text in later else _ALIKE if shape in later else 1
                    option.worth += one.worth * fade * repeats * min(1, one.tokens / _FULL_SENTENCE)
                    later.update((one.text, shape))
                option.values |= ledger.worths(item, one)

    def choose(
        self,
        limit: float,
        bar: Bar,
        visible: Iterable[str],
        settled: Mapping[int, Shown | None],
        *,
        bars_rest: bool = True,
    ) -> Picked:
        """Fill `limit` raw tokens.

        What is `settled` is shown already, and no more of those units can be. What it and the units in view need
        comes first, however little that is worth.
        Any other token must be worth `bar`, and more as the record fills, since a full window is rewritten sooner.
        """
        covered, groups, left = set(visible), list[list[Spot]](), limit
        shown = list(self._shown(settled))
        taken = set(shown)
        barred = {o for at in settled for o in (self._cores[at], *self._cores[at].extras) if bars_rest} - taken
        covered.update(*(option.values for option in shown if option.spot.unit not in self._in_view))
        queue: list[tuple[float, Spot]] = []

        def rated(option: _Option, options: Sequence[_Option]) -> float:
            return _best_rate(option, options, covered) * (bar.replies if option.spot.unit in self._replies else 1)

        def offer(option: _Option) -> None:
            if rate := rated(option, [option]):
                heapq.heappush(queue, (-rate, option.spot))

        def take(options: Sequence[_Option]) -> None:
            nonlocal left
            left -= sum(option.tokens for option in options)
            taken.update(options)
            groups.append([option.spot for option in options])
            for option in options:
                covered.update(option.values)
            for extra in (extra for option in options for extra in option.extras if extra not in taken):
                offer(extra)

        is_true = True
        for needed in (needed for option in shown for needed in option.needs):
            if needed not in taken and (options := _with_needs(needed, taken, barred, left)):
                take(options)
            is_true &= needed in taken
        owed = len(groups) if is_true else None
        for core in self._cores:
            for option in core.extras if core in taken else [core]:
                if option not in taken and option not in barred:
                    offer(option)
        while queue and left > 2 and -queue[0][0] >= bar.worth * (2 - left / limit):
            was, spot = heapq.heappop(queue)
            if (option := self._options[spot]) in taken or not (options := _with_needs(option, taken, barred, left)):
                continue
            if (rate := rated(option, options)) < -was * 0.999:
                heapq.heappush(queue, (-rate, spot))
            else:
                take(options)
        return Picked(groups, owed)

    def _shown(self, settled: Mapping[int, Shown | None]) -> Iterator[_Option]:
        """Newest first."""
        for at in sorted({*self._in_view, *settled}, reverse=True):
            core, items, places = self._cores[at], self._units[at].items, settled.get(at)
            if at in self._in_view:
                yield from (core, *core.extras)
            elif places is not None:
                yield core
                yield from (
                    o
                    for o in core.extras
                    if (o.spot.item, items[o.spot.item].fragments[o.spot.fragment].place) in places
                )


def _news(units: Sequence[RecordUnit]) -> Iterator[Spot]:
    seen = set[str]()
    for at, unit in enumerate(units):
        for place, item in enumerate(unit.items):
            new = (
                [index for index, one in enumerate(item.fragments) if one.text not in seen]
                if item.kind == "rows"
                else []
            )
            if 2 * len(new) < item.size and any(call.effect == "change" for call in unit.calls):
                yield from (Spot(at, place, index) for index in new)
            seen.update(item.fragments[index].text for index in new)


def _with_needs(first: _Option, taken: Collection[_Option], barred: Collection[_Option], limit: float) -> list[_Option]:
    """An option with all that it still needs, or nothing if any of that is barred or it takes more than `limit`."""
    found, seen, tokens = [first], {first}, first.tokens
    for option in found:
        for needed in option.needs:
            if needed not in seen and needed not in taken:
                seen.add(needed)
                found.append(needed)
                tokens += needed.tokens
        if tokens > limit or option in barred:
            return []
    return found


def _best_rate(first: _Option, options: Sequence[_Option], covered: Collection[str]) -> float:
    """Worth for each token. A unit may be worth its least form only for the sake of its best fragments."""
    gain, tokens = sum([option.gain(covered) for option in options]), sum([option.tokens for option in options])
    if first.spot.item == CORE:
        extras = ((extra.gain(covered), extra.tokens) for extra in first.extras if extra not in options)
        for rate, size in sorted(((more / size, size) for more, size in extras), reverse=True):
            if rate <= gain / tokens:
                break
            gain, tokens = gain + rate * size, tokens + size
    return gain / tokens
