"""References: `m17` is a message, and `m17.2` its second block. They resolve only within their own session."""

import re

from fourfold.core.text.tokens import head
from fourfold.core.window.content import as_blocks, block_text, compact_json, inner
from fourfold.core.window.media import media_tokens
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ResultBlock, TextBlock, ThinkingBlock
from fourfold_schemas.window import Answer

_REF = re.compile(r"m?([1-9]\d{0,11})(?:\.([1-9]\d{0,5}))?", re.ASCII | re.IGNORECASE)


def reference(n: int, block: int, blocks: int) -> str:
    """`block` counts from 0, among the message's `blocks`."""
    return f"m{n}" if blocks == 1 else f"m{n}.{block + 1}"


def parse_reference(ref: str) -> tuple[int, int | None] | None:
    """The message number, and the block from 0 if one is named."""
    found = _REF.fullmatch(ref.strip())
    return (int(found[1]), int(found[2]) - 1 if found[2] else None) if found else None


def exact_text(blocks: list[Json]) -> str:
    """Stored blocks as text, with no value changed. Media and thinking have none."""
    return "\n".join(filter(None, map(_exact, blocks)))


def _exact(block: Json) -> str:
    if block["type"] in ThinkingBlock.TYPES or media_tokens(block) is not None:
        return ""
    if TextBlock.matches(block):
        return block_text(block)
    if block["type"] in (ResultBlock.TYPE, "document", "search_result"):
        return exact_text(inner(block))
    return compact_json(block)


def _media(blocks: list[Json]) -> list[Json]:
    return [item for block in blocks for item in ([block] if media_tokens(block) else _media(inner(block)))]


def page(ref: str, blocks: list[Json], offset: int, limit: int) -> Answer:
    """Up to `limit` raw tokens of a reference from character `offset`. Each image or PDF is a page after the text."""
    text, media = exact_text(blocks), _media(blocks)
    end = len(text) + len(media)
    if not 0 <= offset < max(end, 1):
        return Answer(content=f"{ref} ends at offset {end}.", is_error=True)
    if offset >= len(text) and media:
        content, after = [media[offset - len(text)]], offset + 1
    else:
        shown = head(text[offset:], limit) or text[offset : offset + 1]
        content, after = as_blocks(shown or "(empty)"), offset + len(shown)
    if after < end:
        content += as_blocks(f'[More: fourfold_recall {{"ref":"{ref}","offset":{after}}}]')
    return Answer(content=tuple(content))
