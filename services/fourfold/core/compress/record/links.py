"""What may not be shown without what. Pairing comes from the conversation's structure, so it holds in any language."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from itertools import chain, pairwise
from typing import NamedTuple

from fourfold.core.compress.record import cues
from fourfold.core.text.keywords import terms
from fourfold_schemas.handover import Fragment, RecordItem, RecordUnit

CORE = -1
_OUTCOMES = 3
"""The last changes that a request brings along, beside the reply that ended its exchange."""
_SHORT_QUESTION = 14
"""Tokens. "Shall I go ahead?" says nothing without the sentence before it."""
_ASSENT = 8
"""Tokens. So short a message takes no more than the mark of its gap would."""
_COMMON = 12
"""A word that more sentences than this hold does not tie two of them together."""
_CLOSEST = 3
"""The later sentences that one is tied to."""
_NEAR = 40
"""Messages. Further on, the assistant's "instead" is seldom about a sentence with which it shares only two words."""
_SHORT_CORRECTION = 24
_FEW_WORDS = 3
"""A sentence with no more keywords is tied to another by one of them, and any other by two."""


class Spot(NamedTuple):
    """A fragment by its indexes, or with `CORE` a unit's least form."""

    unit: int
    item: int = CORE
    fragment: int = CORE


class Remark(NamedTuple):
    item: int
    fragment: int
    is_persons: bool
    corrects: bool
    words: tuple[str, ...]


def is_request(unit: RecordUnit) -> bool:
    return any(item.kind in ("user", "pasted") for item in unit.items)


def is_reply(unit: RecordUnit) -> bool:
    return not unit.calls and any(item.kind == "you" for item in unit.items)


def links_of(
    units: Sequence[RecordUnit], statements: Sequence[Sequence[Remark]], in_view: Collection[int]
) -> Iterator[tuple[Spot, Spot]]:
    """Each spot with one in another unit, or another sentence, that it needs. `statements` are by unit."""
    said = [(at, one) for at, own in enumerate(statements) for one in own]
    return chain(_exchanges(units), _later_calls(units), _edits(units, in_view), _later_statements(units, said))


def _exchanges(units: Sequence[RecordUnit]) -> Iterator[tuple[Spot, Spot]]:
    """A person's message comes with what it answered, and with what came of it."""
    starts = [at for at, unit in enumerate(units) if is_request(unit)]
    for start, end in pairwise([*starts, len(units)]):
        before = next((at for at in range(start - 1, max(start - 4, -1), -1) if _is_agents(units[at])), None)
        if before is not None and is_reply(units[before]) and units[start].n - units[before].last <= 3:
            for asked in _closing(before, units[before]):
                yield Spot(start), asked
                if _fragment(units, asked).text.endswith(("?", "？")):
                    yield asked, Spot(start)  # Or the question would look open.
        after = [at for at in range(start + 1, end) if _is_agents(units[at])]
        if not after and end < len(units):  # Messages in a row share one answer.
            yield Spot(start), Spot(end)
        changes = [at for at in after if any(call.effect == "change" for call in units[at].calls)]
        replies = [at for at in after if is_reply(units[at])]
        for at in {*replies[:1], *after[-1:], *changes[:1], *changes[-_OUTCOMES:]}:
            yield Spot(start), Spot(at)
        if changes[:1] == [start + 1] and _tokens(units[start]) <= _ASSENT:
            yield Spot(start + 1), Spot(start)  # Or the change would look unasked for.
    for at, unit in enumerate(units[:-1]):
        if any(item.kind == "aside" for item in unit.items):
            yield Spot(at), Spot(at + 1)


def leanings_in(unit: RecordUnit) -> Iterator[tuple[int, int, int]]:
    """An item, and two fragments of it of which the first needs the second."""
    named = {value for item in unit.items if item.kind == "call" for one in item.fragments for value in one.values}
    return ((place, *pair) for place, item in enumerate(unit.items) for pair in _leaning(item, named))


def _leaning(item: RecordItem, named: Set[str]) -> Iterator[tuple[int, int]]:
    """Each fragment that would read wrongly without another of the same item. `named` are the values of its call."""
    said, heading = item.fragments, None
    asked = [at for at, one in enumerate(said) if one.table and not named.isdisjoint(one.values)]
    for at, one in enumerate(said):
        is_input = item.kind == "call" and not one.is_core  # It is shown from its start.
        if at and (is_input or (item.kind in ("you", "user") and cues.POINTS_BACK.match(one.text))):
            yield at, at - 1
        elif item.kind == "rows" and len(asked) <= _OUTCOMES:
            # Other rows would pass for those that the call was about.
            yield from ((at, other) for other in asked if said[other].table == one.table)
        elif item.kind == "result" and cues.CASE_HEADING.match(one.text):
            heading = at
        elif item.kind == "result" and heading is not None:
            yield at, heading


def _tokens(unit: RecordUnit) -> int:
    return sum(one.tokens for item in unit.items for one in item.fragments)


def _is_agents(unit: RecordUnit) -> bool:
    return bool(unit.calls) or is_reply(unit)


