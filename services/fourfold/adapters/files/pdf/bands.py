"""Rows of a table without rules whose cells wrap. The file draws a whole cell, and then goes back up for the next."""

from collections.abc import Iterator, Sequence

from fourfold.adapters.files.pdf.lines import PdfLine, columns_of, joined, lines_of
from fourfold.adapters.files.tables import FIGURE

# In units of the font's size, set by judgement.
_LEADING = 1.6
"""The next line of a cell is no further down."""
_TALLEST = 10
"""Anything taller is a column of the page."""


def banded(lines: Sequence[PdfLine]) -> Iterator[PdfLine]:
    """Each such row as one line, whose fragments are its cells."""
    done = at = 0
    while (at := at + 1) < len(lines):
        if not _steps_up(lines[at - 1], line := lines[at]):
            continue
        start, end = at - 1, at + 1
        while start > done and _is_level_or_below(lines[start - 1], line) and lines[start - 1].right < line.left:
            start -= 1
        while end < len(lines) and (_steps_up(*lines[end - 1 : end + 1]) or _goes_on(lines[start:end], lines[end])):
            end += 1
        if start >= done:
            yield from lines[done:start]
            yield from _rows(lines[start:end])
            done = end
        at = end - 1
    yield from lines[done:]


def _steps_up(before: PdfLine, line: PdfLine) -> bool:
    return line.left > before.right and line.main.baseline < before.main.baseline


def _is_level_or_below(one: PdfLine, other: PdfLine) -> bool:
    return one.main.baseline > other.main.baseline - other.main.size / 2


def _goes_on(band: Sequence[PdfLine], line: PdfLine) -> bool:
    cell, drop = band[-1].fragments[-1], line.main.baseline - band[-1].main.baseline
    middle = (line.fragments[0].left + line.fragments[0].right) / 2
    is_under = abs(line.left - cell.left) < line.main.size or cell.left < middle < cell.right
    return is_under and drop > 0 and (drop < _LEADING * line.main.size or any(line.head <= one.foot for one in band))


def _rows(lines: Sequence[PdfLine]) -> Sequence[PdfLine]:
    """Figures one above another are no cell: the file draws its table column by column."""
    parts = [part for line in lines for part in line.fragments]
    cells = [[part for part in parts if left <= part.left <= right] for left, right in columns_of(parts)]
    if any(sum(bool(FIGURE.fullmatch(part.text)) for part in cell) > max(1, len(cell) / 2) for cell in cells):
        levels = lines_of(sorted((word for line in lines for word in line.words), key=lambda word: word.baseline))
        return [PdfLine(sorted(level.words, key=lambda word: word.left)) for level in levels]
    band = PdfLine([word for line in lines for word in line.words])
    if band.foot - band.head > _TALLEST * band.main.size:
        return lines
    band.fragments = [_cell(cell) for cell in cells]
    band.text = "\n".join(cell.text for cell in band.fragments)
    return [band]


def _cell(lines: Sequence[PdfLine]) -> PdfLine:
    cell = PdfLine([word for line in lines for word in line.words])
    cell.text = joined(lines).replace("\n", " ")
    return cell
