"""Messages as points. No point holds a credential, or any text of another message."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from fourfold.core.select.cues import VALUES, cue_terms, cues_in
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.periods import date_terms
from fourfold.core.select.pieces import STEP, Piece, point_id
from fourfold.core.text.chunks import chunks
from fourfold.core.text.credentials import redacted, redacted_reply
from fourfold.core.text.keywords import terms
from fourfold.core.text.tokens import count

USUAL_TERMS = 40
SITTING_GAP_SECONDS = 1800
"""A longer silence starts a new sitting."""
CHANGE = "change"
"""The facet of what a person says that may replace something older."""
CALL, RESULT, ERROR, PASTED = "tool call", "tool result", "tool error", "pasted by the user"

_PIECE_TOKENS, _REPLY_TOKENS = 220, 600
_EMBEDDED_PIECES = {"user": 8, "pasted": 4, "assistant": 2}
"""Tool traffic and the rest of a long message get keywords only, so that they never hold up a turn."""
_OPENING_TOKENS = 160
_FIRST_PERSON = re.compile(r"\b(?:i|my|me|we|our)\b", re.IGNORECASE)

# Tuned on LoCoMo and LongMemEval, in log odds.
_SUBSTANCE, _SIZE_COST = 1.7, 1.2
_SUBSTANTIAL_TOKENS, _LECTURE_TOKENS = 50, 60
_LECTURE, _OPENS_SITTING, _ABOUT_SELF, _QUESTION = 2.5, 1.3, 0.6, 0.3


class Enclosure(NamedTuple):
    """Something in a message beside its speaker's own words."""

    label: str
    text: str
    call: str = ""
    """The id that pairs a tool call with its result."""


@dataclass(frozen=True, slots=True)
class MessageText:
    """One message of a session, as text."""

    position: int
    role: str
    name: str
    at: datetime
    text: str
    enclosures: Sequence[Enclosure] = ()
    is_dated: bool = True
    """The caller gave its time. If not, it takes the time zone of the message before."""


def pieces(
    source: str, said: MessageText, before: MessagePayload | None, question: str = ""
) -> Iterator[Piece[MessagePayload]]:
    """`before` is a payload of the message before, and `question` is the end of that message if it is a reply.

    Even a message without text gives a piece, to link the next.
    """
    at, name = said.at.timestamp(), "" if said.name.lower() == said.role else said.name
    sitting = before["sitting"] if before and abs(at - before["at"]) <= SITTING_GAP_SECONDS else said.position
    zone = before["zone"] if before and not said.is_dated else int((said.at.utcoffset() or timedelta()).total_seconds())
    enclosed = {one.label for one in said.enclosures}
    opens = said.role == "user" and bool(said.text or PASTED in enclosed) and not enclosed & {RESULT, ERROR}
    labels = [*terms(name), *date_terms(said.at.astimezone(timezone(timedelta(seconds=zone))).date())]
    cut: list[tuple[str, Enclosure, bool]] = []
    actions = []
    for place, block in enumerate([Enclosure(name, said.text), *said.enclosures]):
        voice = said.role if not place else "pasted" if block.label == PASTED else "tool"
        clean = redacted_reply(question, block.text) if voice == "user" else redacted(block.text)
        texts = _cut(clean, voice) or ["(empty)"] * bool(block.call)
        actions += [(len(cut), block.label, block.call)] if block.call and len(cut) < STEP else []
        cut += [(voice, block._replace(text=text), len(texts) > 1) for text in texts]
    embedded = dict(_EMBEDDED_PIECES)
    for part, (voice, (who, text, call), partial) in enumerate(cut[:STEP] or [(said.role, Enclosure(name, ""), False)]):
        size, cues = count(text), cues_in(text, voice)
        payload = MessagePayload(
            text=text,
            voice=voice,
            name=who,
            at=at,
            zone=zone,
            sitting=sitting,
            exchange=before["exchange"] if before and not opens else said.position,
            position=said.position,
            partial=partial,
            prior=_prior(voice, text, size, said.position == sitting and not part),
            call=call,
            actions=[] if part else actions,
            cues=cues,
            facets=[] if {"changes", *VALUES}.isdisjoint(cues) else [CHANGE],
        )
        embedded[voice] = embedded.get(voice, 0) - 1
        meaning = text if embedded[voice] >= 0 else ""
        if meaning and voice == "assistant" and size > _OPENING_TOKENS:  # A long reply opens with its subject.
            meaning = text[: chunks(text, _OPENING_TOKENS)[0].end]
        words = [*terms(text), *labels, *cue_terms(cues)] if text else []
        yield Piece(point_id(source, said.position, part), payload, words, meaning)


def said_at(payload: MessagePayload) -> datetime:
    """In the speaker's own time zone."""
    return datetime.fromtimestamp(payload["at"], timezone(timedelta(seconds=payload["zone"])))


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
    return round(prior - _QUESTION * text.endswith(("?", "？")), 3)
