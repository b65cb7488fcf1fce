"""The handover note: how it rolls forward, and how it is shown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import get_args

from fourfold.core.compress.note.quotations import subject_of
from fourfold.core.compress.values import values_in
from fourfold.core.text.keywords import terms
from fourfold.core.text.tokens import count
from fourfold_schemas.handover import Line, Note, NoteField

FIELDS: tuple[NoteField, ...] = get_args(NoteField)
_NUMBERS = re.compile(r"\d+")
_CHAIN = 3
"""Statements shown side by side in one line."""


def adopted(note: Note, ahead: Note | None) -> Note:
    """A model's note, if it is newer than the one that `note` rests on, with what has been quoted since."""
    if ahead is None or ahead.through <= note.through:
        return note
    since = [line.model_copy(update={"earlier": None}) for last in note.lines for line in chain(last)]
    lines = merged(ahead.lines, (line for line in since if line.n > ahead.through))
    return ahead.model_copy(
        update={"lines": lines, "unread": note.unread if note.unread > ahead.through else ahead.unread}
    )


def rolled(note: Note, lines: Iterable[Line], last: int, limit: int) -> Note:
    """`note` with `lines` added, once messages up to `last` have left. It keeps the best `limit` raw tokens."""
    kept = _fitting(_ranked(merged(note.lines, (line for line in lines if line.n > note.through))), limit)
    unread = max(note.unread, last) if last > note.through else note.unread
    return note.model_copy(update={"lines": tuple(sorted(kept, key=lambda line: line.n)), "unread": unread})


def merged(lines: Sequence[Line], more: Iterable[Line]) -> tuple[Line, ...]:
    """Both, without repeats. A line takes along the one that it corrects or contradicts, so that neither is alone."""
    kept = dict(enumerate(lines))
    said = {link.text for line in lines for link in chain(line)}
    about: dict[str, int] = {topic: at for at, line in kept.items() for topic in _topics(line)}
    for at, line in enumerate(sorted(more, key=lambda line: line.n), len(lines)):
        if line.text in said and line.field != "Corrections":
            continue
        said.add(line.text)
        topics = _topics(line)
        place = next((about[topic] for topic in topics if about.get(topic) in kept), None)
        if place is None and line.field == "Corrections":
            place = _overruled(line, kept)
        if place is not None and line.earlier is None and _differs(line, kept[place]):
            before = kept.pop(place)
            line = line.model_copy(
                update={"earlier": _cut(before, _CHAIN - 1), "weight": max(line.weight, before.weight, 2)}
            )
        kept[at] = line
        about |= dict.fromkeys(topics, at)
    return tuple(kept.values())


def chain(line: Line) -> list[Line]:
    """The statements of a line, oldest first."""
    return [*chain(line.earlier), line] if line.earlier else [line]


def _cut(line: Line, length: int) -> Line:
    earlier = _cut(line.earlier, length - 1) if line.earlier and length > 1 else None
    return line.model_copy(update={"earlier": earlier})


def _topics(line: Line) -> list[str]:
    subject = subject_of(line.text) if line.field in ("Facts", "Corrections") else None
    return [subject[0]] if subject else []


def _overruled(line: Line, kept: dict[int, Line]) -> int | None:
    """The latest fact or instruction that a correction names, by a value or by most of its words."""
    values, words = set(values_in(line.text)), set(terms(line.text))
    for at in islice(reversed(kept), 50):
        other = kept[at]
        if other.field == "Goal" and other.weight == 3:
            theirs = set(terms(other.text)) - {"pleas"}
            if 2 * len(words & theirs) > len(theirs):
                return at
        elif other.field in ("Facts", "Corrections") and (named := set(values_in(other.text))) and named < values:
            return at
    return None


def _differs(line: Line, other: Line) -> bool:
    if line.field == "Corrections":
        return line.text != other.text
    mine, theirs = (set(values_in((subject_of(one.text) or ("", ""))[1])[:1]) for one in (line, other))
    return bool(mine and theirs and mine != theirs) and line.n != other.n


def _ranked(lines: Sequence[Line]) -> list[Line]:
    """Best first. Fields take turns, as do a field's oldest and newest lines, so that no flood drives out the rest."""
    latest = max((line for line in lines if (line.field, line.weight) == ("Goal", 1)), key=lambda x: x.n, default=None)
    shapes: set[str] = set()
    classes: dict[tuple[int, NoteField], list[Line]] = {}
    for line in sorted(lines, key=lambda line: line.n):
        shape, weight = _NUMBERS.sub("0", line.text), line.weight
        if line is latest:
            weight = 2
        elif (line.field, weight) == ("Goal", 1):
            continue
        classes.setdefault((weight - (shape in shapes and line.field != "Corrections"), line.field), []).append(line)
        shapes.add(shape)
    ranked: list[Line] = []
    for weight in (3, 2, 1, 0):
        for turn in zip_longest(
            *(_from_both_ends(classes.get((weight, field), [])[:: 1 if weight == 3 else -1]) for field in FIELDS)
        ):
            ranked += filter(None, turn)
    return ranked


def _from_both_ends(lines: list[Line]) -> Iterator[Line]:
    return (lines[-(at + 1) // 2] if at % 2 else lines[at // 2] for at in range(len(lines)))


def _fitting(ranked: Iterable[Line], limit: int) -> list[Line]:
    chosen = []
    for line in ranked:
        if limit < 6:
            break
        if (cost := count(shown(line)) + 2) <= limit:
            chosen.append(line)
            limit -= cost
    return chosen


def shown(line: Line) -> str:
    own = f'"{line.text}" (m{line.n})' if line.quoted else f"{line.text} (m{line.n})"
    if line.earlier is None:
        return own
    before = shown(line.earlier).removeprefix("CONFLICT: ")
    return f"{before}, then {own}" if line.field == "Corrections" else f"CONFLICT: {before} versus {own}"


def written(note: Note, limit: int, least_weight: int = 1) -> str:
    """About `limit` raw tokens. NONE is claimed only where a model read everything and found nothing."""
    lines = [line for line in _ranked(note.lines) if line.weight >= least_weight]
    chosen = sorted(_fitting(lines, limit - 2 * len(FIELDS)), key=lambda line: line.n)
    if not chosen:
        return ""
    rows = []
    for field in FIELDS:
        texts = [shown(line) for line in chosen if line.field == field]
        if texts:
            rows.append("\n- ".join([f"{field}:", *texts]) if len(texts) > 1 else f"{field}: {texts[0]}")
        elif field in note.none and not note.unread and all(line.field != field for line in note.lines):
            rows.append(f"{field}: NONE")
    return "\n".join(rows)
