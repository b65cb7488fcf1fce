"""Whatever a window loses is named in its receipt, whichever step took it out."""

from collections import defaultdict
from collections.abc import Sequence

from fourfold.core.window.content import total
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.rules.review import Review
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ItemBlock, ThinkingBlock
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Part

_ATTACHED = ("recalled", "passages", "memories", "context")


def unnamed(review: Review, edits: Sequence[Edit], rewritten: bool) -> list[Edit]:
    """Edits for what left and has none. Thinking always gets one of its own, since its loss costs the model most."""
    state = review.state
    if rewritten:
        before, after = review.uncut, review.parts
    else:
        after = review.parts[len(state.window.parts) :]
        blocks = (block for message in state.pending if message.role == "assistant" for block in blocks_of(message))
        if sum(map(_may_leave, blocks)) == sum(_may_leave(part.block) for part in after):
            return []
        before = review.uncut[len(state.window.parts) :]
    shown = {(part.ref, part.is_result) for part in after}
    sources = {source for part in after for source in part.sources}
    fields = {part.n for part in after if not part.block}
    contexts = [part.block for part in after if part.kind == "context"]
    named = {ref for edit in edits if edit.move != "select" for ref in edit.refs}
    lost: dict[str, list[Part]] = defaultdict(list)
    for part in before:
        if part.kind in _ATTACHED:
            if not (sources.issuperset(part.sources) if part.kind != "context" else part.block in contexts):
                lost[part.kind].append(part)
        elif not part.block and part.n not in fields:
            lost["reasoning" if part.role == "assistant" else "settings"].append(part)
        elif part.ref and (part.ref, part.is_result) not in shown and (part.is_thinking or part.ref not in named):
            reasoning = ItemBlock.matches(part.block) and ItemBlock(part.block).is_reasoning
            lost["thinking" if part.is_thinking else "reasoning" if reasoning else "messages"].append(part)
    return [
        Edit(move="compress", type="dropped", detail=what, refs=_refs(parts), tokens=total(parts))
        for what, parts in lost.items()
    ]


def _may_leave(block: Json) -> bool:
    """Whether a new block may be left out of a window that only grows."""
    return ThinkingBlock.matches(block) or ItemBlock.matches(block)


def _refs(parts: Sequence[Part]) -> tuple[str, ...]:
    """What has no reference of its own goes by the message that it was attached to."""
    return tuple(dict.fromkeys(part.ref or f"m{part.n}" for part in parts))
