"""What windows cost under prompt caching, beside sending the whole conversation every time."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from fourfold.core.window.catalogue import Prices, prices_of
from fourfold.core.window.content import published_total, total
from fourfold.core.window.models import scale_of
from fourfold_schemas.inspection import TurnRow
from fourfold_schemas.log import Accepted, Event, Failed, Prompt, Setup, State, Windowed
from fourfold_schemas.receipt import Receipt

_USUAL = Prices(fresh=1, cache_read=0.1, cache_write=1.25, cache_write_1h=2)
"""For a model that the table does not list."""


@dataclass(frozen=True, slots=True)
class Bill:
    """One request's input, in the model's tokens."""

    fresh: int = 0
    read: int = 0
    written: int = 0

    @property
    def tokens(self) -> int:
        return self.fresh + self.read + self.written


@dataclass(frozen=True, slots=True)
class Tariff:
    """All of a session's setup that a price depends on."""

    model: str | None
    cache: str
    scale: float

    @classmethod
    def of(cls, setup: Setup) -> Self:
        return cls(setup.model, setup.policy.cache, scale_of(setup))

    def expected(self, tokens: int, cached: int) -> Bill:
        """The bill for a request whose first `cached` tokens are unchanged. Expiry is not foreseen."""
        cached = min(cached, tokens)
        return Bill(fresh=tokens) if self.cache == "off" else Bill(read=cached, written=tokens - cached)

    def price(self, bill: Bill, at: datetime) -> tuple[float, float | None]:
        """In uncached input tokens, and in dollars if the model is listed."""
        listed = prices_of(self.model, at, bill.tokens) if self.model else None
        prices = listed or _USUAL
        write = prices.cache_write_1h if self.cache == "1h" else prices.cache_write
        cost = prices.fresh * bill.fresh + prices.cache_read * bill.read + write * bill.written
        return round(cost / prices.fresh, 2), cost / 1e6 if listed else None


def prompt_tokens(prompt: Prompt) -> int:
    return prompt.system_tokens + sum(prompt.tool_tokens.values())


@dataclass(slots=True)
class Meter:
    """Its two counts are all that it needs to carry on from the middle of a log."""

    published: int = 0
    """Raw tokens of the conversation so far."""
    cached: int = 0
    """Raw tokens that sending everything would have left in the cache."""

    def take(self, before: State, event: Event) -> TurnRow | None:
        """The row for an event that ends a turn which asked for a window."""
        if isinstance(event, Accepted):
            self.accept(event, prompt_tokens(before.prompt))
        if before.open is None or before.open.ticket.mode != "window":
            return None
        if not isinstance(event, Windowed):
            return TurnRow(turn=before.turns, failed=True) if isinstance(event, Failed) else None
        tariff, receipt, at = Tariff.of(before.setup), event.receipt, before.open.ticket.deadline
        ours, everything = self.bills(tariff, prompt_tokens(before.prompt), receipt)
        return TurnRow(
            turn=before.turns,
            tokens=receipt.tokens,
            budget=receipt.budget,
            claims={claim: size for claim, size in receipt.claims.items() if claim != "reply"},
            rewritten=receipt.rewritten,
            warnings=len(receipt.warnings),
            cost=tariff.price(ours, at)[0],
            everything=everything.tokens,
            everything_cost=tariff.price(everything, at)[0],
        )

    def accept(self, event: Accepted, prompt: int) -> None:
        """What a client edits away or compacts, it would not have sent either."""
        if restart := event.restart:
            kept = restart.window.outside + total(restart.window.parts) + published_total(restart.pending)
            self.published = min(self.published, kept) if event.withdrawn else 0
            self.cached = min(self.cached, prompt + self.published)
        self.published += published_total(message for message in event.messages if not message.preamble)
        self.cached = 0 if event.prompt else self.cached

    def bills(self, tariff: Tariff, prompt: int, receipt: Receipt) -> tuple[Bill, Bill]:
        """For a window, and for sending everything in its place."""
        whole = prompt + self.published
        everything = tariff.expected(math.ceil(whole * tariff.scale), math.ceil(self.cached * tariff.scale))
        self.cached = whole
        return tariff.expected(receipt.tokens, receipt.cached_tokens), everything
