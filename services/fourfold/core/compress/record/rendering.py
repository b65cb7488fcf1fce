"""Units as the lines that a model reads. Only labels start at the margin, and every cut is marked."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from fourfold_schemas.handover import Fragment, RecordItem, RecordUnit

Shown = Collection[tuple[int, int]]
"""The fragments of a unit beyond its core, by item and place."""

CUT = "…"
_SPEAKERS = {
    "user": "user",
    "pasted": "user attached",
    "aside": "text beside the result",
    "system": "system",
    "you": "you",
}


def gap(first: int, last: int, known: Sequence[RecordUnit]) -> str:
    """`known` are those of its units that the record still carries."""
    effects = {call.effect for unit in known for call in unit.calls}
    is_known = sum(unit.last - unit.n + 1 for unit in known) > last - first
    what = ", with changes" if "change" in effects else ""
    if is_known and all(unit.calls for unit in known) and effects == {"read"}:
        what = ", only reads"
    elif is_known and len(known) == 1 and known[0].items and known[0].items[0].kind in ("user", "pasted"):
        what = ", from the user"
    return f"[m{first}{f' to m{last}' * (last > first)} left out{what}]"


def lines_of(unit: RecordUnit, chosen: Shown, again: Collection[str] = ()) -> Iterator[str]:
    """`again` has the keys of the calls that were made before."""
    line, keys = "", iter(call.key for call in unit.calls)
    for place, item in enumerate(unit.items):
        kept = [one for one in item.fragments if one.is_core or (place, one.place) in chosen]
        if item.kind in ("result", "rows"):
            line += f" → m{item.n} {outcome(item, kept)}"
        elif item.kind == "names":
            line += f"\n[names in {item.label} include {', '.join(one.text for one in kept)}]" if kept else ""
        elif place and unit.items[place - 1].n == item.n and line and item.kind == "pasted" and not kept:
            line += " [attachment left out]"
        elif item.kind in ("call", "pasted") or kept:
            if line:
                yield _indented(line)
            line = _opening(item, kept) + " again" * (item.kind == "call" and next(keys, "") in again)
    if line:
        yield _indented(line)


def outcome(item: RecordItem, kept: Sequence[Fragment]) -> str:
    if not kept:
        return item.label + (f" {CUT}" if item.size else "") if item.label else "(left out)"
    said = _table(item, kept) if item.kind == "rows" else _joined(item, kept)
    return f"{item.label}: {said}" if item.label else said


def _opening(item: RecordItem, kept: Sequence[Fragment]) -> str:
    said = _joined(item, kept)
    if item.kind == "call":
        return f"{item.label}({said})"
    if item.kind == "notes":
        return f"Notes that a model took up to m{item.n}:" + "".join(f"\n{one.text}" for one in kept)
    if item.kind == "earlier":
        return f"m{item.n} {item.label or 'was quoted'} (outcome not recorded): {said}"
    return f"m{item.n} {_SPEAKERS[item.kind]}{f' ({item.label})' if item.label else ''}: {said}"


def _joined(item: RecordItem, kept: Sequence[Fragment]) -> str:
    text, place = "", -1
    for one in kept:
        if one.place != place + 1:
            text += f"{' ' * bool(text)}{CUT} "
        elif text:
            text += one.lead
        text, place = text + one.text, one.place
    return text + f"{' ' * bool(text)}{CUT}" * (place + 1 < item.size)


def _table(item: RecordItem, kept: Sequence[Fragment]) -> str:
    """The fields that stand alone, and then each table under its heading."""
    fields = [one.text for one in kept if not one.table]
    tables = [(table, list(rows)) for table, rows in groupby((one for one in kept if one.table), lambda one: one.table)]
    is_cut = len(kept) < item.size
    lines = ["; ".join(fields + [CUT] * is_cut)]
    for table, rows in tables:
        share = f" {len(rows)} of {item.tables[table]} rows" if len(rows) < item.tables[table] else ""
        lines += [f"{table}{share}", *(row.text for row in rows)]
    return "\n".join(lines)


def _indented(line: str) -> str:
    return "\n ".join(line.splitlines())
