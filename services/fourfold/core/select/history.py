"""Messages as points, and their ranking for a question."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from heapq import nlargest

from fourfold.core.ports import Scores
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.periods import Period, date_terms
from fourfold.core.select.pieces import STEP, Piece, point_id
from fourfold.core.text.chunks import chunks
from fourfold.core.text.keywords import terms
from fourfold.core.text.tokens import count

USUAL_TERMS = 40
SITTING_GAP_SECONDS = 1800
"""A longer silence starts a new sitting."""

_PIECE_TOKENS, _REPLY_TOKENS = 220, 600
_EMBEDDED_PIECES = {"user": 8, "assistant": 2}
"""Tool traffic and the rest of a long message get keywords only, so that they never hold up a turn."""
_OPENING_TOKENS = 160

_FIRST_PERSON = re.compile(r"\b(?:i|my|me|we|our)\b", re.IGNORECASE)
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
_SUBSTANCE, _SIZE_COST = 1.7, 1.2
_SUBSTANTIAL_TOKENS, _LECTURE_TOKENS = 50, 60
_LECTURE, _OPENS_SITTING, _ABOUT_SELF, _QUESTION = 2.5, 1.3, 0.6, 0.3


@dataclass(frozen=True, slots=True)
class MessageText:
    """One message of a session, as text."""

    position: int
    role: str
    name: str
    at: datetime
    text: str
    material: Sequence[tuple[str, str]] = ()
    """Its tool calls, tool results and attachments, each as a label and a text."""


def pieces(source: str, said: MessageText, before: MessagePayload | None) -> Iterator[Piece[MessagePayload]]:
    """`before` is a payload of the message before. Even a message without text gives a piece, to link the next."""
    at = said.at.timestamp()
    sitting = before["sitting"] if before and abs(at - before["at"]) <= SITTING_GAP_SECONDS else said.position
    name = "" if said.name.lower() == said.role else said.name
    labels = [*terms(name), *date_terms(said.at.astimezone(UTC).date())]
    voices = [(said.role, name, said.text), *(("tool", label, text) for label, text in said.material)]
    cut = [(voice, who, piece) for voice, who, text in voices for piece in _cut(text, voice)][:STEP]
    for part, (voice, who, text) in enumerate(cut or [(said.role, name, "")]):
        size, news = count(text), said.position == sitting and not part
        payload = MessagePayload(
            text=text,
            voice=voice,
            name=who,
            at=at,
            sitting=sitting,
            position=said.position,
            partial=len(cut) > 1,
            prior=_prior(voice, text, size, news),
        )
        meaning = text if part < _EMBEDDED_PIECES.get(voice, 0) else ""
        if meaning and voice == "assistant" and size > _OPENING_TOKENS:  # A long reply opens with its subject.
            meaning = text[: chunks(text, _OPENING_TOKENS)[0].end]
        yield Piece(point_id(source, said.position, part), payload, terms(text) + labels if text else [], meaning)


def _cut(text: str, voice: str) -> list[str]:
    limit = _REPLY_TOKENS if voice == "assistant" else _PIECE_TOKENS
    if len(text) <= 16 * limit and count(text) <= limit:
        return [text.strip()] if text.strip() else []
    return [text[chunk.start : chunk.end] for chunk in chunks(text, limit)]


def _prior(voice: str, text: str, size: int, news: bool) -> float:
    """The log odds, for each token it costs, that a piece holds a fact that is asked for later.

    People tell facts about themselves, most of all as a sitting opens. Long replies and questions hold few.
    """
    substance = _SUBSTANCE * math.log(min(size, _SUBSTANTIAL_TOKENS) + 8) - _SIZE_COST * math.log(size + 6)
    lecture = min(math.log(max(size, _LECTURE_TOKENS) / _LECTURE_TOKENS), 1) if voice != "user" else 0
    prior = substance - _LECTURE * lecture + _OPENS_SITTING * news + _ABOUT_SELF * bool(_FIRST_PERSON.search(text))
    return round(prior - _QUESTION * _asks(text), 3)


def _asks(text: str) -> bool:
    return text.endswith(("?", "？"))


def speakers_in(text: str, payloads: Mapping[int, MessagePayload]) -> set[str]:
    """The speakers of these points whom `text` names."""
    asked = set(terms(text))
    names = {payload["name"] for payload in payloads.values() if payload["voice"] != "tool"}
    return {name for name in names if asked & set(terms(name)[:1])}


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
            score += _IN_PERIOD * period.nearness(day_of(payload))
        if asks_when and _TELLS_WHEN.search(payload["text"]):
            score += _GIVES_A_TIME
        ranked.append((round(score, 4), point))
    ranked.sort(reverse=True)
    return [pair for pair in ranked if pair[0] >= ranked[0][0] - REACH]


def falls_in(period: Period | None, payload: MessagePayload) -> bool:
    return period is not None and period.nearness(day_of(payload)) == 1


def day_of(payload: MessagePayload) -> date:
    return datetime.fromtimestamp(payload["at"], UTC).date()
