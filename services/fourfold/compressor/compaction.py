"""The same values in fewer tokens."""

import re

from pydantic_core import from_json

from fourfold.window.blocks import as_blocks, recast
from fourfold_schemas.window import Part

_STRING_OR_SPACE = re.compile(r'("(?:[^"\\]++|\\.)*+")|[ \t]+')


def minified(text: str) -> str:
    """Single-line JSON without the spaces between its tokens. Nothing is parsed and rewritten, so 1.10 stays 1.10."""
    body = text.strip()
    if body[:1] not in ("{", "[") or "\n" in body or " " not in body:
        return text
    try:
        from_json(body)
    except ValueError:
        return text
    return _STRING_OR_SPACE.sub(r"\1", body)


def compacted(part: Part) -> Part:
    """A tool result with its single-line JSON minified. Any other text stays byte for byte."""
    content = part.block.get("content")
    if isinstance(content, str):
        shorter: object = minified(content)
    else:
        shorter = [b | {"text": minified(b["text"])} if b["type"] == "text" else b for b in as_blocks(content)]
    if not content or shorter == content:
        return part
    smaller = recast(part, "compact", part.block | {"content": shorter})
    return smaller if smaller.tokens < part.tokens else part
