"""How large each part may be, and the cuts that follow from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fourfold.compressor.compaction import compacted
from fourfold.compressor.excerpts import LEAST, Pointer, can_cut, excerpt
from fourfold.compressor.steps import Slot, size_of
from fourfold.window.blocks import BLOCK_OVERHEAD, block_text, reworded
from fourfold.window.intake import is_spoken
from fourfold.window.tokens import head, tail
from fourfold_schemas.isolation import Read
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Part

RESULTS_SHARE = 0.3
"""Of the room, for one batch of new tool results."""
SPOKEN_SHARE = 0.8
"""A person's message up to this share of the room is sent whole."""
READ_TOKENS = 2000
"""What is read from a larger one may take this much, or a quarter of the room if that is more."""
_LEAST_READ = 120
_OWN_WORDS = 150
_QUESTION = 400


def level(slots: Sequence[Slot], limit: int, floor: Callable[[Slot], int] = lambda _: LEAST) -> bool:
    """Cut the largest slots to one size, and none below its floor, until all fit in `limit`. False if they cannot."""
    if size_of(slots) <= limit:
        return True
    bounds = [
        (min(slot.size, max(LEAST, floor(slot))) if can_cut(slot.part) else slot.size, slot.size) for slot in slots
    ]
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


def first_sizes(parts: Sequence[Part], room: int, quarter: int, edits: list[Edit]) -> list[Slot]:
    """New parts as they are first sent. Shrinking now is free, since nothing is cached or signed yet."""
    slots: list[Slot] = []
    messages: list[list[Slot]] = []
    saved, refs = 0, []
    for part in parts:
        is_result = part.type == "tool_result"
        if is_result and part.kind == "message" and (shorter := compacted(part)) is not part:
            saved, part = saved + part.tokens - shorter.tokens, shorter
            refs.append(str(part.ref))
        last = slots[-1].part if slots else None
        if last is None or is_result != (last.type == "tool_result") or (not is_result and last.n != part.n):
            messages.append([])
        slots.append(Slot(part, part.tokens, new=True))
        messages[-1].append(slots[-1])
    if refs:
        edits.append(Edit(move="compress", type="compacted", refs=tuple(refs), tokens=saved))
    for message in messages:
        first, size = message[0].part, size_of(message)
        if first.type == "tool_result" and size > quarter:
            share = max(quarter, int(room * RESULTS_SHARE))
            level(message, share, lambda slot: slot.size if slot.part.kind == "answer" or slot.part.pin else LEAST)
        elif is_spoken(first) and size > room * SPOKEN_SHARE:
            level(message, min(room, max(READ_TOKENS, room // 4), size), _short_text_stays(room))
    return slots


def _short_text_stays(room: int) -> Callable[[Slot], int]:
    return lambda slot: slot.size if slot.part.type == "text" and slot.size <= room // 2 else LEAST


@dataclass
class Cuts:
    """Turns planned sizes into parts."""

    pointer: Pointer
    reading: bool
    """Whether a request follows, so that the isolator can read what is cut from the newest message."""
    edits: list[Edit]
    outside: int = 0
    warnings: list[str] = field(default_factory=list)
    _reads: list[tuple[Part, str, int]] = field(default_factory=list)

    def apply(self, slots: Sequence[Slot]) -> list[Slot]:
        """The slots with every planned cut made. One that awaits a finding keeps the size planned for it."""
        asked = _asking(slots) if self.reading else []
        made: list[Slot] = []
        for slot in slots:
            if slot.size >= slot.part.tokens:
                made.append(slot)
                continue
            readable = slot in asked and slot.size >= _LEAST_READ and block_text(slot.part.block)
            pieces = self._read(slot, asked) if readable else [_slot(excerpt(slot.part, slot.size, self.pointer), slot)]
            freed = slot.part.tokens - sum(piece.part.tokens for piece in pieces)
            if ref := slot.part.ref:
                self.outside += freed
                self.edits.append(Edit(move="compress", type="excerpted", refs=(ref,), tokens=freed))
            if slot.part.pin:
                self.warnings.append(f"Pinned message {ref} is too large for the budget, so only an excerpt is shown.")
            made += pieces
        return made

    def reads(self, parts: Sequence[Part]) -> tuple[Read, ...]:
        if not self._reads:
            return ()
        places = {id(part): at for at, part in enumerate(parts)}
        return tuple(
            Read(part=places[id(part)], ref=part.ref, question=question, tokens=tokens)
            for part, question, tokens in self._reads
        )

    def _read(self, slot: Slot, asked: Sequence[Slot]) -> list[Slot]:
        """Material to be read against the person's question, which may be the start or the end of the same text."""
        part, size = slot.part, slot.size
        words = [block_text(s.part.block) for s in asked if s.part.type == "text" and s.size >= s.part.tokens]
        start = end = ""
        if part.type == "text":
            start, end = _own_words(block_text(part.block), min(_OWN_WORDS, size // 6))
        before, after = (
            [_slot(reworded(part, "excerpt", text), slot)] if text.strip() else [] for text in (start, end)
        )
        size -= size_of(before + after)
        text = block_text(part.block)
        middle = reworded(part, "message", text[len(start) : len(text) - len(end)]) if start or end else part
        shown = excerpt(middle, size, self.pointer)
        if question := tail("\n".join(words or (start, end)).strip(), _QUESTION):
            self._reads.append((shown, question, size))
        return [*before, Slot(shown, size, new=True), *after]


def _slot(part: Part, like: Slot) -> Slot:
    return Slot(part, part.tokens, like.new, like.recent)


def _asking(slots: Sequence[Slot]) -> list[Slot]:
    """What a person has sent since the last reply."""
    asked = []
    for slot in reversed(slots):
        if slot.part.role == "assistant" or not slot.new:
            break
        if is_spoken(slot.part):
            asked.append(slot)
    return asked[::-1]


def _own_words(text: str, limit: int) -> tuple[str, str]:
    """The first and last paragraphs of a pasted text, where a person puts the question."""
    start, end = head(text, limit - BLOCK_OVERHEAD), tail(text, limit - BLOCK_OVERHEAD)
    for mark in ("\n\n", "\n"):
        if mark in start.strip():
            start = start[: start.rstrip().rindex(mark)]
            break
    for mark in ("\n\n", "\n"):
        if mark in end.strip():
            end = end[end.index(mark, len(end) - len(end.lstrip())) + len(mark) :]
            break
    return start, end
