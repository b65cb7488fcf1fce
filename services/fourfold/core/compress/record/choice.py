"""Which options fit: those worth most for their tokens, each with all that it may not be shown without."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

import numpy as np

from fourfold.core.compress.record.ranking import Ranking
from fourfold.core.compress.record.rendering import Shown

_NOTHING = 1e-12
"""What rounding may leave of a worth, once all of it has been taken off."""


class Bar(NamedTuple):
    worth: float
    """What a token of the record must bring."""
    replies: float = 1
    """The factor for the worth of a reply that nothing else needs."""


class Picked(NamedTuple):
    groups: list[list[int]]
    """Best first. Each needs only what is before it."""
    owed: int | None
    """How many of them go with what the window shows already. None if some of that did not fit."""


def choose(
    ranking: Ranking,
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
    shown = list(_shown(ranking, settled))
    barred = {option for at in settled if bars_rest for option in ranking.options[at]}.difference(shown)
    choice = _Choice(ranking, limit, bar, _Gains(ranking, visible, shown), set(shown), barred)
    is_true = True
    for needed in (needed for option in shown for needed in ranking.needs.get(option, ())):
        if needed not in choice.taken and (options := choice.with_needs(needed)):
            choice.take(options)
        is_true &= needed in choice.taken
    owed = len(choice.groups) if is_true else None
    choice.fill()
    return Picked(choice.groups, owed)


def by_unit(ranking: Ranking, groups: Iterable[Iterable[int]]) -> dict[int, set[tuple[int, int]]]:
    """The fragments beyond its least form, by item and place, for each unit that is chosen."""
    chosen: dict[int, set[tuple[int, int]]] = {}
    for option in (option for group in groups for option in group):
        shown = chosen.setdefault(at := ranking.units[option], set())
        if option != ranking.options[at].start:
            shown.add(ranking.places[option])
    return chosen


def _shown(ranking: Ranking, settled: Mapping[int, Shown | None]) -> Iterator[int]:
    """Newest first."""
    for at in sorted({*ranking.in_view, *settled}, reverse=True):
        options, places = ranking.options[at], settled.get(at)
        if at in ranking.in_view:
            yield from options
        elif places is not None:
            yield options.start
            yield from (option for option in options[1:] if ranking.places[option] in places)


class _Gains:
    """What each option would add. A value adds nothing once the window has it."""

    def __init__(self, ranking: Ranking, visible: Iterable[str], shown: Sequence[int]) -> None:
        ledger, size = ranking.ledger, len(ranking.tokens)
        covered = np.zeros(len(ledger.numbers), dtype=bool)
        covered[[ledger.numbers[value] for value in ledger.numbers.keys() & visible]] = True
        recorded = [option for option in shown if ranking.units[option] not in ranking.in_view]
        covered[ledger.values[np.isin(ledger.options, recorded)]] = True
        lacking = ~covered[ledger.values]
        options, values, worths = ledger.options[lacking], ledger.values[lacking], ledger.worths[lacking]
        self.of: list[float] = (np.bincount(options, worths, size) + ranking.worths).tolist()
        self._values, self._by_option = values.tolist(), np.searchsorted(options, np.arange(size + 1)).tolist()
        order = np.argsort(values, kind="stable")
        self._holders, self._worths = options[order].tolist(), worths[order].tolist()
        self._by_value = np.searchsorted(values[order], np.arange(len(covered) + 1)).tolist()
        self._covered = set[int]()

    def cover(self, option: int) -> None:
        for value in self._values[self._by_option[option] : self._by_option[option + 1]]:
            if value not in self._covered:
                self._covered.add(value)
                for line in range(self._by_value[value], self._by_value[value + 1]):
                    self.of[self._holders[line]] -= self._worths[line]


class _Choice:
    """An option's rate only falls as others are taken, so it is rated again only when it heads the queue."""

    def __init__(
        self, ranking: Ranking, limit: float, bar: Bar, gains: _Gains, taken: set[int], barred: Collection[int]
    ) -> None:
        self._ranking, self._limit, self._bar, self._gains = ranking, limit, bar, gains
        self._left, self.taken, self._barred = limit, taken, barred
        self.groups: list[list[int]] = []
        self._queue: list[tuple[float, int]] = []

    def fill(self) -> None:
        for at, options in enumerate(self._ranking.options):
            if options.start in self.taken:
                self._offer_fragments(at)
            elif options.start not in self._barred:
                self._offer(options.start, self._rate([options.start]))
        queue = self._queue
        while queue and self._left > 2 and -queue[0][0] >= self._bar.worth * (2 - self._left / self._limit):
            was, option = heappop(queue)
            if option in self.taken or not (group := self.with_needs(option)):
                continue
            if (rate := self._rate(group)) < -was * 0.999:
                self._offer(option, rate)
                continue
            self.take(group)
            for one in group:
                if one == self._ranking.options[at := self._ranking.units[one]].start:
                    self._offer_fragments(at)

    def take(self, group: list[int]) -> None:
        self.taken.update(group)
        self.groups.append(group)
        for option in group:
            self._left -= self._ranking.tokens[option]
            self._gains.cover(option)

    def with_needs(self, first: int) -> list[int]:
        """An option with all that it still needs, or nothing if any of that is barred or it does not fit."""
        ranking, group, seen, tokens = self._ranking, [first], {first}, 0.0
        for option in group:
            if (tokens := tokens + ranking.tokens[option]) > self._left or option in self._barred:
                return []
            for needed in (ranking.options[ranking.units[option]].start, *ranking.needs.get(option, ())):
                if needed not in self.taken and needed not in seen:
                    seen.add(needed)
                    group.append(needed)
        return group

    def _offer(self, option: int, rate: float) -> None:
        if rate > _NOTHING and rate >= self._bar.worth:
            heappush(self._queue, (-rate, option))

    def _offer_fragments(self, at: int) -> None:
        gains, tokens, factor = self._gains.of, self._ranking.tokens, self._factor(at)
        for option in self._ranking.options[at][1:]:
            if option not in self.taken and option not in self._barred:
                self._offer(option, gains[option] / tokens[option] * factor)

    def _rate(self, group: Sequence[int]) -> float:
        """Worth for each token. A unit may be worth its least form only for the sake of its best fragments."""
        gains, sizes, gain, tokens = self._gains.of, self._ranking.tokens, 0.0, 0.0
        for option in group:
            gain, tokens = gain + gains[option], tokens + sizes[option]
        options = self._ranking.options[at := self._ranking.units[group[0]]]
        if group[0] == options.start:
            least = gain / tokens
            better = [(rate, sizes[o]) for o in options if (rate := gains[o] / sizes[o]) > least and o not in group]
            for rate, size in sorted(better, reverse=True):
                if rate <= gain / tokens:
                    break
                gain, tokens = gain + rate * size, tokens + size
        return gain / tokens * self._factor(at)

    def _factor(self, at: int) -> float:
        return self._bar.replies if at in self._ranking.replies else 1