def _closing(at: int, reply: RecordUnit) -> list[Spot]:
    """A reply's last question or, if it asks none, its last sentence."""
    item = max(place for place, item in enumerate(reply.items) if item.kind == "you")
    said = reply.items[item].fragments
    questions = [place for place, one in enumerate(said) if one.text.endswith(("?", "？"))]
    if not said:
        return []
    last = questions[-1] if questions and len(said) - questions[-1] <= 3 else len(said) - 1
    if cues.COURTESY.match(said[last].text) and len(said) > 1:
        return [Spot(at, item, last)] if questions else [Spot(at, item, last - 1)] if last else []
    first = last - 1 if last and said[last].tokens <= _SHORT_QUESTION else last
    return [Spot(at, item, place) for place in range(first, last + 1)]


def _later_calls(units: Sequence[RecordUnit]) -> Iterator[tuple[Spot, Spot]]:
    """A call comes with the last word on it: its own repeat, and the last that did more than read its subject."""
    same: dict[str, int] = {}
    changed: dict[str, int] = {}
    ran: dict[str, int] = {}
    recovered: dict[str, int] = {}
    for at in reversed(range(len(units))):
        unit = units[at]
        names = [item.label for item in unit.items if item.kind == "call"]
        for call, name in zip(unit.calls, names, strict=False):
            later = [same.get(call.key), *map(changed.get, call.subjects)]
            later += (
                map(ran.get, call.subjects) if call.effect != "read" and (call.failed or call.effect == "run") else ()
            )
            later += [recovered.get(name)] if call.failed and call.effect != "read" else []
            yield from ((Spot(at), Spot(other)) for other in later if other not in (None, at) and other is not None)
            same.setdefault(call.key, at)
            for subject in call.subjects if call.effect != "read" else ():
                (changed if call.effect == "change" else ran).setdefault(subject, at)
            if call.effect != "read" and not call.failed:
                recovered[name] = at


def _edits(units: Sequence[RecordUnit], in_view: Collection[int]) -> Iterator[tuple[Spot, Spot]]:
    """A file that is in the window comes with every change made to it since."""
    changes: defaultdict[str, list[int]] = defaultdict(list)
    for at in reversed(range(len(units))):
        for call in units[at].calls:
            for subject in call.subjects:
                yield from ((Spot(at), Spot(later)) for later in (changes[subject] if at in in_view else ()))
                changes[subject] += [at] * (call.effect == "change")


def _later_statements(units: Sequence[RecordUnit], said: Sequence[tuple[int, Remark]]) -> Iterator[tuple[Spot, Spot]]:
    """A statement comes with what a person said later on the same subject, which may correct or lift it.

    The assistant's own words are many, so they wait only for what is worded as a correction.
    """
    everywhere: defaultdict[str, list[int]] = defaultdict(list)
    for at, (_, one) in enumerate(said):
        for word in one.words if one.is_persons or one.corrects else ():
            everywhere[word].append(at)
    holders = {word: found for word, found in everywhere.items() if len(found) <= _COMMON}
    last_correction = max((at for at, (_, one) in enumerate(said) if one.corrects), default=0)

    def spot(at: int) -> Spot:
        return Spot(said[at][0], *said[at][1][:2])

    for at, (place, one) in enumerate(said):
        unit, shared = units[place], defaultdict[int, list[float]](list)
        is_firm = one.is_persons or unit.is_note
        for found in filter(None, map(holders.get, one.words)) if is_firm or at < last_correction else ():
            for other in found[bisect(found, at) :]:
                shared[other].append(1 / len(found))  # The rarer a word, the more it says.
        related: list[tuple[float, int]] = []
        for other, words in shared.items():
            then, later = said[other]
            if is_firm:
                least = 1 if len(one.words) <= _FEW_WORDS else 2
                is_related = later.is_persons and (len(words) >= least or later.corrects)
            else:
                is_far = not later.is_persons and units[then].n > unit.n + _NEAR
                is_related = later.corrects and len(words) >= 2 + is_far
            related += [(sum(words), other)] if is_related else ()
        for _, other in sorted(related)[-_CLOSEST:]:
            yield spot(at), spot(other)
        # "Oops, it ends in 132" may share no word with what it corrects.
        if one.is_persons and one.corrects and _fragment(units, spot(at)).tokens <= _SHORT_CORRECTION:
            earlier = [spot(other) for other in range(max(at - 40, 0), at) if said[other][1].is_persons][-4:]
            yield from ((before, spot(at)) for before in earlier if unit.n - units[before.unit].n <= 4)


def statements_in(unit: RecordUnit) -> Iterator[Remark]:
    for place, item in enumerate(unit.items):
        is_persons = item.kind in ("user", "aside") or (item.kind == "earlier" and not item.label)
        if is_persons or item.kind in ("notes", "earlier") or (item.kind == "you" and not unit.calls):
            for index, one in enumerate(item.fragments):
                corrects = item.kind != "notes" and cues.CORRECTION.search(one.text) is not None
                yield Remark(place, index, is_persons, corrects, tuple(sorted(set(terms(one.text)))))


def _fragment(units: Sequence[RecordUnit], spot: Spot) -> Fragment:
    return units[spot.unit].items[spot.item].fragments[spot.fragment]
