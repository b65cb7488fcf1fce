"""The words that may be a memory's source: what a person wrote, and nothing that was put beside it."""

import re

from fourfold.core.window.intake import blocks_of
from fourfold_schemas.blocks import TextBlock
from fourfold_schemas.messages import Message

# A wrapper that is never closed runs to the end, so that no search starts twice over the same text.
_INJECTED = re.compile(r"<(fourfold_\w{1,32}|system[-_]reminder)>.*?(?:</\1>|\Z)", re.DOTALL)


def text_of(message: Message) -> str:
    """Its text blocks. Tool results, documents and context that a backend sent back are left out."""
    texts = (_INJECTED.sub("", block["text"]) for block in blocks_of(message) if TextBlock.matches(block))
    return "\n".join(texts).strip()


def spoken(message: Message) -> str:
    return text_of(message) if message.role == "user" else ""
