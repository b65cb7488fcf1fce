"""How large each part may be."""

from collections.abc import Callable, Sequence

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.shrink.excerpts import LEAST, can_cut
from fourfold.core.compress.shrink.minify import compacted, tabled
from fourfold.core.compress.steps import Slot, size_of
from fourfold.core.window.content import block_text, total
from fourfold.core.window.intake import is_spoken
from fourfold.core.window.rules import is_untouchable
from fourfold_schemas.receipt import EditType
from fourfold_schemas.window import Part

RESULTS_SHARE = 0.5
"""Results take a quarter of the room. A file may take this share, since an agent edits by exact match. So may a
log, if no rewrite follows."""
SPOKEN_SHARE = 0.8
"""A person's message up to this share of the room is sent whole."""
READ_TOKENS, READ_SHARE = 2000, 0.4
"""What is read from a larger one takes these tokens, or a quarter of the room if that is more. Where there are other
turns, it takes no more than this share."""


def level(slots: Sequence[Slot], limit: int, floor: Callable[[Slot], int] = lambda _: LEAST) -> bool:
    """Cut the largest slots to one size, and none below its floor, until all fit in `limit`. False if they cannot."""
    if size_of(slots) <= limit:
        return True
    bounds = [(min(slot.size, floor(slot)) if can_cut(slot.part) else slot.size, slot.size) for slot in slots]
    low, high = 0, max(most for _, most in bounds) if bounds else 0
    while low < high:
        middle = (low + high + 1) // 2
        if sum(max(least, min(middle, most)) for least, most in bounds) <= limit:
            low = middle
        else:
            high = middle - 1
    for slot, (least, most) in zip(slots, bounds, strict=True):
        slot.size = max(least, min(low, most))
    return size_of(slots) <= limit


def first_sizes(budget: Budget, parts: Sequence[Part], editor: Editor) -> list[Slot]:
    """New parts as they are first sent. Shrinking now is free, since nothing is cached or signed yet."""
    messages: list[list[Slot]] = []
    saved: dict[EditType, list[tuple[str, int]]] = {}
    last: Part | None = None
    for part in parts:
        is_result = part.is_result
        if last is None or is_result != (last.is_result) or (not is_result and last.n != part.n):
            messages.append([])
        last = _shrunk(budget, part, editor) if is_result and part.kind == "message" and not part.pin else part
        if last is not part:
            kind: EditType = "compacted" if last.kind == "compact" else "folded"
            saved.setdefault(kind, []).append((str(part.ref), part.tokens - last.tokens))
        messages[-1].append(Slot(last, last.tokens, new=True))
    for kind, items in saved.items():
        editor.record(kind, items, lost=kind == "folded")
    room, arriving = budget.room, sum(map(size_of, messages))
    for message in messages:
        first, size = message[0].part, size_of(message)
        if first.is_result and size > budget.quarter:
            lines = any("\n" in block_text(slot.part.block).strip() for slot in message)
            is_free = total(budget.state.window.parts) + arriving <= room or any(
                editor.is_file(s.part) for s in message
            )
            if not (lines and is_free) or size > room * RESULTS_SHARE:
                level(message, budget.quarter, lambda s: s.size if s.part.kind == "answer" or s.part.pin else LEAST)
        elif is_spoken(first):
            alone = len(messages) == 1 and not budget.state.window.parts
            share = min(room if alone or first.pin else int(room * READ_SHARE), max(READ_TOKENS, room // 4))
            if size > max(share, room if first.pin else room * SPOKEN_SHARE):
                level(message, share, lambda s: s.size if s.part.is_text and s.size <= room // 2 else LEAST)
    return [slot for message in messages for slot in message]


def _shrunk(budget: Budget, result: Part, editor: Editor) -> Part:
    call = editor.call_of(result)
    if is_untouchable(result, call):
        return result
    is_folded = call is not None and call.as_call.name in budget.policy.fold_tools
    if is_folded and (table := tabled(result, budget.pointer(result.ref))) is not result:
        return table
    # What is far too large to be sent is not worth minifying.
    return result if result.tokens > 2 * budget.room or editor.is_file(result) else compacted(result)
