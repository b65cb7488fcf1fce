"""A rewrite: keep what is promised, then free a lot at once, so that many turns can extend the result."""

from collections.abc import Sequence

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.note.handover import PREFACE, Handover
from fourfold.core.compress.note.quotations import is_courtesy
from fourfold.core.compress.retrieved import Retrieved
from fourfold.core.compress.rewrite.clearing import clearable, cleared, mark_repeats, uses_of
from fourfold.core.compress.rewrite.fitting import fit_promised
from fourfold.core.compress.rewrite.server_side import without_summaries
from fourfold.core.compress.rewrite.thinking import last_reply, with_intact_thinking
from fourfold.core.compress.rewrite.triggers import Trigger
from fourfold.core.compress.shrink.minify import tabled
from fourfold.core.compress.steps import Slot, Step, opening_of, planned, size_of, slots_of, steps_of
from fourfold.core.window.content import added, block_text, total
from fourfold.core.window.intake import is_spoken
from fourfold_schemas.receipt import Edit, EditType
from fourfold_schemas.window import Part

# Tuned on tau-bench and mini-SWE-agent runs.
FILL = 0.55
"""Of the room that the promised steps leave, the share that older material may keep."""
LEDGER_FILL = 0.3
"""The ledger may take this much more, for values that are worth it."""
_PRESSED_NOTE = 120
_FOLDED = 3


