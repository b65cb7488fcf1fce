"""Windows and prices of models, from the table that the genai-prices package ships. Nothing is fetched."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

Host = Literal["bedrock", "vertex"]

_BEDROCK = re.compile(r"^(?:[a-z-]+\.)?(?:anthropic|openai|meta|mistral|amazon|cohere|deepseek|qwen|google)\.")
_RELEASE = re.compile(r"-v\d+:\d+.*$|(?<=\d)-v1$|@.*$|\[\w+\]$")


@dataclass(frozen=True)
class Prices:
    """US dollars for a million input tokens."""

    fresh: float
    cache_read: float
    cache_write: float
    cache_write_1h: float


def host_of(name: str) -> Host | None:
    """The cloud that a spelling belongs to, if its limits are lower than the maker's."""
    name = name.lower()
    if "bedrock" in name or _BEDROCK.match(name.rpartition("/")[2]):
        return "bedrock"
    return "vertex" if "@" in name[1:] or name.startswith(("vertex", "publishers/", "projects/")) else None


def plain_name(name: str) -> str:
    """The maker's own name for a model that Bedrock, Vertex or a router spells its own way."""
    name = _RELEASE.sub("", _BEDROCK.sub("", name.strip().lower().rpartition("/")[2]))
    name = name.removeprefix("ft:").removeprefix("anthropic:").removeprefix("openai:")
    if name.startswith(("claude", "gpt-")):
        name = name.partition(":")[0]
    return name.replace(".", "-") if name.startswith("claude") else name


def window_of(name: str) -> int | None:
    return next((entry.context_window for entry in _entries(name) if entry.context_window), None)


def prices_of(name: str, at: datetime, tokens: int) -> Prices | None:
    """For a request of `tokens`, since some models cost more past a size. A price that is not listed is no discount."""
    from genai_prices.types import TieredPrices

    listed = next((entry.get_prices(at) for entry in _entries(name)), None)

    def price(kind: str) -> float | None:
        value = vars(listed).get(f"{kind}_mtok") if listed else None
        if isinstance(value, TieredPrices):
            value = next((tier.price for tier in reversed(value.tiers) if tokens > tier.start), value.base)
        return None if value is None else float(value)

    if not (fresh := price("input")):
        return None
    read, write = price("cache_read"), price("cache_write") or fresh
    return Prices(fresh, fresh if read is None else read, write, price("cache_write_1h") or write)


@lru_cache(maxsize=256)
def _entries(name: str) -> "list[ModelInfo]":
    """The maker's entry, and then those of hosts that list the name as it was given."""
    from genai_prices.data import providers

    plain = plain_name(name)
    makers = [provider for provider in providers if provider.model_match and provider.model_match.is_match(plain)]
    found = [provider.find_model(plain) for provider in makers]
    if not any(found) or "/" in name:
        found += [provider.find_model(name.lower()) for provider in providers]
    return [entry for entry in found if entry]
