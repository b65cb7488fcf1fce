"""What a model's name implies, and the budget in raw tokens that follows from it."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from fourfold_schemas.log import Setup
from fourfold_schemas.turns import Usage


@dataclass(frozen=True)
class ModelTraits:
    window: int | None
    scale: float
    """Model tokens per o200k token."""
    binds_thinking: bool = True
    """Whether a thinking block is refused once anything before it has been edited."""
    compacts: bool = True
    """Whether the provider can summarise the conversation on its side."""


_MODELS = [
    (
        r"claude-(3|(opus|sonnet|haiku)-4($|-[0-5]\b|-\d{8}))",
        ModelTraits(200_000, 1.18, binds_thinking=False, compacts=False),
    ),
    (r"claude-(opus|sonnet)-4-6", ModelTraits(1_000_000, 1.18, binds_thinking=False)),
    (r"claude-[a-z]+-4-[7-9]", ModelTraits(1_000_000, 1.5, binds_thinking=False)),
    (r"claude-[a-z]+-5", ModelTraits(1_000_000, 1.5)),
    (r"gpt-4o", ModelTraits(128_000, 1.05)),
    (r"gpt-4\.1", ModelTraits(1_000_000, 1.05)),
    (r"gpt-5", ModelTraits(272_000, 1.05)),
    (r"^o[134]\b", ModelTraits(200_000, 1.05)),
]
_UNKNOWN = ModelTraits(None, max(model.scale for _, model in _MODELS))

_CALIBRATION_FLOOR = 1000
"""In a smaller request the provider's fixed overhead swamps the ratio."""


@lru_cache(maxsize=256)
def model_named(name: str | None) -> ModelTraits:
    return next((model for pattern, model in _MODELS if re.search(pattern, (name or "").lower())), _UNKNOWN)


def scale_of(setup: Setup) -> float:
    return setup.policy.token_scale or setup.measured_scale or model_named(setup.model).scale


def budget_of(setup: Setup) -> int:
    """The budget in the model's tokens."""
    window, policy = model_named(setup.model).window, setup.policy
    return policy.budget if window is None else min(policy.budget, window - policy.reply_tokens)


def raw(setup: Setup, tokens: int) -> int:
    """The raw tokens that fit in `tokens` of the model's."""
    return math.floor(tokens / scale_of(setup) - 1e-9 * (scale_of(setup) != 1))


def scaled(setup: Setup, tokens: int) -> int:
    """Raw tokens in the model's."""
    return math.ceil(tokens * scale_of(setup))


def raw_budget(setup: Setup) -> int:
    return raw(setup, budget_of(setup))


def calibrated(setup: Setup, sent: int, usage: Usage) -> float | None:
    """The measured scale once the provider has reported `usage` for a request of `sent` raw tokens.

    It rises at once and falls by halves, since only an undercount can break the budget.
    """
    parts = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
    reported = usage.prompt_tokens or sum(part or 0 for part in parts)
    if sent < _CALIBRATION_FLOOR or not reported or setup.policy.compression != "fourfold":
        return setup.measured_scale
    seen = min(4.0, max(1.0, 1.03 * reported / sent))
    before = setup.measured_scale or model_named(setup.model).scale
    return math.ceil(100 * max(seen, (seen + before) / 2) - 1e-6) / 100
