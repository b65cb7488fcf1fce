"""What a model's name implies, and the budget in raw tokens that follows from it."""

import math
import re
from dataclasses import dataclass
from functools import lru_cache

from fourfold.core.window.catalogue import Host, host_of, plain_name, window_of
from fourfold_schemas.log import Setup, State
from fourfold_schemas.policy import Policy

# Model tokens per o200k token, as users of each tokenizer report them.
NEW_CLAUDE_SCALE, OLD_CLAUDE_SCALE, OPENAI_SCALE = 1.5, 1.18, 1.05
_GPT_REPLY = 128_000
"""From GPT-5 on, this much of the window is for the reply alone."""
_DEFAULT_REPLY = Policy().reply_tokens

_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:-(\d)(?!\d))?")
_OPENAI = re.compile(r"(?:chat)?gpt-|o[134]\b|codex-")
_LARGE_GPT = re.compile(r"gpt-(?:[5-9]|\d\d+\b)")
_STRICT_TEMPLATE = re.compile(r"gemma|mi[sx]tral|ministral|llama-?2|qwen-?3\.[5-9]")


@dataclass(frozen=True)
class ModelTraits:
    """The defaults are those of an unknown model."""

    name: str = ""
    """As its maker spells it."""
    host: Host | None = None
    window: int | None = None
    scale: float = NEW_CLAUDE_SCALE
    """Model tokens per o200k token."""
    binds_thinking: bool = True
    """Whether a thinking block is refused once anything before it has been edited."""
    compacts: bool = True
    """Whether the provider can summarise the conversation on its side."""
    defers_tools: bool = False
    system_role: bool = True
    """Whether it takes a system message after the conversation has begun."""
    strict_template: bool = False
    """Whether its chat template refuses two messages of one role, even from two named speakers."""


@lru_cache(maxsize=256)
def model_named(given: str | None) -> ModelTraits:
    if not given:
        return ModelTraits()
    name, host, window = plain_name(given), host_of(given), window_of(given)
    if claude := _CLAUDE.search(name):
        version = int(claude[1]), int(claude[2] or 0)
        return ModelTraits(
            name,
            host,
            window or (1_000_000 if version >= (4, 6) else 200_000),
            NEW_CLAUDE_SCALE if version >= (4, 7) else OLD_CLAUDE_SCALE,
            binds_thinking=version >= (5, 0),
            compacts=version >= (4, 6),
            defers_tools=version >= (4, 5),
            system_role=version >= (4, 8),
        )
    if _OPENAI.match(name):
        shared = window and window > 2 * _GPT_REPLY and _LARGE_GPT.match(name)
        return ModelTraits(name, host, window - _GPT_REPLY if window and shared else window, OPENAI_SCALE)
    strict = bool(_STRICT_TEMPLATE.search(name))
    return ModelTraits(name, host, window, system_role=not strict, strict_template=strict)


def scale_of(setup: Setup) -> float:
    return setup.policy.token_scale or setup.measured_scale or model_named(setup.model).scale


def reply_tokens(setup: Setup) -> int:
    """What is held back for the reply. The default gives way in a window that it would all but fill."""
    window, wanted = model_named(setup.model).window, setup.policy.reply_tokens
    return min(wanted, window // 4) if window and wanted == _DEFAULT_REPLY else wanted


def budget_of(setup: Setup) -> int:
    """The budget in the model's tokens."""
    window = model_named(setup.model).window
    return setup.policy.budget if window is None else min(setup.policy.budget, window - reply_tokens(setup))


def raw(setup: Setup, tokens: int) -> int:
    """The raw tokens that fit in `tokens` of the model's."""
    return math.floor(tokens / scale_of(setup) - 1e-9 * (scale_of(setup) != 1))


def scaled(setup: Setup, tokens: int) -> int:
    """Raw tokens in the model's."""
    return math.ceil(tokens * scale_of(setup))


def raw_budget(setup: Setup) -> int:
    return raw(setup, budget_of(setup))


def tightened(state: State, tokens: int) -> State:
    """`state` with a budget that is smaller by these raw tokens."""
    setup = state.setup
    policy = setup.policy.model_copy(update={"budget": budget_of(setup) - scaled(setup, tokens + 1)})
    return state.model_copy(update={"setup": setup.model_copy(update={"policy": policy})})
