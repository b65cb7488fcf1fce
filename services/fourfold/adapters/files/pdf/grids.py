"""The tables of a page: those that are ruled, by pdfplumber's geometry, and the rest by how their words line up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import cast

from pdfplumber import table as geometry

from fourfold.adapters.files.pdf.bands import banded
from fourfold.adapters.files.pdf.lines import PdfLine, Span, columns_of, joined, lines_of
from fourfold.adapters.files.pdf.page import Box, Word
from fourfold.adapters.files.tables import EMPTY, FIGURE, Cell

_TOLERANCE = 3
"""Points within which two rules meet."""
_MAX_RULES = 600
"""More than this make a drawing."""
_ROW_DISTANCE = 3.6
"""In units of the font's size: the next row of a table without rules is no further down."""


@dataclass
class Grid:
    rows: list[list[Cell]]
    columns: list[Span]

    def continues(self, before: "Grid") -> bool:
        pairs = zip(self.columns, before.columns, strict=False)
        return len(self.columns) == len(before.columns) and all(_overlap(*pair) for pair in pairs)


def with_grids(lines: Sequence[PdfLine], rules: Sequence[Box]) -> list[PdfLine | Grid]:
    """Each table takes the place of its lines."""
    items: list[PdfLine | Grid] = list(lines)
    for cells in _ruled(rules):
        whole = Box(*(pick(cell[at] for cell in cells) for at, pick in enumerate((min, min, max, max))))
        inside = [
            item for item in items if isinstance(item, PdfLine) and any(whole.holds(*w.middle) for w in item.words)
        ]
        words = [word for line in inside for word in line.words]
        # Words beside it are columns whose outer rule is missing, and are better found by how they line up.
        if all(whole.holds(*word.middle) for word in words) and (grid := _filled(cells, words)):
            taken = set(map(id, inside[1:]))
            items = [grid if item is inside[0] else item for item in items if id(item) not in taken]
    runs = (list(run) for _, run in groupby(items, type))
    return [one for run in runs for one in (run if isinstance(run[0], Grid) else _aligned(cast(list[PdfLine], run)))]


def _ruled(rules: Sequence[Box]) -> list[list[Box]]:
    edges = []
    for left, top, right, bottom in rules if len(rules) < 20 * _MAX_RULES else ():
        if is_level := right - left > bottom - top:
            top = bottom = (top + bottom) / 2
        else:
            left = right = (left + right) / 2
        place = {"x0": left, "x1": right, "top": top, "bottom": bottom, "width": right - left, "height": bottom - top}
        edges.append(place | {"orientation": "h" if is_level else "v"})
    edges = geometry.merge_edges(edges, *[_TOLERANCE] * 4)
    if len(edges) > _MAX_RULES:
        return []
    cells = geometry.intersections_to_cells(geometry.edges_to_intersections(edges, _TOLERANCE, _TOLERANCE))
    return [[Box(*cell) for cell in table] for table in geometry.cells_to_tables(cells)]


def _filled(boxes: Sequence[Box], words: Sequence[Word]) -> Grid | None:
    """None for a frame or a chart, and where the rules do not divide the rows or the columns."""
    held: dict[Box, list[Word]] = {box: [] for box in boxes}
    box = boxes[0]
    for word in words:
        if not box.holds(*word.middle):
            box = next((one for one in boxes if one.holds(*word.middle)), box)
        held[box].append(word)
    lines = {box: lines_of(inside) for box, inside in held.items() if inside}
    lefts, tops = sorted({box.left for box in boxes}), sorted({box.top for box in boxes})
    if (
        len(lefts) < 2
        or len(tops) < 2
        or len(lines) < max(3, len(boxes) / 5)
        or any(map(_holds_figures, lines.values()))
    ):
        return None
    rows = [[EMPTY] * len(lefts) for _ in tops]
    for box, inside in lines.items():
        cell = Cell(joined(inside).replace("\n", " "))
        for row in (row for row, top in zip(rows, tops, strict=True) if box.top <= top < box.bottom):
            row[:] = [cell if box.left <= left < box.right else old for left, old in zip(lefts, row, strict=True)]
    return Grid(rows, list(pairwise([*lefts, max(box.right for box in boxes)])))


def _holds_figures(lines: Sequence[PdfLine]) -> bool:
    """Several figures, each on its own, belong to as many rows or columns."""
    return sum(bool(FIGURE.fullmatch(part.text)) for line in lines for part in line.fragments) > 2


def _aligned(lines: Sequence[PdfLine]) -> Iterator[PdfLine | Grid]:
    at, items = 0, list(banded(lines))
    while at < len(items):
        rows = _lined_up(items, at)
        columns = columns_of([part for row in rows for part in row.fragments])
        full = sum(len(row.fragments) > 1 for row in rows)
        if len(columns) > 1 and full >= (2 if len(columns) > 2 else 3):
            yield _grid(rows, columns)
            at += len(rows)
        else:
            yield items[at]
            at += 1


def _lined_up(items: Sequence[PdfLine], start: int) -> list[PdfLine]:
    """The lines from `start` on that leave the same gaps open."""
    rows: list[PdfLine] = []
    columns: list[Span] = []
    for line in (items[at] for at in range(start, len(items))):
        if not rows and len(line.fragments) < 2:
            break
        if rows and not 0 < line.head - rows[-1].foot < _ROW_DISTANCE * line.main.size:
            break
        merged = columns_of(line.fragments, columns)
        if any(sum(_overlap(new, old) for old in columns) > 1 for new in merged):
            break
        if rows and not any(_overlap((line.left, line.right), old) for old in columns):
            break
        if len(_places(line, merged)) < len(line.fragments):
            break
        rows, columns = [*rows, line], merged
    while rows and len(rows[-1].fragments) < 2 and _places(rows[-1], columns) == {0}:
        rows.pop()
    return rows


def _places(line: PdfLine, columns: Sequence[Span]) -> set[int]:
    return {at for part in line.fragments for at, span in enumerate(columns) if span[0] <= part.left <= span[1]}


def _grid(lines: Sequence[PdfLine], columns: list[Span]) -> Grid:
    """A name at the left of its column and figures at the right do not overlap, but are one column."""
    named = _places(lines[0], columns)
    used = {at for line in lines[1:] for at in _places(line, columns)}
    for at in reversed(range(len(columns) - 1)):
        if at in named - used and at + 1 in used - named:
            columns[at : at + 2] = [(columns[at][0], columns[at + 1][1])]
    rows = [
        [Cell(joined(part for part in line.fragments if left <= part.left <= right)) for left, right in columns]
        for line in lines
    ]
    return Grid(rows, columns)


def _overlap(one: Span, other: Span) -> bool:
    return one[0] <= other[1] and other[0] <= one[1]
