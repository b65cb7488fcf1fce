"""The same values in fewer tokens."""

import re

from pydantic_core import from_json

from fourfold.core.compress.shrink.tables import folded
from fourfold.core.window.content import as_blocks, block_text, inner, recast, reworded
from fourfold_schemas.blocks import TextBlock, ToolReferenceBlock
from fourfold_schemas.window import Part

_UNSPACED = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"|[^ \t"]++)++')


def minified(text: str) -> str:
    """Single-line JSON without the spaces between its tokens. Nothing is parsed and rewritten, so 1.10 stays 1.10."""
    body = text.strip()
    if body[:1] not in ("{", "[") or "\n" in body or " " not in body:
        return text
    try:
        from_json(body)
    except ValueError:
        return text
    return "".join(_UNSPACED.findall(body))


def compacted(part: Part) -> Part:
    """A tool result with its single-line JSON minified. Any other text stays byte for byte."""
    content = part.block.get("content")
    if isinstance(content, str):
        shorter: object = minified(content)
    else:
        shorter = [b | {"text": minified(b["text"])} if TextBlock.matches(b) else b for b in as_blocks(content)]
    if not content or shorter == content:
        return part
    smaller = recast(part, "compact", part.block | {"content": shorter})
    return smaller if smaller.tokens < part.tokens else part


def loads_tools(part: Part) -> bool:
    """Whether a result holds the references that load deferred tools."""
    return any(ToolReferenceBlock.matches(block) for block in inner(part.block))


def tabled(part: Part, where: str) -> Part:
    """A text result as tables or folded log lines, if that saves a tenth or more."""
    if any(not TextBlock.matches(block) for block in inner(part.block)):
        return part
    text = block_text(part.block)
    if (shorter := folded(text)) == text:
        return part
    smaller = reworded(part, "excerpt", f"[Folded; exact text: {where}]\n{shorter}")
    return smaller if smaller.tokens < 0.9 * part.tokens else part
