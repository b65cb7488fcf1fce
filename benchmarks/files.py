"""The CPU time to read a file of each format, at a usual size and at ten times that."""

import time
from collections.abc import Callable

import openpyxl

from benchmarks.harness import compare
from fourfold.adapters.files.formats import load
from tests.documents.samples import pdf, saved, shown, word

_LINE = "Either party may end this agreement with sixty days of written notice to the other."


def _workbook(rows: int) -> bytes:
    book = openpyxl.Workbook()
    for n in range(rows):
        book.active.append([f"Item {n}", n, n / 2, "blue", "kg", n % 7])
    return saved(book)


_FILES: dict[str, tuple[str, int, Callable[[int], bytes]]] = {
    "csv": ("rows", 5000, lambda n: b"Item,12,6.5,blue,kg,3\n" * n),
    "xlsx": ("rows", 5000, _workbook),
    "html": ("table rows", 2000, lambda n: b"<table>" + b"<tr><td>1<td>Item" * n),
    "docx": ("paragraphs", 2000, lambda n: word(f"<w:p><w:r><w:t>{_LINE}</w:t></w:r></w:p>" * n)),
    "pdf": ("pages", 30, lambda n: pdf(*["".join(shown(60, 740 - 14 * at, _LINE) for at in range(45))] * n)),
}


def main() -> None:
    for format, (unit, usual, make) in _FILES.items():
        _, small, large = (_milliseconds(f"a.{format}", make(size)) for size in (2, usual, 10 * usual))
        compare(f"{format}: {10 * usual:,} {unit} against {usual:,}", large, small, "ms")


def _milliseconds(name: str, data: bytes) -> float:
    started = time.process_time()
    load(name, data)
    return 1000 * (time.process_time() - started)
