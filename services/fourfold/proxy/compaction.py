"""Telling when a client shortens its own history. No client says so, so these rules go by what the messages hold."""

import re
from collections.abc import Sequence

from fourfold.core.window.content import as_blocks
from fourfold_schemas.base import Json

UNCUT: Json = {
    "budget": 100_000_000,
    "max_tools": None,
    "own_tools": [],
    "collections": [],
    "fold_tools": [],
    "clear": {"trigger": None, "trigger_tool_uses": None},
    "note": {"trigger": None},
    "compression": "fourfold",
    "cache": "off",
}
"""The policy for a client's own request for a summary. Only the model's window limits it."""

_TALK = r"(?:conversation|history|transcript|session|chat|context)"
_HARNESS_ASKS = re.compile(
    rf"(?:create|provide|write) a detailed (?:summary of|prompt for continuing) (?:the|our) (?:\w+ ){{0,4}}{_TALK}"
    r"|continuation summary|anchored summary|context checkpoint compaction|context extraction assistant",
    re.IGNORECASE,
)
_ASKS = re.compile(rf"\bsummar\w+[^.]{{0,80}}\b{_TALK}|\b{_TALK}[^.]{{0,80}}\bsummar", re.IGNORECASE)
_TO_GO_ON = re.compile(r"\b(?:continu|resum|compact|hand-?off|context window|replace the)", re.IGNORECASE)
_IS_CONTINUED = re.compile(r"continued from (?:a|an|the) (?:previous|earlier)|^\W*(?:here is a )?summary\b", re.I)
_IS_SUMMARY = re.compile(
    rf"{_IS_CONTINUED.pattern}|<summary>|what did we do so far"
    rf"|summary of (?:\w+ ){{0,4}}{_TALK}|{_TALK} (?:summary|so far|(?:was|has been) (?:compacted|summari[sz]ed))",
    re.IGNORECASE,
)
_END = 8000
"""Characters read at each end of a text. An instruction stands before or after the transcript that it is about."""
_LEAST_INSTRUCTION = 300
_LEAST_SUMMARY = 300
"""Characters. A person who asks for a summary, or edits a first message, seldom writes this much."""
_LEAST_STEPS = 3
"""A shorter conversation is not worth summarising."""


def asks_for_summary(body: Json) -> bool:
    """Whether this is a harness's request for the summary that is to replace its history."""
    if isinstance(body.get("compaction"), dict):
        return bool(body["compaction"].get("type") == "summarize")
    last: Json = next((message for message in reversed(body["messages"][-3:]) if message.get("role") != "system"), {})
    texts = [text for text in _texts(last) if not text.startswith("<system-reminder>")]
    if last.get("role") != "user" or not texts:
        return False
    text = texts[-1]
    start, end = text[:_LEAST_INSTRUCTION], text[-_LEAST_INSTRUCTION:]
    if _IS_CONTINUED.search(start):  # A summary may quote the request that it answered.
        return False
    general = len(text) >= _LEAST_INSTRUCTION and any(_ASKS.search(e) and _TO_GO_ON.search(e) for e in (start, end))
    return bool(general or _HARNESS_ASKS.search(text))


def is_shortened(messages: Sequence[Json]) -> bool:
    """Whether messages that no session has reached show a past: replies that were kept, or a summary by its wording."""
    return any(message.get("role") == "assistant" or _reads_as_summary(message) for message in messages)


def may_be_summary(messages: Sequence[Json], steps: int) -> bool:
    """For a summary in any wording or language: a long opening, in place of a conversation of some length."""
    return steps >= _LEAST_STEPS and len("".join(_texts(messages[0])[-1:])) >= _LEAST_SUMMARY


def before_request(messages: Sequence[Json]) -> list[Json]:
    """The messages less the request for a summary at their end, which may share a message with tool results."""
    at = max((at for at, message in enumerate(messages) if message.get("role") == "user"), default=len(messages))
    results = [b for message in messages[at : at + 1] for b in as_blocks(message["content"]) if "text" not in b]
    return [*messages[:at], *([{"role": "user", "content": results}] if results else [])]


def _reads_as_summary(message: Json) -> bool:
    return any(_IS_SUMMARY.search(text[:1000]) for text in _texts(message))


def _texts(message: Json) -> list[str]:
    """The message may not have been checked yet."""
    content = message.get("content")
    blocks = as_blocks(content) if isinstance(content, str | list) else []
    texts = [text for block in blocks if isinstance(block, dict) and isinstance(text := block.get("text"), str)]
    return [text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}" for text in texts]
