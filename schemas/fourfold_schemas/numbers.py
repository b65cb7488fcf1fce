"""Sets of message numbers."""

from bisect import bisect_right
from collections.abc import Iterable
from math import inf
from typing import Self

from fourfold_schemas.base import Frozen


class Numbers(Frozen):
    """Its size follows the gaps between the numbers, and not their count."""

    runs: tuple[tuple[int, int], ...] = ()
    """The first and last number of each run, in order."""

    @classmethod
    def of(cls, numbers: Iterable[int]) -> Self:
        return cls._joined((n, n) for n in numbers)

    @classmethod
    def _joined(cls, runs: Iterable[tuple[int, int]]) -> Self:
        joined: list[tuple[int, int]] = []
        for first, last in sorted(runs):
            if joined and first <= joined[-1][1] + 1:
                joined[-1] = joined[-1][0], max(last, joined[-1][1])
            else:
                joined.append((first, last))
        return cls(runs=tuple(joined))

    def __bool__(self) -> bool:
        return bool(self.runs)

    def __or__(self, other: Self) -> Self:
        return self._joined(self.runs + other.runs) if other else self

    def has(self, n: int) -> bool:
        at = bisect_right(self.runs, (n, inf))
        return at > 0 and n <= self.runs[at - 1][1]

    def each(self) -> list[int]:
        return [n for first, last in self.runs for n in range(first, last + 1)]
