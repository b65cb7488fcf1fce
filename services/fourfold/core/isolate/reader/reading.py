"""The extractive reader: the verbatim parts of a text that bear on a question, within a token allowance."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fourfold.core.isolate.reader.document import PreparedText, Shortlist
from fourfold.core.isolate.reader.layout import Layout, Span, shape
from fourfold.core.isolate.reader.relevance import relevance
from fourfold.core.ports import Floats
from fourfold.core.text.chunks import sentences
from fourfold.core.text.tokens import count, head
from fourfold.core.window.findings import quoted
from fourfold_schemas.isolation import Quote

_QUESTION_CHARACTERS = 4000
_MAX_QUESTIONS = 4
_PLACE_TOKENS = 6
_GAP, _NOTABLE = 7, 1.5
"""The allowance is a ceiling. A unit this far below the best, and not this far above the median, is padding."""

_MISSES = 8
"""Units in a row that may fail to fit before the rest of the allowance is left unspent."""


@dataclass(frozen=True)
class Reading:
    excerpts: list[Quote]
    """In the source's order."""
    text: str
    """The excerpts under their places, within the allowance."""
    best: str = ""
    """The one unit most likely to hold the answer."""
    matched: bool = False
    """False if nothing seems to be about the question, so that the excerpts are only the nearest."""
    warning: str = ""


def read(document: PreparedText, question: str, allowance: int, brief: str = "") -> Reading:
    question = question.strip()
    if len(question) > _QUESTION_CHARACTERS:  # What is asked comes before or after what was pasted.
        question = f"{question[: _QUESTION_CHARACTERS // 2]}\n\n{question[-_QUESTION_CHARACTERS // 2 :]}"
    scope = document.scope(question)
    if not scope.units:
        return Reading([], "")
    judged = [relevance(document, scope, asked, brief) for asked in _questions(question)]
    matched = any(found for _, found in judged)
    leads = [_without_padding(scores) - nth / 100 for nth, (scores, found) in enumerate(judged)]
    order = _ranked(scope, np.max(leads, axis=0))
    chosen = _choose(scope, order, allowance, _PLACE_TOKENS * (2 if document.layout == "lines" else 1))
    headings = {scope.units[at].start: scope.units[at].heading for at in chosen}
    while chosen:
        excerpts = quotes_at(document.text, document.layout, document.tables.completed(_spans(scope, chosen)), headings)
        text = quoted(excerpts)
        if (excess := count(text) - allowance) <= 0:
            return Reading(excerpts, text, scope.texts[order[0]].strip(), matched)
        while chosen and excess > 0:
            excess -= scope.units[chosen.pop()].tokens
    start, opening = scope.units[order[0]].start, head(scope.texts[order[0]], allowance - 3 * _PLACE_TOKENS)
    excerpts = quotes_at(document.text, document.layout, [(start, start + len(opening))] if opening else [], {})
    return Reading(excerpts, quoted(excerpts), opening.strip(), matched)


def quotes_at(source: str, layout: Layout, spans: Iterable[Span], headings: Mapping[int, str]) -> list[Quote]:
    """In the source's order. `headings` are by start."""
    found, line, counted = [], 1, 0
    for start, end in sorted(spans):
        line, counted = line + source.count("\n", counted, start), start
        found.append(
            Quote(
                text=source[start:end],
                start=start,
                end=end,
                line=line if layout == "lines" else None,
                heading=headings.get(start, ""),
            )
        )
    return found


def _questions(message: str) -> list[str]:
    """The whole message and, if it asks several things, each on its own, so that the easiest does not take all."""
    asked = [message[one.start : one.end] for one in sentences(message) if message[one.end - 1] in "?？"]
    return [message, *asked[-_MAX_QUESTIONS:]] if len(asked) > 1 else [message]


def _without_padding(scores: Floats) -> Floats:
    """Scores below the best, with minus infinity for padding."""
    floor = min(scores.max() - _GAP, np.median(scores) + _NOTABLE)
    return np.where(scores >= floor, scores - scores.max(), np.float32("-inf"))


def _ranked(scope: Shortlist, scores: Floats) -> list[int]:
    """Best first. Each repeat of a shape counts for less, so that one noisy log line cannot fill the allowance."""
    seen: Counter[str] = Counter()
    discounted = scores.copy()
    for at in np.argsort(-scores, kind="stable"):
        seen[kind := shape(scope.texts[at])] += 1
        discounted[at] -= math.log(seen[kind]) / 2
    return [int(at) for at in np.argsort(-discounted, kind="stable") if np.isfinite(scores[at])]


def _choose(scope: Shortlist, order: list[int], room: int, place: int) -> list[int]:
    """A unit pays for a place marker unless it joins a neighbour, and earns one back if it joins two."""
    chosen: dict[int, None] = {}
    misses = 0
    for at in order:
        joins = (at - 1 in chosen and scope.touches[at]) + (at + 1 in chosen and scope.touches[at + 1])
        cost = scope.units[at].tokens + place * (1 - joins)
        if cost <= room:
            chosen[at], room, misses = None, room - cost, 0
        elif not chosen or (misses := misses + 1) == _MISSES:
            break
    return list(chosen)


def _spans(scope: Shortlist, chosen: list[int]) -> list[Span]:
    spans: list[Span] = []
    previous = -2
    for at in sorted(chosen):
        start = spans.pop()[0] if at == previous + 1 and scope.touches[at] else scope.units[at].start
        spans.append((start, scope.units[at].end))
        previous = at
    return spans
