"""JSON as rows. Records of one shape share their column names, which is most of what JSON spends."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from fourfold.core.window.content import compact_json

_DEEPEST = 12
_NEEDS_QUOTES = re.compile(r"[|\n\r]|^\s|\s$|^$")
_NUMBERS = re.compile(r"\d+")
_LEAST_RUN = 4
PARSED = 400_000
"""Characters. Only the ends of a longer text can be shown."""
_HALF_PAIR = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)
_OTHER_TYPE = re.compile(r"null|true|false|NaN|-?Infinity|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?|[\"\[{].*")
"""A string that would pass for a value of another type."""


class Row(NamedTuple):
    table: str
    """The place and the columns. Empty for a field that stands alone."""
    text: str
    cells: str
    """The values alone, those that the table's heading holds for every row included."""
    name: str = ""
    """The path of its field, or of its table."""


class _Numeral(str):
    """A number as it was written."""


def rows_of(text: str, *, brief: bool = False) -> list[Row] | None:
    """None unless `text` is a JSON object or array. `brief` leaves out the names of words that explain themselves."""
    if len(text) > PARSED or text.lstrip()[:1] not in ("{", "["):
        return None
    try:
        value = json.loads(
            _HALF_PAIR.sub(lambda found: found[1] or "\ufffd", text),
            parse_float=_Numeral,
            parse_int=_Numeral,
            parse_constant=_Numeral,
        )
        return list(_rows(_ids_bare(value) if brief else value, "", brief, 0))
    except (ValueError, RecursionError):
        return None


def folded(text: str) -> str:
    """JSON as tables, or a log with each run of lines that differ only in their numbers cut to its ends."""
    lines: list[str] = []
    if rows := rows_of(text):
        for table, group in groupby(rows, lambda row: row.table):
            lines += filter(None, [table, *(row.text for row in group)])
        return "\n".join(lines)
    if text.count("\n") < _LEAST_RUN - 1:
        return text
    for _, alike in groupby(text.split("\n"), lambda line: _NUMBERS.sub("0", line)):
        run = list(alike)
        lines += run if len(run) < _LEAST_RUN else [run[0], f"[… {len(run) - 2} similar lines …]", run[-1]]
    return "\n".join(lines)


def _ids_bare(value: Any) -> Any:
    """A long run of digits is an id whichever type it has, and its quotes would cost more than they tell."""
    if isinstance(value, dict):
        return {key: _ids_bare(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_ids_bare(item) for item in value]
    return _Numeral(value) if isinstance(value, str) and len(value) >= 5 and value.isdigit() else value


def _rows(value: Any, path: str, brief: bool, depth: int) -> Iterator[Row]:
    if depth > _DEEPEST or _is_flat(value):
        shown = _cell(value, brief)
        yield Row("", f"{path}={shown}" if path else shown, _bare(value), path)
    elif records := _records(value):
        yield from _table(records, path, brief, depth)
    else:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _rows(item, f"{path}.{_name(str(key))}".removeprefix("."), brief, depth + 1)


def _is_flat(value: Any) -> bool:
    """A scalar, or a short collection of them."""
    if not isinstance(value, dict | list):
        return True
    items = list(value.values()) if isinstance(value, dict) else value
    return len(items) <= 12 and not any(isinstance(item, dict | list) for item in items)


def _records(value: Any) -> list[dict[str, Any]]:
    """The members of a list of objects, of a list of such lists, or of an object that files them by id."""
    if isinstance(value, dict):
        if not all(isinstance(item, dict) for item in value.values()):
            return []
        if all(key in item.values() for key, item in value.items()):
            return list(value.values())
        alike = len(value) > 1 and len({tuple(item) for item in value.values()}) == 1
        return [{"(key)": key} | item for key, item in value.items()] if alike else []
    if all(isinstance(item, dict) for item in value):
        return list(value)
    if all(isinstance(group, list) and all(isinstance(item, dict) for item in group) for group in value):
        return [{"(group)": _Numeral(number)} | item for number, group in enumerate(value, 1) for item in group]
    return []


def _table(records: list[dict[str, Any]], path: str, brief: bool, depth: int) -> Iterator[Row]:
    flat = [{key: item for key, item in record.items() if _is_flat(item)} for record in records]
    at = 0
    for _, alike in groupby(flat, tuple):
        run = list(alike)
        shared = {key: item for key, item in run[0].items() if len(run) > 2 and all(r[key] == item for r in run)}
        shared = shared if len(shared) < len(run[0]) else {}
        columns = {key: _inner_names(run, key) for key in run[0] if key not in shared}
        texts = {key for key in columns if _is_text_column([record[key] for record in run])}
        names = "|".join(
            _name(key) + (f"({','.join(inner)})" if inner else ":text" * (key in texts))
            for key, inner in columns.items()
        )
        every = "; ".join(f"{_name(key)}={_cell(item, brief)}" for key, item in shared.items())
        table = f"{path} [{names}]".lstrip() + (f" all with {every}:" if every else ":")
        for record in run:
            cells = (
                record[k] if k in texts else _cell(list(record[k].values()) if inner else record[k], brief)
                for k, inner in columns.items()
            )
            if record:
                yield Row(table, "|".join(cells), _bare(list(record.values())), path)
            for key, item in records[at].items():
                if key not in record:
                    yield from _rows(item, f"{path}[{at}].{_name(key)}", brief, depth + 1)
            at += 1


def _is_text_column(cells: list[Any]) -> bool:
    """Whether to say once that a column holds strings, rather than quote each one that looks like a number."""
    is_text = all(type(cell) is str and not _NEEDS_QUOTES.search(cell) for cell in cells)
    return is_text and sum(bool(_OTHER_TYPE.fullmatch(cell)) for cell in cells) > 1


def _inner_names(records: list[dict[str, Any]], key: str) -> tuple[str, ...]:
    """The fields of an object that has the same ones in every record."""
    shapes = {tuple(record[key]) if isinstance(record[key], dict) else () for record in records}
    return tuple(map(_name, shapes.pop())) if len(shapes) == 1 and len(records) > 1 else ()


def _cell(value: Any, brief: bool) -> str:
    if value in ([], {}):
        return compact_json(value)
    if not _is_flat(value):
        cells = (
            [f"{_name(k)}:{_cell(v, brief)}" for k, v in value.items()]
            if isinstance(value, dict)
            else [_cell(v, brief) for v in value]
        )
        return f"({';'.join(cells)})"
    if isinstance(value, list):
        return ",".join(map(_member, value))
    if isinstance(value, dict):
        plain = {key for key, item in value.items() if brief and isinstance(item, str) and item[-1:].isalpha()}
        return ",".join(
            _member(item) if key in plain else f"{_name(key)}:{_member(item)}" for key, item in value.items()
        )
    return _scalar(value)


def _member(value: Any) -> str:
    return compact_json(value) if isinstance(value, str) and "," in value else _scalar(value)


def _scalar(value: Any) -> str:
    if isinstance(value, _Numeral):
        return value
    return _name(value) if isinstance(value, str) and not _OTHER_TYPE.fullmatch(value) else compact_json(value)


def _name(text: str) -> str:
    return compact_json(text) if _NEEDS_QUOTES.search(text) else text


def _bare(value: Any) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_bare, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""
