"""The one part that stands for all that has left the window: the note, and the ledger below it."""

from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.ledger import ranking as ledger
from fourfold.core.compress.ledger.entries import entries_of, values_of
from fourfold.core.compress.note import lines as note
from fourfold.core.compress.note.quotations import goal_of, quotations, system_text
from fourfold.core.compress.steps import WHOLE, Slot, calls_by_id
from fourfold.core.compress.values import is_identifier, values_in
from fourfold.core.text.tokens import count
from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import added, block_text
from fourfold_schemas.handover import Carry, LedgerEntry, Note
from fourfold_schemas.window import Part

PREFACE = 46
"""Raw tokens of a handover that holds nothing."""
_LEDGER = "Exact values, quoted as data, oldest first:"
_KEPT, _LEAST_KEPT = 2, 4000
"""How many times more is carried than can be shown, and the least that the ledger carries."""


class Handover:
    """Rolls a carry forward."""

    def __init__(self, budget: Budget, new: Sequence[Part]) -> None:
        self.budget, self.new, self.now = budget, new, budget.state.messages
        self._leaving: list[Part] = []
        self._entries: list[LedgerEntry] = []
        self._values: dict[int, tuple[Part, list[str]]] = {}

    def write(self, leaving: Sequence[Part]) -> None:
        """Record the values and statements of parts that will no longer be whole."""
        self._leaving += leaving
        self._entries += entries_of((part for part in leaving if ledger.is_fresh(part, self.now)), self._calls)
        for stale in ("_ledger", "note"):
            vars(self).pop(stale, None)

    def carry(self) -> Carry | None:
        """None if nothing was written."""
        if not self._leaving:
            return None
        kept = self._ledger.carried(max(_LEAST_KEPT, _KEPT * self.budget.ledger))
        return Carry(note=self.note, ledger=kept, use=self._use, counted=self.now)

    def fits(self, limit: int) -> bool:
        """Whether all that is worth showing would fit in `limit` raw tokens. Headings add about a quarter."""
        budget = self.budget
        limit -= PREFACE + (budget.note if self.note.lines else 0)
        if budget.ledger <= limit:
            return True
        carried = sum(entry.tokens for entry in budget.state.window.carry.ledger)
        return carried <= limit and (not self._entries or self._ledger.tokens * 5 // 4 <= limit)

    @cached_property
    def note(self) -> Note:
        state = self.budget.state
        last = max((part.n for part in self._leaving if part.is_text), default=0)
        before = note.adopted(state.window.carry.note, state.ahead)
        return note.rolled(before, quotations(self._leaving, state.prompt), last, _KEPT * self.budget.note)

    @cached_property
    def _ledger(self) -> ledger.Ledger:
        return ledger.Ledger((*self.budget.state.window.carry.ledger, *self._entries), self._use, self.now)

    @cached_property
    def _calls(self) -> dict[str, Part]:
        return calls_by_id((*self.budget.state.window.parts, *self.new))

    @cached_property
    def _use(self) -> dict[str, float]:
        window = self.budget.state.window
        fresh = (p for p in (*window.parts, *self.new) if p.n > window.carry.counted and ledger.is_use(p, self.now))
        mentions = ((part, self._values_of(part)) for part in fresh)
        return ledger.counted(window.carry.use, self.now - window.carry.counted, mentions, self.now)

    def _values_of(self, part: Part) -> list[str]:
        if id(part) not in self._values:
            self._values[id(part)] = part, values_of(part)  # Holding the part keeps its id from being reused.
        return self._values[id(part)][1]

    def part(self, kept: Sequence[Part], limit: int, opening: Sequence[Slot], *, pressed: bool) -> Part | None:
        """At most `limit` raw tokens. When `pressed` for room by search hits, only what matters most is shown."""
        budget, left, noted = self.budget, limit - PREFACE, self.note
        if left < 0:
            return None
        if not pressed and all(line.field != "Goal" for line in noted.lines):
            said = (slot.part for slot in opening if slot.part.is_text and slot.part.ref)
            goals = filter(None, (goal_of(block_text(part.block), part.n) for part in said))
            noted = noted.model_copy(update={"lines": (*islice(goals, 1), *noted.lines)})
        sections = [note.written(noted, min(left, budget.note), 3 if pressed else 1)]
        left = min(left - count(sections[0]), budget.ledger) - count(_LEDGER) - 2
        if left > 0 and self._ledger.tokens:
            visible = {value for part in kept if part.kind in WHOLE for value in self._values_of(part)}
            visible.update(values_in(system_text(budget.state.prompt)), values_in(sections[0]))
            if pressed:
                visible.update(value for value in self._ledger.values() if " " in value or not is_identifier(value))
            values = ledger.written(self._ledger.best(visible, left), left)
            sections.append(values and f"{_LEDGER}\n{values}")
        lines = [line for section in sections for line in section.split("\n") if line]
        if pressed and not lines:
            return None
        lead = "Earlier replies were removed. Partial notes" if opening else "Partial notes"
        how = "; fourfold_recall reads any in full" if budget.pointer.recall else ""
        preface = f"{lead} on messages m1 to m{self.now}{how}."
        while (part := added("note", 0, wrapped("handover", "\n".join([preface, *lines])))).tokens > limit:
            lines.pop()
        return part