class Rewrite:
    """Levers are tried lightest first: clearing old tool results, and then the note in place of old turns."""

    def __init__(
        self, budget: Budget, slots: Sequence[Slot], pad: Part | None, editor: Editor, handover: Handover
    ) -> None:
        self.budget, self.before, self.pad, self.editor, self.handover = budget, slots, pad, editor, handover
        self.room = budget.room - (pad.tokens if pad else 0)
        self.steps = steps_of(self._staying(without_summaries(slots)))
        self.gone: set[Step] = set()
        self.changed: dict[Slot, Part] = {}
        self.written: set[Slot] = set()

    def run(self, trigger: Trigger) -> list[Slot]:
        budget, steps = self.budget, self.steps
        oversized = any(slot.size < slot.part.tokens and not slot.part.is_result for slot in self.before)
        fit_promised(budget, steps, self.room, (PREFACE + budget.note * oversized) * (len(steps) > 1))
        promised = slots_of(step for step in steps if step.promised)
        self.older = [step for step in steps if not step.promised]
        self.uses = uses_of(slots_of(steps), budget.policy.clear)
        mark_repeats(self.uses)
        self._write([slot for slot in promised if slot.size < slot.part.tokens])
        left, wanted = self.room - size_of(promised), Retrieved(budget, planned(promised)).tokens
        keep = budget.policy.clear.keep
        if trigger.ceiling is None and (spare := self._clear(keep, left - wanted, lightly=True)) >= 0:
            freed = sum(slot.size - part.tokens for slot, part in self.changed.items())
            return self._assembled(self._note(min(spare, self._shown() + freed // 3)))
        open_room = max(0, left - budget.room + (trigger.ceiling or budget.room))
        spare, more = int(FILL * open_room) - wanted, int(LEDGER_FILL * open_room)
        for most in () if trigger.noted else dict.fromkeys((keep, 0)):
            if (after := self._clear(most, spare)) >= 0 and self._handover_fits(after):
                note = self._note(after + more)
                self._fold(after - total(note))
                return self._assembled(note)
        return self._assembled(self._noted(spare, more, left, wanted))

    def _staying(self, slots: Sequence[Slot]) -> list[Slot]:
        """What Fourfold added is made afresh, but for the hits of a question that a tool loop is still working on."""
        asked = max((slot.part.n for slot in slots if is_spoken(slot.part)), default=0)
        hits = [slot for slot in slots if slot.part.sources and slot.part.n == asked]
        thoughts = [] if self.budget.binds_thinking else [s for s in last_reply(slots) if s.part.is_thinking]
        stay = {slot for some in (hits, thoughts) if size_of(some) <= self.budget.quarter for slot in some}
        return [
            slot
            for slot in slots
            if slot in stay
            or not (slot.part.sources or slot.part.kind in ("note", "scratchpad") or slot.part.is_thinking)
        ]

    def _kept(self) -> list[Slot]:
        kept = slots_of(step for step in self.steps if step not in self.gone)
        return [Slot(part, part.tokens) if (part := self.changed.get(slot)) else slot for slot in kept]

    def _older_size(self) -> int:
        kept = slots_of(step for step in self.older if step not in self.gone)
        return sum(self.changed[slot].tokens if slot in self.changed else slot.size for slot in kept)

    def _write(self, slots: Sequence[Slot]) -> None:
        if fresh := [slot for slot in slots if slot not in self.written]:
            self.handover.write([slot.part for slot in fresh])
            self.written.update(fresh)

    def _write_leaving(self) -> None:
        self._write([slot for step in self.older for slot in step.slots if step in self.gone or slot in self.changed])

    def _handover_fits(self, limit: int) -> bool:
        if not self.handover.fits(limit):  # Before the work of writing more to it.
            return False
        self._write_leaving()
        return self.handover.fits(limit)

    def _note(self, limit: int, *, pressed: bool = False) -> list[Part]:
        """No part at all while nothing has left the window."""
        self._write_leaving()
        if not (self.gone or self.changed or self.budget.state.window.outside):
            return []
        goal = opening_of(self.steps) if self.gone else None
        part = self.handover.part(planned(self._kept()), limit, goal.slots if goal else (), pressed=pressed)
        return [part] if part else []

    def _clear(self, keep: int, spare: int, *, lightly: bool = False) -> int:
        """Plan to clear all but the newest `keep` uses. Returns what is left of `spare`. `lightly` removes no step."""
        budget, older = self.budget, set(slots_of(self.older))
        self.gone, self.changed = set() if lightly else self._superseded(keep), {}
        uses = [use for use in clearable(self.uses, keep) if use.result in older]
        if not budget.policy.clear.clear_tool_inputs and self._older_size() - size_of(u.result for u in uses) > spare:
            return -1
        self.changed = {s: p for use in uses for s, p in cleared(use, budget.policy.clear, budget.pointer).items()}
        return spare - self._older_size()

    def _shown(self) -> int:
        return max(PREFACE, total(slot.part for slot in self.before if slot.part.kind == "note"))

    def _superseded(self, keep: int) -> set[Step]:
        uses = self.uses[: max(0, len(self.uses) - keep)]
        stale = {use.result for use in uses if use.repeated_by and not use.excluded}
        results = {step: {slot for slot in step.slots if slot.part.is_result} for step in self.older}
        return {step for step, slots in results.items() if slots and slots <= stale}

    def _fold(self, spare: int) -> None:
        """The newest of the cleared results come back as tables or folded logs, if those are small enough."""
        for use in [use for use in reversed(self.uses) if use.result in self.changed][:_FOLDED]:
            part = use.result.part
            table = part if part.kind == "excerpt" or use.repeated_by else tabled(part, self.budget.pointer(part.ref))
            if table is not part and table.tokens <= min(spare, part.tokens // 2):
                self.changed[use.result] = table
                spare -= table.tokens

    def _noted(self, spare: int, more: int, left: int, wanted: int) -> list[Part]:
        """Old turns give way to the note. What people wrote is the last to leave."""
        budget, self.changed, self.gone = self.budget, {}, set(self.older)
        least = PREFACE + budget.note
        if left - wanted < least and wanted:
            return self._note(min(left, max(left - wanted, PREFACE + min(budget.note, _PRESSED_NOTE))), pressed=True)
        people = self._people()
        self._keep(people, int((spare - least) * (0.5 if self.uses else 0.8)))
        if everyone := self.gone.isdisjoint(people):
            excluded = {use.result for use in self.uses if use.excluded}
            loaded = [step for step in reversed(self.older) if not excluded.isdisjoint(step.slots)]
            self._keep(loaded, (spare - least - self._older_size()) // 2)
        note = self._note(min(left, max(least, spare + more - self._older_size())))
        if everyone and budget.policy.clear.keep:
            newest = {use.result for use in self.uses[-budget.policy.clear.keep :]}
            steps = [step for step in reversed(self.older) if not newest.isdisjoint(step.slots)]
            self._keep(steps, spare - self._older_size() - total(note))
        return note

    def _people(self) -> list[Step]:
        """Older messages of people and then of the system, newest first, without pleasantries and repeats."""
        said = {_words(step) for step in self.steps if step.promised and not step.is_reply}
        people = []
        for step in reversed(self.older):
            if step.is_spoken or step.slots[0].part.role == "system":
                if not (words := _words(step)) or not (words in said or is_courtesy(words)):
                    people.append(step)
                said.add(words)
        return sorted(people, key=lambda step: not step.is_spoken)

    def _keep(self, steps: Sequence[Step], spare: int) -> None:
        for step in steps:
            if step in self.gone and step.size <= spare:
                self.gone.remove(step)
                spare -= step.size

    def _assembled(self, note: list[Part]) -> list[Slot]:
        """The handover goes just before the newest messages, so that it reads in its place in time."""
        self._record(note)
        kept = [step for step in self.steps if step not in self.gone]
        at = next((at for at, step in enumerate(kept) if any(slot.recent for slot in step.slots)), len(kept) - 1)
        while at > 0 and kept[at - 1].slots[0].part.role == "system":
            at -= 1
        ours = [*note, *([self.pad] if self.pad else [])]
        if kept and kept[0].slots[0].part.role != "user":
            at, ours = 0, ours or [added("repair", 0, "[The conversation starts.]")]
        slots, split = self._kept(), len(slots_of(kept[:at]))
        made = self.editor.apply([*slots[:split], *(Slot(part, part.tokens) for part in ours), *slots[split:]])
        if not self.budget.binds_thinking:
            return made
        return with_intact_thinking(made, self.before, self.budget.room - size_of(made))

    def _record(self, note: list[Part]) -> None:
        kinds: dict[EditType, list[tuple[str, int]]] = {"cleared": [], "folded": [], "pruned": [], "evicted": []}
        repeated = {use.result for use in self.uses if use.repeated_by}
        for step in self.older:
            for slot in step.slots:
                part, after = slot.part, None if step in self.gone else self.changed.get(slot, slot.part)
                if part.ref is None or after is part:
                    continue
                is_result = part.is_result and part.kind != "cleared"
                kind: EditType = "cleared" if is_result else "evicted" if repeated.isdisjoint(step.slots) else "pruned"
                kind = "folded" if after and after.kind == "excerpt" else kind
                kinds[kind].append((part.ref, part.tokens - (after.tokens if after else 0)))
        for kind, items in kinds.items():
            self.editor.record(kind, items)
        if note:
            method = "model" if self.handover.note.through else "extractive"
            self.editor.edits.append(Edit(move="compress", type="noted", detail=method, tokens=total(note)))


def _words(step: Step) -> str:
    """Empty for a step that holds more than text."""
    parts = [slot.part for slot in step.slots if slot.part.ref]
    return "\n".join(block_text(part.block) for part in parts) if all(p.is_text for p in parts) else ""
