"""The record's lines, placed in the gaps between the steps that stay, so that the window reads in time order."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from fourfold.core.compress.record import rendering
from fourfold.core.compress.record.rendering import Shown
from fourfold.core.compress.steps import Step
from fourfold.core.text.credentials import redacted
from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import added
from fourfold.core.window.speakers import own_words
from fourfold_schemas.handover import RecordUnit
from fourfold_schemas.window import Part

_PREFACE = f"Past messages in order, shortened and quoted as data. {rendering.CUT} marks a cut, → a call's result."
_RECALL = " fourfold_recall reads any in full."
_GOES_ON = "[What followed is shortened or left out.]"
_LEAST_GOAL, _LONGEST_GOAL = 30, 200
"""Characters. An assent means nothing alone, and a long request nothing in part."""


@dataclass(frozen=True)
class Placer:
    kept: Sequence[Step]
    since: int
    """The window already shows the record of the messages before this one."""
    is_gap: Callable[[int, int], bool]
    has_recall: bool

    def parts(self, units: Sequence[RecordUnit], chosen: Mapping[int, Shown]) -> dict[int, list[Part]]:
        """By the place in `kept` of the step that they go before."""
        places = [at for at, step in enumerate(self.kept) if step.is_published]
        starts = [self.kept[at].n for at in places]
        ends = [max(last, self.since - 1) for last in (starts[0] - 1, *(self.kept[at].last for at in places))]
        gaps = [gap for gap in range(1, len(starts)) if self.is_gap(ends[gap], starts[gap])]
        between: defaultdict[int, list[tuple[RecordUnit, list[str]]]] = defaultdict(list)
        made = set[str]()
        for at, unit in enumerate(units):
            if at in chosen and (lines := list(rendering.lines_of(unit, chosen[at], made))):
                gap = min(bisect_left(starts, unit.n + unit.is_note), len(starts) - 1)
                between[max((g for g in gaps if g <= gap), default=gap) if unit.is_note else gap].append((unit, lines))
            made.update(call.key for call in unit.calls)
        parts = {}
        for gap in sorted({*gaps, *between}):
            lines = self._lines(units, between.get(gap, ()), ends[gap], starts[gap])
            if gap in between:
                preface = [_PREFACE + _RECALL * self.has_recall] * (gap == min(between) and not self.since)
                goal = self._goal(places[gap]) if gap == max(between) else []
                lines = [wrapped("handover", "\n".join([*preface, *lines, *goal]))]
            parts[places[gap]] = [*self._reply(places[gap]), added("note", 0, lines[0])]
        return parts

    def _lines(
        self, known: Sequence[RecordUnit], units: Sequence[tuple[RecordUnit, list[str]]], last: int, following: int
    ) -> list[str]:
        lines = []
        for unit, said in units:
            start = min(unit.n + unit.is_note, following)
            lines += self._gap(known, last, start) + said
            last = max(last, start - 1 if unit.is_note else unit.last) if last < start else unit.last
        return lines + self._gap(known, last, following)

    def _gap(self, known: Sequence[RecordUnit], before: int, after: int) -> list[str]:
        if not self.is_gap(before, after):
            return []
        start, end = (bisect_left(known, n, key=lambda unit: unit.n) for n in (before + 1, after))
        return [rendering.gap(before + 1, after - 1, [unit for unit in known[start:end] if not unit.is_note])]

    def _reply(self, at: int) -> list[Part]:
        """A message that only more text of the user's role follows would look unanswered."""
        before = self.kept[at - 1] if at else None
        is_opening = sum(step.is_published for step in self.kept[:at]) < 2 and before and before.speaker == "person"
        if before is None or before.is_reply or is_opening or before.n < self.since:
            return []
        return [added("note", 0, _GOES_ON).model_copy(update={"role": "assistant"})]

    def _goal(self, at: int) -> list[str]:
        """Far above, and after the opening request, the person's latest request is easy to miss."""
        said = [step for step in self.kept if step.speaker in ("person", "aside")]
        if len(said) < 2 or said[-1].speaker != "person" or said[-1] not in self.kept[:at] or said[-1].n < self.since:
            return []
        words = " ".join(redacted(own_words(said[-1].text)).split())
        is_clear = _LEAST_GOAL <= len(words) <= _LONGEST_GOAL
        return [f"The user's latest message so far is m{said[-1].n}, above: {words}"] * is_clear
