"""CSV and its relatives. Every value stays as it was typed."""

import csv
import io
import re
from collections import Counter
from itertools import islice

from fourfold.adapters.files.markup import Converted
from fourfold.adapters.files.plain import decoded
from fourfold.adapters.files.tables import EMPTY, Cell, sheet
from fourfold.core.ports import Unreadable
from fourfold_schemas.documents import MAX_CHARACTERS

_SEPARATORS = "\t;,|"
"""The first wins a tie, since values hold commas far more often than they hold tabs or semicolons."""
_ONE_COLUMN_OF_DECIMALS = re.compile(r"[^,\n]+(?:\n-?[\d.]*(?:,\d+)?)+")
_SAMPLE_ROWS = 100
_END = "\0"


def read_csv(data: bytes) -> Converted:
    text = decoded(data)
    if named := re.match(r'"?sep=(.)"?\n', text):  # Excel's way to say it.
        text, separator = text[named.end() :], named[1]
    elif _ONE_COLUMN_OF_DECIMALS.fullmatch(text):
        separator = ";"
    else:
        separator = max(_SEPARATORS, key=lambda one: _regular_rows(text[:200_000], one))
    *rows, last = _rows(f"{text}\n{_END}", separator)
    if last != [_END]:
        raise Unreadable(f"Row {len(rows) + 1} opens a quotation that is never closed.")
    return Converted(sheet([[Cell(value.strip()) if value else EMPTY for value in row] for row in rows]))


def _rows(text: str, separator: str, most: int | None = None) -> list[list[str]]:
    csv.field_size_limit(MAX_CHARACTERS)
    return list(islice(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), most))


def _regular_rows(text: str, separator: str) -> int:
    """How many rows have the most usual number of columns. A separator that leaves most rows whole has none."""
    widths = [len(row) for row in _rows(text, separator, _SAMPLE_ROWS) if row]
    regular = max(Counter(width for width in widths if width > 1).values(), default=0)
    return regular if widths[:1] != [1] or 2 * regular >= len(widths) else 0
