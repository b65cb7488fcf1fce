"""What is written to the ledger from a part that is about to leave: each exact value, in enough of its context."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal

from fourfold.core.compress.shrink.tables import Row, rows_of
from fourfold.core.compress.values import around, values_in
from fourfold.core.text.tokens import count
from fourfold.core.window.content import block_text, leaves
from fourfold_schemas.blocks import ResultBlock
from fourfold_schemas.handover import LedgerEntry
from fourfold_schemas.window import Part

Origin = Literal["user", "assistant", "call", "result"]

_FENCED = re.compile(r"```[^\n]*\n(.*?)(?:```|$)", re.DOTALL)
_FRAMING = re.compile(r"\A.*\n.*\n|^\[at [^\]\n]*\] |\n.*\Z", re.MULTILINE)
"""What a deep read adds to its source's words: a wrapper, a heading, and the place of each quote."""
_MOST = 300
"""Entries from one part. A longer one is a data set, to be searched and not remembered."""
_SCANNED = 60_000
_ROW, _LINE, _SNIPPET, _LABEL = 320, 320, 90, 48
"""Characters."""
_COMMAND = 24
"""A line of a call's input that is this long is a value itself: a model often sends it again."""


def origin_of(part: Part) -> Origin:
    if part.is_result or part.kind in ("repair", "finding") or part.type == "document":
        return "result"
    return "call" if part.is_call else "assistant" if part.role == "assistant" else "user"


def text_of(part: Part) -> str:
    text = "\n".join(leaves(part.as_call.input)) if part.is_call else block_text(part.block)
    if part.kind == "finding":
        text = _FRAMING.sub("", text)
    return text if len(text) <= 2 * _SCANNED else f"{text[:_SCANNED]}\n{text[-_SCANNED:]}"


def values_of(part: Part) -> list[str]:
    text = text_of(part)
    return values_in(text) + [line for line in map(str.strip, _code(part, text).splitlines()) if _is_command(line)]


def _code(part: Part, text: str) -> str:
    """What the model wrote for a machine to read."""
    if part.is_call:
        return text
    return "\n".join(_FENCED.findall(text)) if part.role == "assistant" else ""


def _is_command(line: str) -> bool:
    return _COMMAND <= len(line) <= _LINE and " " in line


def call_label(call: Part) -> str:
    """A call in a few words."""
    arguments = " ".join(" ".join(leaf[: 2 * _LABEL] for leaf in islice(leaves(call.as_call.input), 8)).split())
    return f"{call.block['name']}({around(arguments, 0, _LABEL)})"


def entries_of(parts: Iterable[Part], calls: Mapping[str, Part]) -> Iterator[LedgerEntry]:
    """`calls` are the window's tool calls by id. A result that is cut or cleared was written while it was whole."""
    for part in parts:
        if part.ref is None or part.kind == "cleared" or (part.kind, part.type) == ("excerpt", ResultBlock.TYPE):
            continue
        origin = origin_of(part)
        if origin == "call":
            some = "some lines of " * ("\n" in text_of(part).strip())
            source, rows = f"{some}your {part.block['name']} call", _call_rows(part)
        else:
            call = calls.get(part.block.get("tool_use_id", ""))
            source = f"{call_label(call)} gave" if call else part.role if origin != "assistant" else "you"
            records = rows_of(block_text(part.block), brief=True) if part.is_result else None
            source, rows = source + _description(records or []), _text_rows(part, records)
        found = list(islice(rows, _MOST))
        sizes = Counter(row.table for row, _ in found)
        for place, (row, values) in enumerate(found):
            yield LedgerEntry(
                ref=part.ref,
                n=part.n,
                place=place,
                origin="record" if row.cells else origin,
                source=source,
                table=row.table,
                among=sizes[row.table],
                text=row.text,
                values=tuple(values),
                tokens=count(row.text) + 1,
            )


def _call_rows(call: Part) -> Iterator[tuple[Row, list[str]]]:
    arguments = call.as_call.input
    for name, value in arguments.items():
        text = value if isinstance(value, str) else ", ".join(leaves(value))
        label = f"{name[:_LABEL]}=" if len(text) < _LINE and "\n" not in text and not _is_command(text) else ""
        for row, values in _lines(text[:_SCANNED], _LINE, commands=True):
            yield row._replace(text=label + row.text), values


def _description(rows: Sequence[Row]) -> str:
    """The first few plain words of a record, such as a name or a status, which say what its values belong to."""
    plain = (row.text for row in rows[:_MOST] if not row.table and row.cells.replace(" ", "").isalpha())
    return "".join(f" {text}," for text in islice((text for text in plain if len(text) <= _LABEL), 2))[:-1]


def _text_rows(part: Part, rows: Sequence[Row] | None) -> Iterator[tuple[Row, list[str]]]:
    if rows is None:
        text = text_of(part)
        if code := _code(part, text):
            yield from _lines(code, _LINE, commands=True)
        yield from _lines(_FENCED.sub("", text) if code else text, _SNIPPET, commands=False)
    for row in rows or ():
        if len(row.text) > _ROW or len(row.table) > _ROW:
            yield from _lines(row.text[:_SCANNED].replace("\\n", "\n"), _SNIPPET, commands=False)
        elif values := values_in(row.cells):
            yield row, values


def _lines(text: str, width: int, *, commands: bool) -> Iterator[tuple[Row, list[str]]]:
    """Short lines whole, and from long ones the words around each value."""
    seen: set[str] = set()
    for line in dict.fromkeys(map(str.strip, text.splitlines())):
        values = values_in(line)
        if len(line) <= width:
            values += [line] if commands and _is_command(line) else []
            if not seen.issuperset(values):
                seen.update(values)
                yield Row("", line, ""), values
            continue
        for value in values:
            if value not in seen:
                snippet = around(line, line.find(value), _SNIPPET)
                shown = [other for other in values_in(snippet) if other in values]
                seen.update(shown)
                if shown:
                    yield Row("", snippet, ""), shown
