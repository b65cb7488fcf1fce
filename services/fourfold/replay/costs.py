"""What windows cost under prompt caching, beside sending the whole conversation every time."""

from dataclasses import dataclass
from datetime import datetime

from fourfold.core.window.catalogue import Prices, prices_of
from fourfold.core.window.content import published_total
from fourfold.core.window.models import scaled
from fourfold_schemas.inspection import TurnRow
from fourfold_schemas.log import Accepted, Event, Failed, Setup, State, Windowed

_USUAL = Prices(fresh=1, cache_read=0.1, cache_write=1.25, cache_write_1h=2)
"""For a model that the table does not list."""


def cost_of(setup: Setup, at: datetime, tokens: int, cached: int) -> float:
    """A request's cost in uncached input tokens, at its model's own cache prices. Expiry is not priced."""
    if setup.policy.cache == "off":
        return tokens
    prices = (prices_of(setup.model, at, tokens) if setup.model else None) or _USUAL
    write = prices.cache_write_1h if setup.policy.cache == "1h" else prices.cache_write
    return round((prices.cache_read * cached + write * (tokens - cached)) / prices.fresh, 2)


@dataclass
class Meter:
    """Its two counts are all that it needs to carry on from the middle of a log."""

    published: int = 0
    """Raw tokens of every message so far."""
    cached: int = 0
    """Raw tokens that sending everything would have left in the cache."""

    def take(self, before: State, event: Event) -> TurnRow | None:
        """The row for an event that ends a turn which asked for a window."""
        if isinstance(event, Accepted):
            self.published += published_total(message for message in event.messages if not message.preamble)
            self.cached = 0 if event.prompt else self.cached
        if before.open is None or before.open.ticket.mode != "window":
            return None
        if not isinstance(event, Windowed):
            return TurnRow(turn=before.turns, failed=True) if isinstance(event, Failed) else None
        setup, prompt, receipt = before.setup, before.prompt, event.receipt
        at = before.open.ticket.deadline
        claims = {claim: size for claim, size in receipt.claims.items() if claim != "reply"}
        tokens = sum(claims.values())
        whole = prompt.system_tokens + sum(prompt.tool_tokens.values()) + self.published
        everything, cached, self.cached = scaled(setup, whole), scaled(setup, self.cached), whole
        return TurnRow(
            turn=before.turns,
            tokens=tokens,
            budget=receipt.budget,
            claims=claims,
            rewritten=receipt.rewritten,
            warnings=len(receipt.warnings),
            cost=cost_of(setup, at, tokens, receipt.cached_tokens),
            everything=everything,
            everything_cost=cost_of(setup, at, everything, cached),
        )
