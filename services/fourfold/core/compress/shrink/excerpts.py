"""An oversized block becomes its start and its end, with a reference to the rest."""

from dataclasses import dataclass
from typing import Any

from fourfold.core.compress.shrink.minify import loads_tools, tabled
from fourfold.core.text.tokens import count, head, tail
from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import BLOCK_OVERHEAD, compact_json, inner, recast, reworded, text_block
from fourfold.core.window.media import media_tokens
from fourfold.core.window.references import exact_text
from fourfold.core.window.rules import is_untouchable
from fourfold_schemas.blocks import CallBlock, ResultBlock, ToolReferenceBlock
from fourfold_schemas.window import Part

LEAST = 48
"""Raw tokens that hold the smallest excerpt."""
BARE = 24
"""And those that hold a reference alone."""
_HEAD_SHARE = 0.6
_CUTTABLE = ("text", ResultBlock.TYPE, CallBlock.TYPE, "document", "search_result", "image", "image_url", "file")


@dataclass(frozen=True)
class Pointer:
    """How a placeholder names what it replaces. It mentions the recall tool only to a model that has it."""

    recall: bool

    def __call__(self, ref: str | None) -> str:
        if ref is None:
            return "not shown"
        return f"fourfold_recall {ref}" if self.recall else f"stored as {ref}"


def can_cut(part: Part) -> bool:
    """Server tools' blocks and unknown ones mean something only whole. A person's can leave behind a reference."""
    if (part.kind == "answer" and loads_tools(part)) or (part.is_result and is_untouchable(part, None)):
        return False
    return part.type in _CUTTABLE or (part.role == "user" and part.ref is not None)


def excerpt(part: Part, limit: int, pointer: Pointer, *, is_file: bool = False) -> Part:
    """`part` within `limit` raw tokens. Below `LEAST` it is little more than the reference."""
    if part.is_call:
        return _call(part, limit, pointer)
    where = pointer(part.ref)
    text = exact_text([block for block in inner(part.block) or [part.block] if not ToolReferenceBlock.matches(block)])
    if part.is_result and "\n" not in text.strip() and not is_file and (table := tabled(part, where)) is not part:
        if table.tokens <= limit:
            return table
        part, text = table, exact_text([table.block])
    if not text:
        return _saying(part, f"[{_medium(part)} too large to show; {where}]")
    media = any(media_tokens(block) is not None for block in inner(part.block))
    notice = f"\n[Media too large to show; {where}]" if media else ""
    quoted = part.type in ("document", "search_result") or part.kind == "finding"
    allowance, paged = limit - BLOCK_OVERHEAD, pointer.recall and part.kind == "message" and part.ref is not None
    while True:
        shown = ends(text, allowance, where, paged=paged) + notice
        cut = _saying(part, wrapped("excerpts", shown) if quoted else shown)
        if cut.tokens <= limit:
            return cut
        if allowance <= 0:
            return reworded(part, "excerpt", f"[Cut; {where}]")
        allowance -= cut.tokens - limit


def quoting(part: Part, text: str, limit: int, pointer: Pointer, tag: str = "excerpts") -> Part:
    """A part of our own that shows `text` in a wrapper, within `limit` raw tokens."""
    allowance = limit
    while (
        (cut := reworded(part, part.kind, wrapped(tag, ends(text, allowance, pointer(None))))).tokens
        > limit
        > 0
        < allowance
    ):
        allowance -= cut.tokens - limit
    return cut


def ends(text: str, limit: int, where: str, *, paged: bool = False) -> str:
    """The start and the end of `text`, byte for byte and in whole lines. `paged` adds the offset to read on from."""
    if len(head(text, limit)) == len(text):
        return text
    limit -= count(_gap(len(text), where)) + 4 * paged
    start = head(text, int(limit * _HEAD_SHARE)) if limit > 0 else ""
    end = tail(text[len(start) :], limit - int(limit * _HEAD_SHARE))
    if (cut := start.rfind("\n")) > len(start) * 0.7:
        start = start[:cut]
    if 0 <= (cut := end.find("\n")) < len(end) * 0.3:
        end = end[cut + 1 :]
    where += f" offset {len(start)}" * paged
    return f"{start}{_gap(len(text) - len(start) - len(end), where)}{end}".strip("\n")


def _gap(characters: int, where: str) -> str:
    return f"\n[… {characters} characters left out; {where} …]\n"


def _medium(part: Part) -> str:
    names = {"image": "Image", "image_url": "Image", "document": "Document", "file": "File", "input_audio": "Audio"}
    return names.get(str(part.type), "Content")


def _saying(part: Part, text: str) -> Part:
    """A tool result keeps its references to tools, since they are what loads those tools."""
    loads = [block for block in inner(part.block) if ToolReferenceBlock.matches(block)]
    if not part.is_result or not loads:
        return reworded(part, "excerpt", text)
    return recast(part, "excerpt", part.block | {"content": [*loads, text_block(text)]})


def _call(part: Part, limit: int, pointer: Pointer) -> Part:
    """A call keeps its shape, and its long strings lose their middles. Failing that, only the reference stays."""
    where, each = pointer(part.ref), limit - LEAST // 2
    while each >= LEAST // 2:
        cut = recast(part, "excerpt", part.block | {"input": _shortened(part.as_call.input, each, where)})
        if cut.tokens <= limit:
            return cut
        each = min(each * 3 // 4, each * limit // cut.tokens)
    shown = ends(compact_json(part.as_call.input), limit - LEAST, where)
    cut = recast(part, "excerpt", part.block | {"input": {"_excerpt": shown}})
    return cut if cut.tokens <= limit else recast(part, "excerpt", part.block | {"input": {"_cleared": where}})


def _shortened(value: Any, limit: int, where: str) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item, limit, where) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item, limit, where) for item in value]
    return ends(value, limit, where) if isinstance(value, str) and len(value) > limit else value
