"""What a caller says about a document, and the filter that chooses documents by it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

MAX_KEYS = 64
MAX_VALUES = 1000
"""Under one key."""
MAX_VALUE_CHARACTERS = 2000

Scalar = str | bool | int | float


def _flat(value: Any) -> Any:
    """Says what is wrong in one message, where a union would give one for each of its members."""
    values = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(one, Scalar) for one in values):
        raise ValueError("Give text, a number, or a list of these")
    if len(values) > MAX_VALUES or any(len(str(one)) > MAX_VALUE_CHARACTERS for one in values):
        raise ValueError(f"Give at most {MAX_VALUES:,} values, of up to {MAX_VALUE_CHARACTERS:,} characters each")
    return value


def _listed(value: Any) -> Any:
    return value if value is None or isinstance(_flat(value), list | tuple) else [value]


Name = Annotated[str, StringConstraints(min_length=1, max_length=128)]
Metadata = Annotated[dict[Name, Annotated[Scalar | list[Scalar], BeforeValidator(_flat)]], Field(max_length=MAX_KEYS)]
Filter = Annotated[
    dict[Name, Annotated[list[Scalar] | None, BeforeValidator(_listed)]],
    Field(max_length=MAX_KEYS),
    BeforeValidator(lambda given: {} if given is None else given),
]


def spellings(value: Scalar | Sequence[Scalar]) -> set[str]:
    """Values are compared as text, so 2 from JSON is the "2" from a command line."""
    return {_spelling(one) for one in ([value] if isinstance(value, Scalar) else value)}


def conditions(filter: Filter) -> dict[str, set[str]]:
    """The values that each key of a filter allows. A key that was set to null asks for nothing."""
    return {name: spellings(values) for name, values in filter.items() if values is not None}


def matches(filter: Filter, metadata: Mapping[str, Scalar | Sequence[Scalar]]) -> bool:
    """Each key must match one of its values. A document without the key does not match."""
    return all(allowed & spellings(metadata.get(name, ())) for name, allowed in conditions(filter).items())


def _spelling(value: Scalar) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
