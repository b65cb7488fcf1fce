"""The one reader of JSON that comes from outside: bodies, headers, lines of files and providers' replies."""

import codecs
import re
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json

from fourfold_schemas.base import Json
from fourfold_schemas.errors import ErrorType, FourfoldError
from fourfold_schemas.turns import MAX_BODY_BYTES, MAX_NESTING, MAX_VALUES

SPARE = 65_536
_STRIDE = 2**18

# Set on the peak memory of turns with a million values, and with 100,000 messages.
_VALUE_BYTES, _FREE_VALUES = 64, 512
_MESSAGE_BYTES, _FREE_MESSAGES = 640, 2000

_HIGH, _LOW = rb"\\u[dD][89abAB][0-9a-fA-F]{2}", rb"\\u[dD][c-fC-F][0-9a-fA-F]{2}"
_HALF = re.compile(rb"%s(?!%s)|(?<!%s)%s" % (_HIGH, _LOW, _HIGH, _LOW))
_SCALARS = bytes.maketrans(b"123456789tfn", b"0" * 12)
_UNSEEN = bytes(set(range(256)) - set(b'",[]{}0123456789tfn'))


def read_json(data: bytes, field: str | None = None, *, measured: bool = False) -> Any:
    """Half of a surrogate pair becomes U+FFFD. Raises `FourfoldError`, which names `field` and quotes nothing.

    A `measured` body has passed the limits once, and may have grown a little since, by an id or a policy.
    """
    if len(data) > MAX_BODY_BYTES + SPARE * measured:
        raise _refusal("too_large", f"may have up to {MAX_BODY_BYTES} bytes. Send it in several.", field)
    if has_too_many_values(data, MAX_VALUES + SPARE * measured):
        raise _refusal("too_large", f"may hold up to {MAX_VALUES} JSON values. Send it in several.", field)
    try:
        value = _parsed(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        if str(error).startswith("recursion limit"):
            raise _too_deep(field) from None
        raise _refusal("invalid_request", f"is not valid UTF-8 JSON: {error}.", field) from None
    _check(value, field)
    return value


def read_object(data: bytes, field: str | None = None, *, measured: bool = False) -> Json:
    value = read_json(data, field, measured=measured)
    if not isinstance(value, dict):
        raise _refusal("invalid_request", "must be a JSON object.", field)
    return value


def has_too_many_values(data: bytes, limit: int = MAX_VALUES) -> bool:
    """Decided without parsing: a value can take 3 bytes in a body, and 200 in memory."""
    return len(data) >= 2 * limit and _values(data, limit) > limit


def weight_of(data: bytes, *, rough: bool = False) -> int:
    """About the bytes that one parsed copy takes. It is the length, unless values or messages are many and small.

    A `rough` one is quicker for a body of many values, and takes the commas in its texts for more of them.
    """
    few = len(data) if rough else len(data) // _VALUE_BYTES + _FREE_VALUES
    values = _values(data, few) if len(data) > 2 * _FREE_VALUES else 0
    messages = data.count(b'"role"') if values > _FREE_MESSAGES else 0
    return max(len(data), (values - _FREE_VALUES) * _VALUE_BYTES, (messages - _FREE_MESSAGES) * _MESSAGE_BYTES)


def _values(data: bytes, few: int) -> int:
    """How many values there are. Up to `few`, a quick bound serves."""
    codes = np.frombuffer(data, np.uint8)
    bound = 1 + sum(_marks(codes[at : at + _STRIDE + 3]) for at in range(0, len(data), _STRIDE))
    if bound <= few:
        return bound
    # With escapes gone, every quote opens or closes a string. Each scalar leaves a mark, so `[]` is an empty list.
    marks = data.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_SCALARS, _UNSEEN)
    codes = np.frombuffer(marks, np.uint8)
    outside = codes[~np.logical_xor.accumulate(codes == ord('"'))].tobytes()
    filled = outside.count(b"[") + outside.count(b"{") - outside.count(b"[]") - outside.count(b"{}")
    return 1 + outside.count(b",") + filled


def _marks(codes: NDArray[np.uint8]) -> int:
    """Commas and openings in the first `_STRIDE` bytes. One just before a backslash is in a string, and is left out."""
    marks, escapes = (codes == ord(",")) | (codes | 0x20 == ord("{")), codes == ord("\\")  # `[` is `{` but for a bit.
    for leading in b"{ ":  # As in `, {\"id\"`.
        escapes[:-1] |= escapes[1:] & (codes[:-1] == leading)
    marks[:-1] &= ~escapes[1:]
    return int(np.count_nonzero(marks[:_STRIDE]))


def _parsed(data: bytes) -> Any:
    try:
        return from_json(data, allow_inf_nan=False)
    except ValueError:
        if b"\0" in data:
            raise
    # JavaScript and Java cut strings between the halves of an emoji. No JSON holds a NUL, so it can hide `\\`.
    mended = _HALF.sub(rb"\\ufffd", data.replace(b"\\\\", b"\0")).replace(b"\0", b"\\\\")
    return from_json(mended, allow_inf_nan=False)


def _check(value: Any, field: str | None) -> None:
    level: list[Any] = [[value]]
    for _ in range(MAX_NESTING + 1):
        children = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if not isinstance(child, str)
        ]
        if inf in children or -inf in children:
            raise _refusal("invalid_request", "has a number that is too large for a double.", field)
        if not (level := [child for child in children if isinstance(child, dict | list)]):
            return
    raise _too_deep(field)


def _too_deep(field: str | None) -> FourfoldError:
    return _refusal("too_large", f"nests deeper than {MAX_NESTING} levels.", field)


def _refusal(type: ErrorType, fault: str, field: str | None) -> FourfoldError:
    return FourfoldError.of(type, f"{'It' if field else 'The body'} {fault}", field)
