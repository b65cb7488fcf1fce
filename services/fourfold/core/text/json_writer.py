"""Writing a window as JSON."""

from typing import Any

import orjson
from pydantic_core import to_json


def write_json(value: Any) -> bytes:
    """For plain values. orjson is three times as quick as pydantic, but takes no integer of more than 64 bits."""
    try:
        return orjson.dumps(value)
    except TypeError:
        return to_json(value)
