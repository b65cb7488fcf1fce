"""The counts behind every figure. They are whole numbers, so what was added can be taken out again exactly."""

from datetime import datetime
from operator import add, neg
from typing import NamedTuple

from fourfold.replay.costs import Bill, Tariff
from fourfold_schemas.base import Json

_NANO = 10**9


class Sums(NamedTuple):
    turns: int = 0
    failures: int = 0
    rewrites: int = 0
    fallbacks: int = 0
    estimated: int = 0
    unpriced: int = 0
    tokens: int = 0
    cached_tokens: int = 0
    everything_tokens: int = 0
    money: int = 0
    """In billionths of a dollar."""
    everything_money: int = 0
    cost: int = 0
    """In hundredths of an uncached input token."""
    everything_cost: int = 0

    def plus(self, other: "Sums") -> "Sums":
        return Sums._make(map(add, self, other))

    def negated(self) -> "Sums":
        return Sums._make(map(neg, self))

    def figures(self) -> Json:
        """The fields of `Figures`."""
        counts = ("turns", "failures", "rewrites", "fallbacks", "estimated", "unpriced")
        found = {name: getattr(self, name) for name in (*counts, "tokens", "cached_tokens", "everything_tokens")}
        ours, everything = self.cost, self.everything_cost
        if self.turns - self.failures > self.unpriced:
            ours, everything = self.money, self.everything_money
            found |= {"cost_usd": ours / _NANO, "everything_usd": everything / _NANO}
            found |= {"saved_usd": (everything - ours) / _NANO}
        return found | {
            "cache_share": self.cached_tokens / self.tokens if self.tokens else None,
            "cost_tokens": self.cost / 100,
            "everything_cost_tokens": self.everything_cost / 100,
            "saved_share": 1 - ours / everything if everything else None,
        }


def priced(tariff: Tariff, at: datetime, ours: Bill, everything: Bill, estimated: bool) -> Sums:
    (cost, money), (everything_cost, everything_money) = tariff.price(ours, at), tariff.price(everything, at)
    return Sums(
        estimated=estimated,
        unpriced=money is None,
        tokens=ours.tokens,
        cached_tokens=ours.read,
        everything_tokens=everything.tokens,
        money=round((money or 0) * _NANO),
        everything_money=round((everything_money or 0) * _NANO),
        cost=round(cost * 100),
        everything_cost=round(everything_cost * 100),
    )


def beside_report(reported: Bill, ours: Bill, everything: Bill, rewritten: bool) -> Bill:
    """Sending everything, given what the provider said of our window.

    It is the report plus the estimated difference, so an error in counting is never taken for a saving. Where our
    unchanged prefix missed the cache, as it does once that expires, the longer one would have missed it too.
    """
    tokens = max(0, reported.tokens + everything.tokens - ours.tokens)
    hit = reported.read or rewritten
    read = min(tokens, max(0, reported.read + everything.read - ours.read)) if hit else 0
    fresh = min(tokens - read, reported.fresh) if reported.written else tokens - read
    return Bill(fresh, read, tokens - read - fresh)
