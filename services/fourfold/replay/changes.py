"""Policy changes as people type them: `budget=4000`, `clear.keep=1`, `own_tools=recall,memory`."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

from pydantic import ValidationError

from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.policy import Policy

_SEARCHED = ("collections", "max_tools")
"""Keys that change what the selector finds. The log has only what it found at the time."""
_WORDS = {"true": True, "false": False, "null": None, "none": None}
_GROUPED = re.compile(r"\d{1,3}([,'’.\s])\d{3}(?:\1\d{3})*")
"""A count with marks between its thousands. No count has a fraction, so a dot is such a mark too."""


def parse_changes(pairs: Iterable[str]) -> Json:
    """The changes in the form that `Policy.merged` takes. Raises `FourfoldError` for one that cannot be tried."""
    defaults: Json = {}
    for name, default in Policy().model_dump().items():
        defaults |= {f"{name}.{k}": v for k, v in default.items()} if isinstance(default, dict) else {name: default}
    changes: Json = {}
    for pair in pairs:
        key, equals, text = (piece.strip() for piece in pair.partition("="))
        key = key.lower().removeprefix("policy.").replace("-", "_")
        if not equals:
            raise FourfoldError.of("invalid_request", "Write each change as KEY=VALUE, such as budget=4000.")
        if key not in defaults:
            known = get_close_matches(key[:80], defaults, 1) or [name for name in defaults if name not in _SEARCHED]
            raise FourfoldError.of("invalid_request", f"The policy has no such key. Try {', '.join(known)}.", key[:80])
        if key in _SEARCHED:
            message = "This needs new searches, and the log has only the old ones. Try it with `fourfold import`."
            raise FourfoldError.of("invalid_request", message, key)
        group, _, name = key.rpartition(".")
        (changes.setdefault(group, {}) if group else changes)[name] = _value(key, text, defaults[key])
    try:
        Policy().merged(changes)
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None
    return changes


def _value(key: str, text: str, default: Any) -> Any:
    """Numbers stay text, which the policy reads by itself."""
    if isinstance(default, str):
        return text.strip("\"'")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if not isinstance(default, tuple | bool):
        grouped = key != "token_scale" and _GROUPED.fullmatch(text)
        return text.replace(grouped[1], "") if grouped else text
    if isinstance(default, bool) and text.lower() in ("0", "1", "yes", "no", "on", "off"):
        return text
    return [name for item in text.strip("[]").split(",") if (name := item.strip(" \"'"))]
