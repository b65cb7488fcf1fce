"""The figures' definitions, each for one window."""

import re
from itertools import pairwise, takewhile
from operator import eq

from benchmarks.quality.reading import blocks, calls, leaves, quotes, segments, size, text_of
from fourfold_schemas.base import Json

CACHE_READ, CACHE_WRITE = 0.1, 1.25
_WORD = re.compile(r"\w[\w./@-]{3,}\w")
_MARK_OF_A_NAME = re.compile(r"[\d_/.]|[a-z][A-Z]")
_LEAST_LINE = 30
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)


class Bill:
    """Prices one session's requests in turn, in tokens, with an unchanged prefix read from the prompt cache."""

    def __init__(self) -> None:
        self._previous: list[tuple[str, int]] = []

    def price(self, request: Json) -> float:
        current = list(segments(request))
        cached = sum(takewhile(bool, map(eq, self._previous, current)))
        self._previous = current
        return sum(tokens * (CACHE_READ if at < cached else CACHE_WRITE) for at, (_, tokens) in enumerate(current))


def needed_values(reply: Json, earlier: str, system: str) -> set[str]:
    """The identifiers and whole lines that a reply's calls copy from earlier messages, and not from the prompt."""
    arguments = "\n".join(leaves([call["input"] for call in calls(reply)]))
    names = filter(_MARK_OF_A_NAME.search, _WORD.findall(arguments))
    lines = (line for line in map(str.strip, arguments.splitlines()) if len(line) >= _LEAST_LINE)
    return {value for value in {*names, *lines} if value in earlier and value not in system}


def _unnumbered(text: str) -> str:
    return _LINE_NUMBER.sub("", text.replace("\r\n", "\n"))


def edits_in_view(reply: Json, earlier: str, window: str) -> list[bool]:
    """For each edit by exact match of a text that the agent had seen, whether the window has that text unbroken."""
    replaced = (call["input"].get("old_str", "").strip() for call in calls(reply))
    return [old in _unnumbered(window) for old in replaced if old and old in _unnumbered(earlier)]


def is_stated(probe: Json, window: str) -> bool:
    return any(all(quotes(window, span) for span in spans) for spans in probe["evidence"])


def unanswered(request: Json, history: list[Json]) -> int:
    """The person's messages, but for the first and last, that the window follows with more user text and no reply."""
    spoken = (block for message in history if message["role"] == "user" for block in blocks(message["content"]))
    said = [block["text"] for block in spoken if block["type"] == "text"]
    old = set(said) - {*said[:1], *said[-1:]}
    shown = ((message["role"], block) for message in request["messages"] for block in blocks(message["content"]))
    return sum(role == then == "user" and block.get("text") in old for (role, block), (then, _) in pairwise(shown))


def recent_text(history: list[Json], allowance: int) -> str:
    """The last six messages, or as many of them as fit."""
    tails = (history[-length:] for length in range(6, 0, -1))
    return text_of(next((tail for tail in tails if size({"messages": tail}) <= allowance), []))


def is_valid(request: Json) -> bool:
    """The user speaks first and last, nothing is empty, and each call is answered at the start of the next message."""
    messages = [message for message in request["messages"] if message["role"] != "system"]
    if not messages or {messages[0]["role"], messages[-1]["role"]} != {"user"}:
        return False
    waiting: set[str] = set()
    for message in messages:
        content = blocks(message["content"])
        if set(message) != {"role", "content"} or not content:
            return False
        if any(block["type"] == "text" and not block["text"].strip() for block in content):
            return False
        answers = [block.get("tool_use_id") for block in content]
        if set(answers[: len(waiting)]) != waiting or any(answers[len(waiting) :]):
            return False
        waiting = {call["id"] for call in calls(message)}
    return True


def is_faulty(request: Json, budget: int) -> bool:
    return size(request) > budget or not is_valid(request)
