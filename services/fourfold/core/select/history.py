"""The ranking of messages for a question."""

import re
from collections.abc import Mapping
from heapq import nlargest

from fourfold.core.ports import Scores
from fourfold.core.select.cues import names_in
from fourfold.core.select.message_points import said_at
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.periods import Period
from fourfold.core.select.pieces import STEP
from fourfold.core.text.keywords import terms

_TELLS_WHEN = re.compile(r"\b(?:\w+day|tomorrow|ago|last|next|recently|just|since|week|weekend|month|year)s?\b", re.I)
_ASKS_WHEN = re.compile(r"\b(?:when|how long|ago|date)\b", re.IGNORECASE)


# Tuned on LoCoMo and LongMemEval. Bonuses and penalties are in log odds.
DEPTH = 100
"""Results taken from each of the two searches."""
REACH = 10.0
"""What scores this far below the best is not worth its room, however much there is."""
_WITH_NEIGHBOURS = 30
_NEIGHBOUR_SHARES = {-2: 0.1, -1: 0.25, 1: 0.08}
"""The share of a neighbour's match that a message borrows: an answer seldom repeats the question's words."""

_OWN_MATCH, _SITTING_MATCH = 0.55, 0.35
_NAMED_SPEAKER, _IN_PERIOD, _GIVES_A_TIME = 2.6, 3.0, 1.5


def speakers_in(text: str, payloads: Mapping[int, MessagePayload]) -> set[str]:
    """The speakers of these points whom `text` names. Danny John-Jules is not John."""
    longer = [terms(name) for name in names_in(text)]
    asked = set(terms(text))
    names = {payload["name"] for payload in payloads.values() if payload["voice"] in ("user", "assistant")}
    spelt = {name: words for name in names if (words := terms(name)) and words[0] in asked}
    return {name for name, words in spelt.items() if not any(words[0] in other[1:] for other in longer)}


def without_names(text: str, names: set[str]) -> str:
    """People seldom say their own name, so in a query's vector it would find those who address them instead."""
    for name in sorted(names):
        text = re.sub(rf"\b{re.escape(name)}(?:['’]s)?\b", "", text, flags=re.IGNORECASE)
    return text


def pool(match: Scores) -> set[int]:
    """The matches, and the messages around the best of them."""
    matches = [point for point, score in match.items() if score > 0]
    best = nlargest(_WITH_NEIGHBOURS, matches, key=match.__getitem__)
    return {*matches, *((point & -STEP) + step * STEP for point in best for step in (-1, 1, 2) if point & -STEP)}


def rank(
    text: str, match: Scores, payloads: Mapping[int, MessagePayload], named: set[str], period: Period | None
) -> list[tuple[float, int]]:
    """Scores and ids, best first. A score is a log of the odds of being wanted, for each token spent."""
    by_message: Scores = {}
    by_sitting: dict[tuple[int, int], float] = {}
    for point, payload in payloads.items():
        if score := match.get(point):
            message, sitting = point & -STEP, (point >> 48, payload["sitting"])
            by_message[message] = max(score, by_message.get(message, 0))
            by_sitting[sitting] = max(score, by_sitting.get(sitting, 0))
    asks_when = _ASKS_WHEN.search(text)
    ranked = []
    for point, payload in payloads.items():
        if not payload["text"]:
            continue
        since_opening = payload["position"] - payload["sitting"]
        score = _OWN_MATCH * match.get(point, 0) + _SITTING_MATCH * by_sitting.get((point >> 48, payload["sitting"]), 0)
        for step, share in _NEIGHBOUR_SHARES.items():
            if since_opening + step >= 0:
                score += share * by_message.get((point & -STEP) + step * STEP, 0)
        if not score:
            continue
        score += payload["prior"] + _NAMED_SPEAKER * (payload["name"] in named)
        if period:
            score += _IN_PERIOD * period.nearness(said_at(payload).date())
        if asks_when and _TELLS_WHEN.search(payload["text"]):
            score += _GIVES_A_TIME
        ranked.append((round(score, 4), point))
    ranked.sort(reverse=True)
    return [pair for pair in ranked if pair[0] >= ranked[0][0] - REACH]


def falls_in(period: Period | None, payload: MessagePayload) -> bool:
    return period is not None and period.nearness(said_at(payload).date()) == 1
