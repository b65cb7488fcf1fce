"""A long worksheet in slices, since anydoc takes about 2 KB of memory for each cell that it holds at once.

Each slice ends in a row of marks as wide as the sheet. So all slices get the same columns, and each names the next.
"""

import re
import secrets
from collections.abc import Mapping

SLICE_BYTES = 2**20

_ROWS = re.compile(rb"<(\w+:|)sheetData>(.*)</\1sheetData>", re.DOTALL)
_COLUMN = re.compile(rb'c r="([A-Z]{1,3})\d')

Parts = Mapping[str, bytes]


class Slices:
    def __init__(self, parts: Parts) -> None:
        self._mark = secrets.token_hex(8)
        self._following: list[Parts] = []
        sheets = {name: rows for name, part in parts.items() if "/worksheets/" in name and (rows := _ROWS.search(part))}
        self._emptied = {**parts, **{name: _with(rows, b"") for name, rows in sheets.items()}}
        self.first: Parts = {**parts, **{name: self._cut(name, rows) for name, rows in sheets.items()}}

    def is_mark(self, text: str) -> bool:
        return text.startswith(self._mark)

    def after(self, mark: str) -> Parts | None:
        """The workbook that holds only the next slice, if there is one."""
        number = mark.removeprefix(self._mark)
        return self._following[int(number)] if number else None

    def _cut(self, name: str, found: re.Match[bytes]) -> bytes:
        prefix, rows, cuts = found[1], found[2], [0]
        while (at := rows.find(b"<%srow " % prefix, cuts[-1] + SLICE_BYTES)) > 0:
            cuts.append(at)
        if len(cuts) == 1:
            return found.string
        width, sheet, number = max(map(_number, set(_COLUMN.findall(rows))), default=1), b"", ""
        for start, end in reversed(list(zip(cuts, [*cuts[1:], len(rows)], strict=True))):
            cell = f'<{{0}}c t="str"><{{0}}v>{self._mark}{number}</{{0}}v></{{0}}c>'
            sheet = _with(
                found, rows[start:end] + f"<{{0}}row>{cell * width}</{{0}}row>".format(prefix.decode()).encode()
            )
            number = str(len(self._following))
            self._following.append({**self._emptied, name: sheet})
        return sheet


def _with(found: re.Match[bytes], rows: bytes) -> bytes:
    return found.string[: found.start(2)] + rows + found.string[found.end(2) :]


def _number(column: bytes) -> int:
    return sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(column)))
