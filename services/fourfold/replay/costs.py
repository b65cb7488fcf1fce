"""What windows cost under prompt caching, beside sending the whole conversation every time."""

from dataclasses import dataclass

from fourfold.core.window.content import published_total
from fourfold.core.window.models import scaled
from fourfold_schemas.inspection import TurnRow
from fourfold_schemas.log import Accepted, Event, Failed, State, Windowed

PRICES = {"5m": (0.1, 1.25), "1h": (0.1, 2.0), "off": (1.0, 1.0)}
"""A token read from the cache and one written to it, in uncached input tokens. Expiry is not priced."""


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
        read, write = PRICES[setup.policy.cache]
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
            cost=round(read * receipt.cached_tokens + write * (tokens - receipt.cached_tokens), 2),
            everything=everything,
            everything_cost=round(read * cached + write * (everything - cached), 2),
        )
