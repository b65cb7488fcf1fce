"""Planned sizes become parts, with a record of each edit and of what the isolator should read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.shrink.excerpts import excerpt
from fourfold.core.compress.signs import files_in
from fourfold.core.compress.steps import Slot, calls_by_id, size_of
from fourfold.core.text.tokens import head, tail
from fourfold.core.window.content import BLOCK_OVERHEAD, block_text, inner, reworded
from fourfold.core.window.intake import is_spoken
from fourfold.core.window.speakers import own_words
from fourfold_schemas.blocks import TextBlock
from fourfold_schemas.isolation import Read, Section
from fourfold_schemas.receipt import Edit, EditType
from fourfold_schemas.window import Part

_LEAST_READ = 120
_OWN_WORDS = 150
_QUESTION = 400
_FAR_OVER, _LONG_RESULT = 3, 4000
"""A result is read against the question once it is this many times its slot, and this long. Else its ends serve."""


@dataclass
class Editor:
    budget: Budget
    new: Sequence[Part]
    """The turn's parts as they arrived."""
    edits: list[Edit]
    outside: int = 0
    warnings: list[str] = field(default_factory=list)
    _reads: list[tuple[Part, Read]] = field(default_factory=list)

    @cached_property
    def _new_calls(self) -> dict[str, Part]:
        return calls_by_id(self.new)

    @cached_property
    def _old_calls(self) -> dict[str, Part]:
        return calls_by_id(self.budget.state.window.parts)

    def call_of(self, result: Part) -> Part | None:
        return self._new_calls.get(id := result.as_result.call_id) or self._old_calls.get(id)

    def is_file(self, part: Part) -> bool:
        """Whether a result is a file's text, which an agent must see as it is to edit it."""
        call = self.call_of(part) if part.is_result else None
        return call is not None and (bool(files_in(call.as_call)) or block_text(part.block).endswith("\n"))

    def record(self, kind: EditType, items: Sequence[tuple[str, int]], *, lost: bool = True) -> None:
        """`items` are references, each with the raw tokens that it gave up."""
        if items:
            refs, tokens = tuple(ref for ref, _ in items), sum(tokens for _, tokens in items)
            self.edits.append(Edit(move="compress", type=kind, refs=refs, tokens=tokens))
            self.outside += tokens * lost

    def apply(self, slots: Sequence[Slot]) -> list[Slot]:
        """The slots with every planned cut made. One that awaits a finding keeps the size planned for it."""
        if all(slot.size >= slot.part.tokens for slot in slots):
            return list(slots)
        newest = _newest(slots) if self.budget.final else []
        made: list[Slot] = []
        for slot in slots:
            part = slot.part
            if slot.size >= part.tokens:
                made.append(slot)
                continue
            if slot in newest and _is_readable(slot):
                pieces = self._material(slot, newest)
            else:
                pieces = [_like(slot, excerpt(part, slot.size, self.budget.pointer, is_file=self.is_file(part)))]
            if part.ref:
                self.record("excerpted", [(part.ref, part.tokens - sum(piece.part.tokens for piece in pieces))])
            if part.pin:
                self.warnings.append(f"Pinned message {part.ref} is too large for the budget. An excerpt is shown.")
            made += pieces
        return made

    def read(
        self,
        part: Part,
        tokens: int,
        question: str | None = None,
        text: str | None = None,
        sections: tuple[Section, ...] = (),
    ) -> None:
        """Ask for `part` to be replaced by a finding. By default, the question is what a person last wrote."""
        question = self._asked() if question is None else question
        self._reads.append(
            (part, Read(part=0, ref=part.ref, text=text, sections=sections, question=question, tokens=tokens))
        )

    def reads(self, parts: Sequence[Part]) -> tuple[Read, ...]:
        places = {id(part): at for at, part in enumerate(parts)} if self._reads else {}
        return tuple(read.model_copy(update={"part": places[id(part)]}) for part, read in self._reads)

    def _asked(self) -> str:
        parts = (*self.budget.state.window.parts, *self.new)
        texts = (part for part in reversed(parts) if is_spoken(part) and part.is_text and part.kind != "finding")
        said = (own_words(block_text(part.block), after_result=part.after_result) for part in texts)
        return head(next(filter(None, said), ""), _QUESTION // 2)

    def _material(self, slot: Slot, newest: Sequence[Slot]) -> list[Slot]:
        """A slot for a finding. A person's question may be the start or the end of the same text, so those stay."""
        part, text, start, end = slot.part, block_text(slot.part.block), "", ""
        if part.is_text:
            start, end = _own_words(text, min(_OWN_WORDS, slot.size // 6))
            part = reworded(part, "excerpt", text[len(start) : len(text) - len(end)].strip() or text)
        before, after = (
            [_like(slot, reworded(part, "excerpt", words))] if words.strip() else [] for words in (start, end)
        )
        size = slot.size - size_of(before + after)
        shown = excerpt(part, size, self.budget.pointer, is_file=self.is_file(part))
        if part.is_result and (call := self.call_of(part)):
            question = f"{self._asked()}\n{head(block_text(call.block), _QUESTION // 4)}"
        else:
            words = [block_text(s.part.block) for s in newest if s.part.is_text and s.size >= s.part.tokens]
            question = tail("\n".join(words or (start, end)), _QUESTION)
        self.read(shown, size, question.strip())
        return [*before, Slot(shown, size, new=True), *after]


def _like(slot: Slot, part: Part) -> Slot:
    if slot.part.kind == "repair":  # As an excerpt, it would pass for a person's words.
        part = part.model_copy(update={"kind": "repair"})
    return Slot(part, part.tokens, slot.new, slot.recent)


def _newest(slots: Sequence[Slot]) -> list[Slot]:
    """What has arrived since the last reply."""
    newest = []
    for slot in reversed(slots):
        if slot.part.role == "assistant":
            break
        if slot.new and slot.part.ref and slot.part.role == "user":
            newest.append(slot)
    return newest[::-1]


def _is_readable(slot: Slot) -> bool:
    part = slot.part
    if slot.size < _LEAST_READ or part.kind not in ("message", "compact"):
        return False
    if part.is_result:
        is_text = all(TextBlock.matches(block) for block in inner(part.block))
        return is_text and part.tokens > max(_FAR_OVER * slot.size, _LONG_RESULT)
    if part.type == "document":
        return part.block["source"]["type"] in ("text", "content", "base64")
    return part.type in ("text", "search_result") or (part.type == "file" and "file_data" in part.block["file"])


def _own_words(text: str, limit: int) -> tuple[str, str]:
    """The first and last paragraphs of a pasted text."""
    start, end = head(text, limit - BLOCK_OVERHEAD), tail(text, limit - BLOCK_OVERHEAD)
    if mark := next((mark for mark in ("\n\n", "\n", " ") if mark in start.strip()), None):
        start = start[: start.rstrip().rindex(mark)]
    if mark := next((mark for mark in ("\n\n", "\n", " ") if mark in end.strip()), None):
        end = end[end.index(mark, len(end) - len(end.lstrip())) + len(mark) :]
    return start, end
