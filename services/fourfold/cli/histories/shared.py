"""What the readers have in common."""

from collections.abc import Callable
from typing import Any

from fourfold.core.window.content import as_blocks
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ResultBlock
from fourfold_schemas.errors import FourfoldError

Say = Callable[[str], object]
"""Tells the person what a reader left out, and why."""


def refusal(message: str) -> FourfoldError:
    return FourfoldError.of("invalid_request", message)


def has_results(content: Any) -> bool:
    return isinstance(content, list) and any(isinstance(item, dict) and ResultBlock.matches(item) for item in content)


def results_joined(messages: list[Json]) -> list[Json]:
    """The results of one reply's calls in one message, as they were sent."""
    joined: list[Json] = []
    for message in messages:
        if joined and has_results(message["content"]) and has_results(joined[-1]["content"]):
            joined[-1] = joined[-1] | {"content": as_blocks(joined[-1]["content"]) + message["content"]}
        else:
            joined.append(message)
    return joined
