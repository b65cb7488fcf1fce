"""What a tenant's windows cost, and what they saved. Every figure is of input."""

from datetime import date

from fourfold_schemas.base import Frozen


class Figures(Frozen):
    """Sums over turns that asked for a window. Sizes are in the model's tokens."""

    turns: int = 0
    failures: int = 0
    rewrites: int = 0
    fallbacks: int = 0
    """Windows that a move's plain fallback made."""
    estimated: int = 0
    """Windows with no usage from the provider, whose tokens and cost are Fourfold's estimates."""
    unpriced: int = 0
    """Windows for a model that was not named, or has no listed price. The money leaves them out."""
    tokens: int = 0
    cached_tokens: int = 0
    everything_tokens: int = 0
    """The whole conversation with every tool on every turn. It was never sent, so it is always an estimate."""
    cache_share: float | None = None
    cost_usd: float | None = None
    """At list prices. Null if no window is priced, like `everything_usd` and `saved_usd`."""
    everything_usd: float | None = None
    saved_usd: float | None = None
    """Below zero if rewrites cost more than they spared."""
    cost_tokens: float = 0
    """The cost in uncached input tokens, which every window has."""
    everything_cost_tokens: float = 0
    saved_share: float | None = None
    """Of the money if any window is priced, and otherwise of `everything_cost_tokens`."""


class DayFigures(Figures):
    day: date
    """In UTC."""
    model: str | None


class ModelFigures(Figures):
    model: str | None


class SessionFigures(Figures):
    session: str


class Overview(Frozen):
    """The sessions that the log holds. An erased or expired one counts for nothing."""

    tenant: str
    since: date | None
    """The first day that is counted. Null counts all."""
    complete: bool
    """False while the gateway is still reading the log. Ask again."""
    total: Figures
    days: list[DayFigures]
    """A row for each day and model, newest first."""
    models: list[ModelFigures]
    costliest: list[SessionFigures]
    troubled: list[SessionFigures]
    """By failures, and then by fallbacks."""
    refused: int = 0
    """Turns of the last days that were refused before they were stored. `GET /v1/refusals` lists them."""
