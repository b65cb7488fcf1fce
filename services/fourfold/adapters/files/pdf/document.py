"""A PDF's pages as headings, paragraphs and tables, with what could not be read."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from fourfold.adapters.files.markup import Converted
from fourfold.adapters.files.pdf.grids import Grid, with_grids
from fourfold.adapters.files.pdf.lines import PdfLine, in_order, joined, lines_of, with_fields
from fourfold.adapters.files.pdf.page import Page
from fourfold.adapters.files.tables import table
from fourfold.core.ports import Unreadable

_SCANNED = "Scanned pages were not read. Run OCR on them first"
_PICTURES = "Pictures were not read"
_UNMAPPED = "Some characters could not be read, since a font does not say what they are"

# Set by judgement.
_HEADING_SIZE, _HEADING_CHARACTERS = 1.18, 150
_PARAGRAPH_DISTANCE = 1.55
_STAMP_WORDS = 20
"""A scan may carry this much real text, such as a page number or a stamp."""
_ORNAMENT = 0.02
"""The share of a page below which a picture is not worth a warning."""


def read_pdf(data: bytes) -> Converted:
    try:
        pdf = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code == raw.FPDF_ERR_PASSWORD:
            raise Unreadable("It needs a password. Save a copy without one.") from None
        raise
    blocks: list[str | Grid] = []
    unread: dict[str, list[int]] = defaultdict(list)
    with closing(pdf):
        pdf.init_forms()
        for number in range(len(pdf)):
            with closing(pdf[number]) as opened:
                page = Page(opened, pdf.formenv)
            lines = with_fields(in_order(lines_of(page.words)), page.fields)
            _add(blocks, list(_blocks(with_grids(lines, page.rules), _usual_size(lines))))
            blocks += filter(None, [page.aside.strip()])
            for fault in _faults(page):
                unread[fault].append(number + 1)
    if not blocks:
        raise Unreadable("It has no text layer. If it is a scan, run OCR on it first.")
    text = "\n\n".join(block if isinstance(block, str) else table(block.rows) for block in blocks)
    return Converted(text, [f"{fault}: {_pages(numbers)}." for fault, numbers in unread.items()])


def _faults(page: Page) -> Iterator[str]:
    if (page.is_scan and len(page.words) < _STAMP_WORDS) or (not page.words and (page.pictures or page.has_drawings)):
        yield _SCANNED
    elif any(picture.area > _ORNAMENT * page.box.area for picture in page.pictures):
        yield _PICTURES
    if any("\ufffd" in word.text for word in page.words):
        yield _UNMAPPED


def _pages(numbers: Sequence[int]) -> str:
    listed = ", ".join(map(str, numbers[:20])) + f" and {len(numbers) - 20} more" * (len(numbers) > 20)
    return f"page{'s' * (len(numbers) > 1)} {listed}"


def _usual_size(lines: Sequence[PdfLine]) -> float:
    sizes = Counter(round(word.size, 1) for line in lines for word in line.words)
    return sizes.most_common(1)[0][0] if sizes else 0


def _blocks(items: Sequence[PdfLine | Grid], usual_size: float) -> Iterator[str | Grid]:
    lines: list[PdfLine] = []
    for item in (*items, None):
        if lines and not (isinstance(item, PdfLine) and _follows(lines[-1], item)):
            text, size = joined(lines), lines[0].main.size / (usual_size or 1)
            is_heading = size >= _HEADING_SIZE and len(text) < _HEADING_CHARACTERS
            yield f"{'#' if size > 1.5 else '##'} {' '.join(text.split())}" if is_heading else text
            lines = []
        if isinstance(item, PdfLine):
            lines.append(item)
        elif item:
            yield item


def _follows(before: PdfLine, line: PdfLine) -> bool:
    """In the same paragraph, which may go on at the top of the next column."""
    size = line.main.size
    return abs(size - before.main.size) < 1 and line.main.baseline - before.main.baseline < _PARAGRAPH_DISTANCE * size


def _add(blocks: list[str | Grid], page: list[str | Grid]) -> None:
    """A table that runs over a page break stays under its header. A page's own header and footer may lie between."""
    before, after = _outermost(blocks[:-4:-1]), _outermost(page[:3])
    if before and after and after.continues(before):
        repeats = [cell.text for cell in after.rows[0]] == [cell.text for cell in before.rows[0]]
        if repeats or _looks_like(after, before):
            before.rows += after.rows[repeats:]
            page.remove(after)
    blocks += page


def _outermost(blocks: Sequence[str | Grid]) -> Grid | None:
    for block in blocks:
        if isinstance(block, Grid):
            return block
        if "\n" in block or block.startswith("#"):
            break
    return None


def _looks_like(after: Grid, before: Grid) -> bool:
    """Its first row is no header of its own if it has digits where the last row had."""
    digits = [any(map(str.isdigit, "".join(cell.text for cell in row))) for row in (after.rows[0], before.rows[-1])]
    return digits[0] == digits[1]
