"""What one request may hold, other than tokens."""

from collections.abc import Iterable
from dataclasses import dataclass

import pydantic_core

from fourfold.core.window.models import ModelTraits
from fourfold_schemas.window import Part

MB = 1_000_000
MANY_IMAGES, MAX_SIDE_AMONG_MANY = 20, 2000
_SPARE = MB
"""For the fields that the caller adds, and the spaces that its JSON may have."""
_PART_BYTES = 64


@dataclass(frozen=True)
class RequestLimits:
    size: int
    """Bytes of the prompt and the messages."""
    image_size: int
    """Characters of base64."""
    images: int
    pages: int
    """Of all PDFs together."""
    side: int | None = 8000
    """Pixels. None where the provider scales any image down, however many there are."""


def limits_of(model: ModelTraits) -> RequestLimits:
    """A model that is neither Anthropic's nor OpenAI's gets Anthropic's lower ones, which are the strictest."""
    size = {"bedrock": 20, "vertex": 30, None: 32}[model.host] * MB
    if model.name.startswith("gpt-"):
        return RequestLimits(size - _SPARE, 20 * MB, images=500, pages=100, side=None)
    most = 600 if model.name.startswith("claude") and (model.window or 0) > 200_000 else 100
    return RequestLimits(size - _SPARE, (5 if model.host else 10) * MB, images=most, pages=most)


def size_of_parts(parts: Iterable[Part]) -> int:
    sent = [(part.block, part.extra) for part in parts]
    return len(pydantic_core.to_json(sent)) + _PART_BYTES * len(sent)
