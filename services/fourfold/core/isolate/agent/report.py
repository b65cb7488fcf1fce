"""What a model hands back, and its checks against the source and the caller's schema."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from jsonschema import Draft202012Validator, SchemaError, ValidationError
from jsonschema.exceptions import best_match
from jsonschema.validators import extend, validator_for
from pydantic import BaseModel, Field, JsonValue
from pydantic_core import SchemaError as PatternError
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

from fourfold.core.isolate.reader.layout import Span
from fourfold_schemas.base import Json

_LOOKALIKES = {char: f"[{group}]" for group in ("'‘’", '"“”', "‐‑–—−-") for char in group}
_INSIDE_WORD = re.compile(r"(?<=[A-Za-z0-9])[A-Za-z0-9]|(?<=\d[.,])\d|(?<=\d)[.,]\d")
_MAX_QUOTE = 4000


class Report(BaseModel):
    """The input of the `report` tool."""

    status: Literal["answered", "not_found"]
    answer: JsonValue = None
    quotes: list[str] = Field(default=[], max_length=40)
    assumptions: list[str] = Field(default=[], max_length=10)


def locate(quote: str, source: str, start: int = 0) -> Span | None:
    """Where `quote` is, looking from `start` first. Only white space and the style of quotes and dashes may differ.

    A match inside a longer word or number is no match: "5 days" does not quote "45 days".
    """
    words = quote.split()
    if not words or len(quote) > _MAX_QUOTE:
        return None
    pattern = re.compile(r"\s++".join("".join(_LOOKALIKES.get(c) or re.escape(c) for c in word) for word in words))
    for at in dict.fromkeys((start, 0)):
        while match := pattern.search(source, at):
            if not any(_INSIDE_WORD.match(source, edge) for edge in match.span()):
                return match.span()
            at = match.start() + 1
    return None


def schema_fault(schema: Json) -> str | None:
    """Why `schema` is no JSON Schema, if it is not."""
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        return f"{error.json_path}: {error.message}"
    return None


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    """On pydantic's linear-time engine: in `re`, a careless pattern would freeze the whole process."""
    if isinstance(value, str) and not SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(value):
        yield ValidationError(f"it does not match {pattern}")


def answer_fault(answer: JsonValue, schema: Json | None) -> str | None:
    """Why `answer` is not what the caller asked for, if it is not. No `$ref` is ever fetched."""
    if schema is None:
        return None if isinstance(answer, str) and answer.strip() else "it must be a short, non-empty string"
    validator = extend(validator_for(schema, Draft202012Validator), {"pattern": _pattern})  # type: ignore[no-untyped-call]
    try:
        error = best_match(validator(schema, registry=Registry()).iter_errors(answer))
    except PatternError:
        return "the schema has a pattern with look-around or a back-reference, which are not supported"
    except (Unresolvable, RecursionError):
        return "the schema has a $ref that does not resolve within it"
    return None if error is None else f"{error.json_path}: {error.message[:300]}"
