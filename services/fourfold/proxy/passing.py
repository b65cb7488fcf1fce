"""Text that a client adds to one request and drops from the next, such as the time or the open page.

No request says which text that is. So a history is also bookmarked as it would be without each candidate, and the next
request shows which one is right. From then on, text in the same place is the turn's `context`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from fourfold.proxy.apis.base import Api
from fourfold_schemas.base import Json
from fourfold_schemas.turns import MAX_CONTEXT

TAIL = 2
"""Only so many messages at the end are looked at."""
_ROLES = ("user", "system", "developer")


class Passing(NamedTuple):
    text: str
    tail: list[Json]
    """The last messages without it."""


def candidates(api: Api, messages: Sequence[Json]) -> dict[str, Passing]:
    """By a name for its place. The messages may not have been checked yet."""
    *before, last = messages[-TAIL:]
    found: dict[str, Passing] = {}
    if before and not api.is_reply(before[0]):
        if last.get("role") in _ROLES:
            found[f"last {last['role']}"] = Passing(_text(last.get("content")), before)
        if before[0].get("role") in _ROLES and last.get("role") == "user":
            found[f"earlier {before[0]['role']}"] = Passing(_text(before[0].get("content")), [last])
    if last.get("role") == "user" and isinstance(blocks := last.get("content"), list) and len(blocks) > 1:
        found["first block"] = Passing(_text(blocks[:1]), [*before, last | {"content": blocks[1:]}])
        found["last block"] = Passing(_text(blocks[-1:]), [*before, last | {"content": blocks[:-1]}])
    return {place: passing for place, passing in found.items() if 0 < len(passing.text) <= MAX_CONTEXT}


def _text(content: Any) -> str:
    """Empty unless it is all text."""
    match content:
        case str():
            return content
        case list() if all(isinstance(block, dict) and isinstance(block.get("text"), str) for block in content):
            return "\n\n".join(block["text"] for block in content)
    return ""
