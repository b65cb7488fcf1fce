"""The one part that stands for all that has left the window: the note, and the ledger below it."""

from collections.abc import Sequence
from itertools import islice

from fourfold.compressor import ledger, note
from fourfold.compressor.entries import entries_of, values_of
from fourfold.compressor.quotations import goal_of, quotations, system_text
from fourfold.compressor.steps import WHOLE, Slot
from fourfold.compressor.terms import Terms
from fourfold.compressor.values import is_identifier, values_in
from fourfold.window.attachments import wrapped
from fourfold.window.blocks import added, block_text
from fourfold.window.tokens import count
from fourfold_schemas.handover import Carry
from fourfold_schemas.window import Part

PREFACE = 46
"""Raw tokens of a handover that holds nothing."""
_LEDGER = "Exact values, oldest source first:"
POOL = 4000
_KEPT = 2
"""How many times more is carried than is shown."""


class Handover:
    """Rolls a carry forward."""

    def __init__(self, terms: Terms, new: Sequence[Part]) -> None:
        self.terms, self.new, self.now = terms, new, terms.state.messages
        self.carry: Carry = terms.state.window.carry

    def write(self, leaving: Sequence[Part]) -> None:
        """Record the values and statements of parts that will no longer be whole."""
        terms, parts = self.terms, (*self.terms.state.window.parts, *self.new)
        calls = {part.block["id"]: part for part in parts if part.block.get("type") == "tool_use"}
        carry = self.carry if self.carry.counted == self.now else ledger.with_use(self.carry, parts, self.now)
        carry = ledger.with_entries(carry, entries_of(leaving, calls), self.now, max(POOL, _KEPT * terms.ledger))
        lines = quotations(leaving, terms.state.prompt)
        last = max((part.n for part in leaving if part.type == "text"), default=0)
        rolled = note.rolled(note.adopted(carry.note, terms.state.ahead), lines, last, _KEPT * terms.note)
        self.carry = carry.model_copy(update={"note": rolled})

    def part(self, kept: Sequence[Part], limit: int, opening: Sequence[Slot], *, pressed: bool) -> Part | None:
        """At most `limit` raw tokens. When `pressed` for room by search hits, only what matters most is shown."""
        terms, left = self.terms, limit - PREFACE
        if left < 0:
            return None
        noted = note.adopted(self.carry.note, terms.state.ahead)
        if not pressed and all(line.field != "Goal" for line in noted.lines):
            goals = (
                goal_of(block_text(s.part.block), s.part.n) for s in opening if s.part.type == "text" and s.part.ref
            )
            noted = noted.model_copy(update={"lines": (*islice(filter(None, goals), 1), *noted.lines)})
        sections = [note.written(noted, min(left, terms.note), 3 if pressed else 1)]
        left = min(left - count(sections[0]), terms.ledger) - count(_LEDGER) - 2
        if left > 0 and self.carry.ledger:
            visible = {value for part in kept if part.kind in WHOLE for value in values_of(part)}
            visible.update(values_in(system_text(terms.state.prompt)), values_in(sections[0]))
            if pressed:
                visible.update(v for entry in self.carry.ledger for v in entry.values if not is_identifier(v))
            values = ledger.written(ledger.best(self.carry, visible, self.now, left, ledger.LEAST_RATE), left)
            sections.append(values and f"{_LEDGER}\n{values}")
        lines = [line for section in sections for line in section.split("\n") if line]
        if pressed and not lines:
            return None
        how = " fourfold_recall reads any of them." if terms.pointer.recall else ""
        preface = f"Partial notes on what was removed or cut from messages m1 to m{self.now}.{how}"
        while (part := added("note", 0, wrapped("handover", "\n".join([preface, *lines])))).tokens > limit:
            lines.pop()
        return part
