"""Word, PowerPoint and Excel files, parsed by anydoc.

Its own Markdown leaves spanned cells empty, gives sheets no header and escapes the text, so we write from its model.
"""

import io
import zipfile
from collections.abc import Iterable, Iterator
from typing import Literal

import anydoc

from fourfold.adapters.files.long_sheets import Parts, Slices
from fourfold.adapters.files.markup import Converted, link, picture, unread_pictures
from fourfold.adapters.files.office_package import as_shown
from fourfold.adapters.files.tables import EMPTY, Cell, in_a_cell, sheet, table
from fourfold.core.ports import Unreadable

_ROMAN = [(1000, "m"), (900, "cm"), (500, "d"), (400, "cd"), (100, "c"), (90, "xc"), (50, "l"), (40, "xl")]
_ROMAN += [(10, "x"), (9, "ix"), (5, "v"), (4, "iv"), (1, "i")]


def read_office(format: Literal["docx", "pptx", "xlsx"], data: bytes) -> Converted:
    shown = as_shown(data)
    slices = Slices(shown.parts) if format == "xlsx" else None
    document = _parsed(slices.first if slices else shown.parts, format)
    writer = _Writer(document.notes, slices)
    notes = [f"[^{number}]: {writer.blocks(note.blocks)}" for number, note in enumerate(document.notes, 1)]
    text = "\n\n".join([writer.blocks(document.blocks), *notes, *shown.margins])
    return Converted(text, shown.warnings + unread_pictures(writer.pictures))


def _parsed(parts: Parts, format: anydoc.Format) -> anydoc.Document:
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    try:
        return anydoc.to_document(packed.getvalue(), format)
    except anydoc.ResourceLimitError:
        raise Unreadable("It is too large or too deeply nested to read. Split it.") from None


class _Writer:
    def __init__(self, notes: Iterable[anydoc.Note], slices: Slices | None) -> None:
        """Only a workbook has slices."""
        self._notes, self._slices = {note.id: number for number, note in enumerate(notes, 1)}, slices
        self.pictures = self._depth = 0

    def blocks(self, blocks: Iterable[anydoc.Block], between: str = "\n\n") -> str:
        return between.join(filter(None, map(self._block, blocks)))

    def _block(self, block: anydoc.Block) -> str:
        if table := block.table:
            return self._table(table)
        if items := block.list:
            return "\n".join(self._item(items, at, item) for at, item in enumerate(items.items, items.start))
        text = self._inlines(block.content or ()).strip()
        match block.kind:
            case "heading" if text:
                return f"{'#' * (block.level or 1)} {' '.join(text.split())}"
            case "block_quote":
                return "\n".join(f"> {line}" for line in self.blocks(block.blocks or ()).splitlines())
            case "code_block":
                return f"```\n{block.text}\n```"
            case "math":
                return f"$${block.text}$$"
        return text

    def _item(self, items: anydoc.List, number: int, item: anydoc.ListItem) -> str:
        label = item.marker_label or _label(items.marker, number)
        return f"{label} " + self.blocks(item.blocks, "\n").replace("\n", "\n  ")

    def _table(self, given: anydoc.Table) -> str:
        self._depth += given.kind == "data"
        grid = self._grid(given)
        self._depth -= given.kind == "data"
        if self._slices:
            return sheet(list(self._whole(grid, self._slices)))
        if given.kind == "layout":
            return "\n\n".join(cell.text for cell in dict.fromkeys(cell for row in grid for cell in row) if cell.text)
        return in_a_cell(grid) if self._depth else table(grid, given.header_rows)

    def _whole(self, grid: list[list[Cell]], slices: Slices) -> Iterator[list[Cell]]:
        while grid:
            rows, grid = grid, []
            for row in rows:
                if mark := next((cell.text for cell in row if slices.is_mark(cell.text)), None):
                    blocks = _parsed(following, "xlsx").blocks if (following := slices.after(mark)) else ()
                    grid = next((self._grid(table) for block in blocks if (table := block.table)), [])
                    break
                yield row

    def _grid(self, given: anydoc.Table) -> list[list[Cell]]:
        grid: list[list[Cell]] = []
        for slots in given.grid:
            grid.append(row := [])
            for slot in slots:
                if cell := slot.cell:
                    row.append(Cell(text) if (text := self.blocks(cell.blocks)) else EMPTY)
                else:
                    row.append(grid[slot.origin_row or 0][slot.origin_col or 0])
        return grid

    def _inlines(self, inlines: Iterable[anydoc.Inline]) -> str:
        return "".join(map(self._inline, inlines)).replace("~~~~", "")

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text":
                return f"~~{inline.text}~~" if inline.style and inline.style.strike else inline.text or ""
            case "link":
                target = inline.target.value if inline.target and inline.target.kind != "anchor" else ""
                return link(self._inlines(inline.content or ()), target)
            case "image":
                self.pictures += not inline.alt
                return picture(inline.alt or "")
            case "note_ref":
                return f"[^{self._notes.get(inline.note_id or '', '')}]"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return "☒ " if inline.checked else "☐ "
        return "\n" if inline.kind == "line_break" else ""


def _label(marker: str, number: int) -> str:
    """Clauses are cited by their labels, so each keeps its kind."""
    label = str(number)
    if marker.endswith("alpha") and 0 < number < 1000:
        label = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif marker.endswith("roman") and 0 < number < 4000:
        label = ""
        for value, letters in _ROMAN:
            label, number = label + letters * (number // value), number % value
    return "-" if marker == "bullet" else f"{label.upper() if marker.startswith('upper') else label}."
