"""A folder of data sets, each in a file named KIND.SET.jsonl. docs/quality.md gives the shapes."""

import gzip
import json
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import jsonschema

from fourfold_schemas.base import Json

_TEXT = {"type": "string"}
_HALVES = {"all": slice(None), "even": slice(0, None, 2), "odd": slice(1, None, 2)}


def _object(**fields: Any) -> Json:
    return {"type": "object", "required": list(fields), "properties": fields}


def _some(item: Json) -> Json:
    return {"type": "array", "minItems": 1, "items": item}


_MESSAGE = {"role": {"enum": ["user", "assistant"]}, "content": {"type": ["string", "array"]}}
_QUERIES = _some(_object(query=_TEXT, relevant=_some(_TEXT)))
_SHAPES = {
    "transcripts": _object(id=_TEXT, messages=_some(_object(**_MESSAGE))),
    "probes": _object(run=_TEXT, at={"type": "integer"}, evidence=_some(_some(_TEXT))),
    "conversations": _object(
        messages=_some(_object(**_MESSAGE | {"id": _TEXT, "content": _TEXT, "at": _TEXT})),
        questions=_some(_object(question=_TEXT, evidence=_some(_TEXT))),
    ),
    "documents": _object(text=_TEXT, questions=_some(_object(question=_TEXT, spans=_some(_TEXT)))),
    "tools": _object(tools=_some(_object(name=_TEXT)), queries=_QUERIES),
    "passages": _object(documents=_some(_object(id=_TEXT, text=_TEXT)), queries=_QUERIES),
}


@dataclass(frozen=True)
class Folder:
    path: Path
    half: str = "all"
    limit: int | None = None

    def sets(self, kind: str, pattern: str = "*") -> dict[str, list[Json]]:
        """All the records of each set whose name matches."""
        found: dict[str, list[Json]] = {}
        for path in sorted(self.path.glob(f"{kind}.*")):
            stem, _, ending = path.name.removesuffix(".gz").rpartition(".")
            if ending in ("json", "jsonl") and fnmatchcase(name := stem.partition(".")[2], pattern):
                found.setdefault(name, []).extend(_records(path, _SHAPES[kind]))
        return found

    def part(self, records: list[Json], keep: Callable[[Json], bool] = bool) -> list[Json]:
        """The half is taken first, so that a record is in the same half for every task."""
        return list(filter(keep, records[_HALVES[self.half]]))[: self.limit]


def _records(path: Path, shape: Json) -> list[Json]:
    records, validator = [], jsonschema.Draft202012Validator(shape)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        lines = file if ".jsonl" in path.suffixes else [file.read()]
        for number, line in enumerate(lines, 1):
            if not line.strip():
                continue
            try:
                validator.validate(record := json.loads(line))
            except jsonschema.ValidationError as error:
                raise SystemExit(f"{path}, record {number}, at {error.json_path}: {error.message[-200:]}") from None
            except ValueError as error:
                raise SystemExit(f"{path}, record {number}, is not JSON: {error}") from None
            records.append(record)
    return records
