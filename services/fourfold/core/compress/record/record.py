"""Rolling the record forward, and choosing what a window shows of it."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.note.showing import latest_note, note_unit
from fourfold.core.compress.record.choice import Bar, by_unit, choose
from fourfold.core.compress.record.ledger import Mention
from fourfold.core.compress.record.placing import Placer
from fourfold.core.compress.record.ranking import Ranking
from fourfold.core.compress.record.rendering import Shown
from fourfold.core.compress.record.units import mention_of, unit_of, upgraded
from fourfold.core.compress.steps import Step
from fourfold.core.compress.values import values_in
from fourfold.core.window.content import block_text, system_blocks, total
from fourfold_schemas.handover import Carry, RecordUnit
from fourfold_schemas.window import Part

# Tuned on tau-bench and mini-SWE-agent runs.
BAR = Bar(0.009)
PRESSED_BAR = Bar(0.06, replies=0.2)
"""When search hits want the room, what the assistant once said makes way first."""

FRAME, MARK = 70, 32
"""Raw tokens of a record that shows nothing, and of the bare mark of one gap."""
_CARRIED, _LEAST_CARRIED = 2, 6000
"""How many times more is carried than can be shown, and the least that is carried."""
_LOOKED_AT = 12_000
"""Raw tokens at each end of the window whose values the record need not repeat."""
_FRESH_UNITS = 400
"""Of a long import, only so many units at its start and end could earn a place, and one for every 20 tokens."""


class Recorder:
    def __init__(self, budget: Budget, arrived: Sequence[Part]) -> None:
        state, carry = budget.state, budget.state.window.carry
        self._budget, self._now, self._is_changed = budget, state.messages, False
        self._whole = {(part.ref, part.is_result): part for part in arrived}
        self._carry, self.note = carry, latest_note(state)
        self._in_view: set[int] | None = None
        self._newer: list[Mention] = []

    @cached_property
    def _units(self) -> dict[int, RecordUnit]:
        return {unit.n: unit for unit in (*upgraded(self._carry), *self._carry.record)}

    @cached_property
    def _skipped(self) -> set[int]:
        return set(self._carry.skipped)

    @property
    def tokens(self) -> int:
        """Of all that it could show."""
        return sum(one.tokens for unit in self._units.values() for item in unit.items for one in item.fragments)

    @property
    def has_news(self) -> bool:
        """Whether a model has written a note that the window does not show yet."""
        return self.note.through > self._carry.note.through

    def is_missing_from(self, parts: Sequence[Part]) -> bool:
        """Whether a window has gaps and no record, as after a message was erased from it."""
        return not any(part.kind == "note" for part in parts) and bool(self._units.keys() - {part.n for part in parts})

    def write(self, steps: Iterable[Step]) -> None:
        """Enter steps that are about to leave or be cut. One that was entered while it was whole stays as it is."""
        new = [step for step in steps if step.is_published and self._lacks(step)]
        most = _FRESH_UNITS + self._budget.record // 20
        for step in new if len(new) <= most else new[: most // 4] + new[-most * 3 // 4 :]:
            unit = unit_of(step, self._whole)
            if step.shares_message and (known := self._beside(step)):
                unit = known.model_copy(update={"items": known.items + unit.items})
            self._units[unit.n], self._is_changed = unit, True
            vars(self).pop("_ranked", None)

    def skip(self, steps: Iterable[Step]) -> None:
        self._skipped.update(step.n for step in steps if step.is_published and not step.shares_message)
        self._is_changed = True

    def is_gap(self, before: int, after: int) -> bool:
        """Whether anything but a stale reminder was said between two messages."""
        return any(n not in self._skipped for n in range(before + 1, after))

    def shown(self, kept: Sequence[Step], limit: int, bar: Bar, since: int = 0) -> dict[int, list[Part]] | None:
        """Parts of at most `limit` raw tokens in all, by the place in `kept` of the step that they go before.

        What the window's record shows of the messages before number `since` stays, and is not made again. The
        answer is None if that cannot be, because an outcome or a correction of it finds no room.
        """
        self._in_view = {step.n for step in kept if step.is_published and not step.shares_message}
        self._newer, self._is_changed = list(self._mentions(kept)), True
        vars(self).pop("_ranked", None)
        (units, ranking), prompt = self._ranked, self._budget.state.prompt
        visible = {value for _, _, values in self._newer for value in values}
        visible.update(*(values_in(block_text(block)) for block in system_blocks(prompt.system, prompt.preamble)))
        settled = {at: unit.shown for at, unit in enumerate(units) if unit.n < since or (since and unit.is_note)}
        groups, owed = choose(ranking, max(limit - (MARK if since else FRAME), 0), bar, visible, settled)
        placer = Placer(kept, since, self.is_gap, self._budget.pointer.recall)
        while True:
            chosen = by_unit(ranking, groups)
            parts = placer.parts(units, chosen)
            excess = total(part for some in parts.values() for part in some) - limit
            if excess <= 0 or not groups:
                break
            del groups[-1 - len(groups) * excess // (2 * limit + excess) :]
        if since and (owed is None or len(groups) < owed or excess > 0):
            return None
        for at, unit in enumerate(units):
            if at not in settled and (shown := tuple(sorted(chosen[at])) if at in chosen else None) != unit.shown:
                units[at] = unit.model_copy(update={"shown": shown})
        return parts if excess <= 0 else {}

    def carry(self) -> Carry | None:
        """None if nothing changed."""
        if not self._is_changed:
            return None
        units, ranking = self._ranked
        held, limit = self._places(units), max(_LEAST_CARRIED, _CARRIED * self._budget.record)
        if sum(size for at, size in zip(ranking.units, ranking.tokens, strict=True) if at not in held) > limit:
            shown = {at: unit.shown for at, unit in enumerate(units) if unit.shown is not None}
            chosen = by_unit(ranking, choose(ranking, limit, Bar(0), (), shown, bars_rest=False).groups)
            kept = (at for at in range(len(units)) if at in held or at in chosen or at in shown)
            units = [
                units[at] if at in held else _shortened(units[at], {*chosen.get(at, ()), *shown.get(at, ())})
                for at in kept
            ]
        ends, skipped = {unit.last for unit in units} | self._shown_whole, []
        for n in sorted(self._skipped):
            if n - 1 in ends:
                skipped.append(n)
                ends.add(n)
        return Carry(record=tuple(unit for unit in units if not unit.is_note), skipped=tuple(skipped), note=self.note)

    def _beside(self, step: Step) -> RecordUnit | None:
        """The unit whose results share a message with a text."""
        return next(
            (self._units[n] for n in (step.n - 1, step.n - 2) if n in self._units and self._units[n].last == step.n),
            None,
        )

    def _lacks(self, step: Step) -> bool:
        known = self._units.get(step.n)
        return known is None or known.last < step.last or any(item.kind == "earlier" for item in known.items)

    @property
    def _shown_whole(self) -> set[int]:
        parts = (*self._budget.state.window.parts, *self._whole.values())
        return {part.n for part in parts} if self._in_view is None else self._in_view

    def _places(self, units: Sequence[RecordUnit]) -> set[int]:
        """Of the units whose steps are in the window."""
        whole = self._shown_whole
        return {at for at, unit in enumerate(units) if unit.n in whole and not unit.is_note}

    @cached_property
    def _ranked(self) -> tuple[list[RecordUnit], Ranking]:
        units = [*self._units.values(), *note_unit(self.note)]
        units.sort(key=lambda unit: (unit.n, unit.is_note))
        newer = (mention for mention in self._newer if mention[1] not in self._units)
        return units, Ranking(units, self._places(units), newer, self._now)

    def _mentions(self, kept: Sequence[Step]) -> Iterator[Mention]:
        """The values that the window shows by itself."""
        parts, spent = [slot.part for step in kept for slot in step.slots if slot.size >= slot.part.tokens], 0
        for part in (*parts[:1], *reversed(parts[1:])):
            if (spent := spent + part.tokens) > _LOOKED_AT and part is not parts[0]:
                break
            yield mention_of(part)


def _shortened(unit: RecordUnit, chosen: Shown) -> RecordUnit:
    items = []
    for place, item in enumerate(unit.items):
        kept = tuple(one for one in item.fragments if one.is_core or (place, one.place) in chosen)
        tables = {table: size for table, size in item.tables.items() if any(one.table == table for one in kept)}
        same = len(kept) == len(item.fragments)
        items.append(item if same else item.model_copy(update={"fragments": kept, "tables": tables}))
    return unit.model_copy(update={"items": tuple(items)})
