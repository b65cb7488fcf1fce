"""A grid of cells as a Markdown table in which each row can be read with the header alone."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

FIGURE = re.compile(r"\W{0,3}\d[\d\W]*")

_NO_VALUE = ("", "-", "–", "—", "?", "n/a", "na", "none", "null", "free", "tbd", "tbc", "unknown")
_REPEATED_CHARACTERS = 200
"""A longer cell that spans several places is written in the first only."""


@dataclass(frozen=True, eq=False, slots=True)
class Cell:
    """One that spans several places of a grid stands in each of them."""

    text: str = ""


Row = Sequence[Cell]
EMPTY = Cell()


def table(grid: Sequence[Row], header_rows: int = 0) -> str:
    """If the file marks no header, it is the first row that is not a title."""
    rows = _trimmed([row for row in grid if _filled(row)])
    titles = 0
    while titles < len(rows) and _is_title(rows[titles], marked=titles < header_rows):
        titles += 1
    if titles == len(rows):  # It has one column, which is a list under its name or else only a frame for text.
        cells = [row[0].text.strip() for row in rows]
        if len(cells) < 3 or max(map(len, cells)) > _REPEATED_CHARACTERS:
            return "\n\n".join(cells)
        rows, titles = [row[:1] for row in rows], 0
    elif titles and len(rows[0]) == 2 and rows[titles - 1][1] is not rows[titles - 1][0]:
        titles -= bool(FIGURE.fullmatch(rows[titles][1].text))  # It is a header that names only the first column.
    above, rows = [row[0].text.strip().lstrip("# ") for row in rows[:titles]], rows[titles:]
    if header_rows - titles < 2 and _names_groups(rows):
        rows[0] = list(accumulate(rows[0], _or_before))
    depth = header_rows - titles if 1 < header_rows - titles < len(rows) else 1 + _has_two_levels(rows)
    header = [" ".join(cell.text for cell in _filled(column)) for column in zip(*rows[:depth], strict=True)]
    lines = [header, ["---"] * len(header), *_body(rows[depth:])]
    return "\n\n".join([*above, "\n".join(f"| {' | '.join(map(_on_one_line, line))} |" for line in lines)])


def in_a_cell(grid: Sequence[Row]) -> str:
    """Markdown has no table within a table."""
    return "\n".join("; ".join(cell.text for cell in dict.fromkeys(row)) for row in grid)


def sheet(grid: Sequence[Row]) -> str:
    """A worksheet may have notes above its table, and several tables, with empty rows between."""
    blocks = [list(rows) for filled, rows in groupby(grid, lambda row: bool(_filled(row))) if filled]
    width = max((len(_filled(row)) for block in blocks for row in block), default=0)
    notes = []
    while width > 1 and len(blocks) > 1 and _are_notes(blocks[0], blocks[1], width):
        notes += [" ".join(cell.text for cell in _filled(row)) for row in blocks.pop(0)]
    tables = blocks[:1]
    for block in blocks[1:]:
        if _opens_a_table(block, tables[-1][-1]):
            tables.append(block)
        else:
            tables[-1] += block
    return "\n\n".join([*notes, *map(table, tables)])


def _filled(row: Row) -> list[Cell]:
    return [cell for cell in dict.fromkeys(row) if cell.text.strip()]


def _trimmed(rows: Sequence[Row]) -> list[Row]:
    """All of one width, without the empty columns at either side."""
    used = {at for row in rows for at, cell in enumerate(row) if cell.text.strip()}
    start, end = min(used, default=0), max(used, default=0) + 1
    return [[*row, *[EMPTY] * (end - len(row))][start:end] for row in rows]


def _is_title(row: Row, marked: bool) -> bool:
    return _filled(row) == [row[0]] and (row[0] is row[-1] or not marked)


def _names_groups(rows: Sequence[Row]) -> bool:
    """Where cells cannot span, as in CSV, a group's name is followed by empty ones. Its columns' names come next."""
    if len(rows) < 3 or not any(cell.text and not after.text for cell, after in pairwise(rows[0])):
        return False
    return _is_named(rows[1], rows[2]) and all(below.text for top, below in zip(*rows[:2], strict=True) if not top.text)


def _or_before(before: Cell, cell: Cell) -> Cell:
    return cell if cell.text else before


def _has_two_levels(rows: Sequence[Row]) -> bool:
    """A heading that spans columns has their own names below it. Any header may have its units below it."""
    if len(rows) < 3:
        return False
    top, below = rows[:2]
    if top[0].text and not below[0].text and _is_named(below, rows[2]):
        return True
    pairs = zip(pairwise(top), pairwise(below), strict=True)
    groups = any(left.text and left is right and one is not other for (left, right), (one, other) in pairs)
    return groups and (below[0] is top[0] or not below[0].text or not any(FIGURE.fullmatch(c.text) for c in below))


def _is_named(names: Row, values: Row) -> bool:
    """Whether one row has words, and no figure, where the other has figures."""
    pairs = zip(names, values, strict=False)
    named = [name.text for name, value in pairs if FIGURE.fullmatch(value.text)]
    is_gap = all(name.lower() in _NO_VALUE for name in named)
    return not is_gap and not any(FIGURE.fullmatch(name.text) for name in names)


def _are_notes(block: Sequence[Row], following: Sequence[Row], width: int) -> bool:
    widest = max(len(_filled(row)) for row in block)
    return widest <= 2 and widest < width and (widest == 1 or widest < len(_filled(following[0])))


def _opens_a_table(block: Sequence[Row], before: Row) -> bool:
    first = next((row for row in block[:-1] if len(_filled(row)) > 1), ())
    return _is_named(first, before)


def _body(rows: Sequence[Row]) -> Iterator[list[str]]:
    written: set[Cell] = set()
    for row, following in zip(rows, [*rows[1:], ()], strict=False):
        if set(_filled(row)) <= set(following):  # It only opens cells that span the rows below.
            continue
        line = []
        for at, cell in enumerate(row):
            line.append("" if at and cell is row[0] is row[-1] else "(the same)" if cell in written else cell.text)
            if len(cell.text) > _REPEATED_CHARACTERS:
                written.add(cell)
        yield line


def _on_one_line(text: str) -> str:
    return "<br>".join(filter(None, map(str.strip, text.splitlines()))).replace("|", r"\|")
