"""A rewrite: keep what is promised, then free a lot at once, so that many turns can extend the result."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.record.choice import Bar
from fourfold.core.compress.record.record import BAR, FRAME, MARK, PRESSED_BAR, Recorder
from fourfold.core.compress.retrieved import Retrieved
from fourfold.core.compress.rewrite.clearing import clear_old_results
from fourfold.core.compress.rewrite.files import edits_by_match, files_in_use
from fourfold.core.compress.rewrite.fitting import fit_promised
from fourfold.core.compress.rewrite.server_side import without_summaries
from fourfold.core.compress.rewrite.thinking import last_reply, with_intact_thinking
from fourfold.core.compress.rewrite.triggers import Trigger
from fourfold.core.compress.steps import Slot, Step, opening_of, planned, size_of, slots_of, steps_of
from fourfold.core.window.content import added, total
from fourfold_schemas.receipt import Edit, EditType
from fourfold_schemas.window import Part

# Tuned on tau-bench, mini-SWE-agent and SWE-smith runs. Each is a share of the room that the promised steps leave.
FILL = 0.25
"""Older steps and the record take this much between them."""
MORE, _MORE_TOKENS = 0.3, 260
"""The record may take this much more, and these raw tokens, for what is worth it."""
GROWTH = 0.8
"""Until they take this much, the record only grows at its end, and the prompt cache keeps all before that."""
_MOST = 0.85
"""All that is not promised, even with large files in use."""
FILES, WANTED = 0.65, 0.1
"""Files in use, and the uses that `policy.clear` wants kept."""
LEAST_KEPT = 0.37
"""Of the budget. An agent that is left with less reads everything again."""
_USUAL_RECORD = 2500
_RECORD_LEFT = 2000
"""Raw tokens of the record that files may not take."""
_OURS = ("note", "scratchpad", "context")
_RECORDED = 0.25
"""About the share of its tokens that a step keeps as it enters the record."""


class Rewrite:
    """Steps shorten with age: whole at first, then ever shorter in the record, and at last a marked gap."""

    def __init__(
        self, budget: Budget, slots: Sequence[Slot], pad: Part | None, editor: Editor, record: Recorder, held: int
    ) -> None:
        """`held` is room for what is added afterwards."""
        self.budget, self.before, self.pad, self.editor, self.record = budget, slots, pad, editor, record
        self.room = budget.room - (pad.tokens if pad else 0) - held
        self._held = held
        self._floor = 0

    def run(self, trigger: Trigger) -> list[Slot]:
        if trigger.ceiling is None:
            slots = clear_old_results(self.budget, self._with_thinking_left(self.before), self.record, self.editor)
        else:
            slots = self._shortened(trigger, trigger.ceiling)
        made = self.editor.apply(slots)
        if not self.budget.binds_thinking:
            return made
        return with_intact_thinking(made, self.before, self.budget.room - self._held - size_of(made))

    def _shortened(self, trigger: Trigger, ceiling: int) -> list[Slot]:
        budget, steps = self.budget, steps_of(self._staying(without_summaries(self.before)))
        fit_promised(budget, steps, self.room, FRAME + budget.note, MARK)
        promised = {step for step in steps if step.promised}
        left = self.room - size_of(slots_of(promised))
        wanted = Retrieved(budget, planned(slots_of(step for step in steps if step.promised))).tokens
        free = max(0, left - budget.room + ceiling)
        self._floor = 0 if wanted else int(LEAST_KEPT * (ceiling + budget.prompt)) - budget.prompt
        if not (wanted or trigger.is_edited) and (slots := self._extended(steps, free)):
            return slots
        fill = (free if trigger.is_gentle else int(FILL * free)) - wanted
        older = self._older(steps, free, fill)
        spent = size_of(slots_of(older))
        least = min(left - spent, FRAME + budget.note + MARK * len(older))
        more = int(MORE * free) + min(_MORE_TOKENS // (1 + budget.is_chat), int(free * (_MOST - FILL - MORE)))
        usual = max(fill, 0) + more
        limit = min(
            budget.record,
            max(usual - spent, min(usual, _RECORD_LEFT, int(_MOST * free) - spent)),
            left - spent - wanted,
        )
        is_pressed = wanted and limit < least
        return self._finished(steps, promised | older, max(limit, least), PRESSED_BAR if is_pressed else BAR)

    def _extended(self, steps: Sequence[Step], free: int) -> list[Slot]:
        """The window as it is to the end of its record, and a record of the steps after that. Empty if too large."""
        end = max((at + 1 for at, slot in enumerate(self.before) if slot.part.kind == "note"), default=0)
        head, settled = list(self.before[:end]), set(self.before[:end])
        early = [step for step in steps if not settled.isdisjoint(step.slots)]
        later, notes = steps[len(early) :], [slot for slot in head if slot.part.kind == "note"]
        is_intact = size_of(slots_of(early)) + size_of(notes) == total(slot.part for slot in head)
        if not (end and is_intact) or self.record.has_news or not any(step.is_published for step in later):
            return []
        if any(step.speaker == "person" and not step.promised for step in early):
            return []  # The record may call that request the latest.
        edited = files_in_use(steps)[0]
        stay = {step for step in later if step.promised or step in edited}
        limit = (
            FRAME + MARK * len(stay) + int(_RECORDED * size_of(slots_of(step for step in later if step not in stay)))
        )
        if size_of(notes) + size_of(slots_of(s for s in (*early, *stay) if not s.promised)) + limit > GROWTH * free:
            return []
        since = next(step.n for step in later if step.is_published)
        rest = self._finished(steps, {*early, *stay}, limit, BAR, since, len(early))
        return rest and head + rest

    def _finished(
        self, steps: Sequence[Step], kept: set[Step], limit: int, bar: Bar, since: int = 0, skip: int = 0
    ) -> list[Slot]:
        """The steps that are kept, after the first `skip`, with the record from message `since` in their gaps."""
        settled = total(slot.part for slot in self.before if slot.part.kind == "note") if since else 0
        floor = self._floor - settled
        self._top_up(steps[skip:], kept, floor - size_of(slots_of(kept)) - min(limit, _USUAL_RECORD), limit + settled)
        for is_last in (False, True):
            staying, gone = [step for step in steps if step in kept], [step for step in steps if step not in kept]
            self.record.write(_to_record(steps, kept))
            self.record.skip(step for step in gone if _is_stale(step))
            if (found := self.record.shown(staying, limit, bar, since)) is None:
                return []
            ours = found
            lacking = floor - size_of(slots_of(kept)) - total(part for parts in ours.values() for part in parts)
            if is_last or not self._top_up(steps[skip:], kept, lacking, limit + settled):
                break
        self._report(gone, [part for parts in ours.values() for part in parts])
        if self.pad:
            recent = next(
                (at for at, step in enumerate(staying) if any(s.recent for s in step.slots)), len(staying) - 1
            )
            ours.setdefault(max(ours, default=max(recent, skip)), []).append(self.pad)
        if staying and staying[0].slots[0].part.role != "user":
            ours.setdefault(0, [added("repair", 0, "[The conversation starts.]")])
        placed = ([*(Slot(part, part.tokens) for part in ours.get(at, ())), *s.slots] for at, s in enumerate(staying))
        return [slot for slots in islice(placed, skip, None) for slot in slots]

    def _top_up(self, steps: Sequence[Step], kept: set[Step], lacking: int, record: int) -> bool:
        """Keep more of the newest steps, until `lacking` tokens are made up. Says whether it kept any."""
        spare, before = int(_MOST * self.room) - size_of(slots_of(kept)) - record, len(kept)
        for step in (step for step in reversed(steps) if not (step in kept or _is_stale(step))):
            if lacking <= 0 or step.size > spare:
                break
            kept.add(step)
            lacking, spare = lacking - step.size, spare - step.size
        return len(kept) > before

    def _with_thinking_left(self, slots: Sequence[Slot]) -> list[Slot]:
        """Thinking leaves, but for that of an open turn where an edit does not void it."""
        thoughts = [] if self.budget.binds_thinking else [s for s in last_reply(slots) if s.part.is_thinking]
        stay = set(thoughts if size_of(thoughts) <= self.budget.quarter else ())
        return [slot for slot in slots if slot in stay or not slot.part.is_thinking]

    def _staying(self, slots: Sequence[Slot]) -> list[Slot]:
        """What Fourfold added is made afresh, but for the hits of a question that a tool loop is still working on."""
        hits = [slot for slot in slots if slot.part.sources and not slot.part.ref]
        asked = opening_of(reversed(steps_of(slots))) if hits else None
        current = [slot for slot in hits if asked and slot.part.n == asked.n]
        stale = set(hits) - set(current if size_of(current) <= self.budget.quarter else ())
        return [s for s in self._with_thinking_left(slots) if not (s in stale or s.part.kind in _OURS)]

    def _older(self, steps: Sequence[Step], free: int, fill: int) -> set[Step]:
        """The steps that stay whole without being promised. The newest take what the record does not need."""
        kept: set[Step] = set()
        older = [step for step in reversed(steps) if not (step.promised or _is_stale(step))]

        def keep(wanted: Iterable[Step], limit: float) -> None:
            spare = limit - size_of(slots_of(kept))
            for step in wanted:
                if not (step.promised or step in kept) and step.size <= spare:
                    kept.add(step)
                    spare -= step.size

        if fill <= 0:
            return kept
        if not self.budget.is_chat:
            policy, (edited, looked_at) = self.budget.policy.clear, files_in_use(steps)
            uses = [step for step in reversed(steps) if any(part.is_call for part in step.parts)]
            names = policy.exclude_tools
            keep(
                (step for step in uses if any(p.is_call and p.as_call.name in names for p in step.parts)), WANTED * free
            )
            files = max(min(FILES * free, _MOST * free - _RECORD_LEFT), WANTED * free)
            keep(edited, files)
            keep(uses[: policy.keep], WANTED * free)
            keep(looked_at, files if edits_by_match(self.budget.state.prompt.tools) else fill - _RECORD_LEFT)
        leaving = max(0, size_of(slots_of(older)) - fill)
        recorded = min(self.budget.record, self.record.tokens + FRAME + int(3 * _RECORDED * leaving))
        spare = fill - recorded - size_of(slots_of(kept))
        for step in older:
            if step not in kept and (spare := spare - step.size) < 0:
                break
            kept.add(step)
        return kept

    def _report(self, gone: Sequence[Step], notes: Iterable[Part]) -> None:
        kinds: dict[EditType, list[tuple[str, int]]] = {"cleared": [], "pruned": [], "evicted": []}
        for step in gone:
            for part in (part for part in step.parts if part.ref):
                is_result = part.is_result and part.kind != "cleared"
                kind: EditType = "cleared" if is_result else "pruned" if _is_stale(step) else "evicted"
                kinds[kind].append((str(part.ref), part.tokens))
        for kind, items in kinds.items():
            self.editor.record(kind, items)
        if tokens := total(notes):
            method = "model" if self.record.note.through else "extractive"
            self.editor.edits.append(Edit(move="compress", type="noted", detail=method, tokens=tokens))


def _is_stale(step: Step) -> bool:
    """A reminder, which leaves no trace. One that follows a reply may be all that a tool or a person answered."""
    first = step.slots[0].part
    return step.speaker == "reminder" and first.kind != "repair" and (first.after_result or first.role == "system")


def _to_record(steps: Sequence[Step], kept: set[Step]) -> Iterator[Step]:
    """What leaves or is cut. What stays before a gap is entered too, since the record may hold its outcome."""
    gaps = [at for at, step in enumerate(steps) if step not in kept and not _is_stale(step)]
    for at, step in enumerate(steps):
        if step not in kept:
            yield from [step] * (not _is_stale(step))
        elif step.is_cut or (gaps and at <= gaps[-1] + 1 and step.speaker in ("person", "assistant")):
            yield step
