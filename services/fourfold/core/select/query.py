"""What a person's latest words ask for, as something to search with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fourfold.core.ports import Embedder, Floats
from fourfold.core.select.cues import Cue, kinds_asked, names_in
from fourfold.core.select.languages import ASSENT, content_terms, is_pleasantry, topic_terms, vocabulary
from fourfold.core.text.keywords import term_id, terms

CONTEXT_WEIGHT = 0.4
"""How much the turns before count beside a follow-up's own words."""

_END_CHARACTERS = 1000
_CONTEXT_CHARACTERS = 400
_SHORT_TERMS = 4
"""A longer question says what it is about."""

_THANKS = re.compile(r"\b(?:thanks?|thx|cheers|bye)\b", re.IGNORECASE)
_CONSENT = re.compile(r"\b(?:please|go ahead|go on|continue|more|do (?:it|that))\b", re.IGNORECASE)
_YES = re.compile(r"\b(?:yes|yeah|yep|sure)\b", re.IGNORECASE)
_POINTS_BACK = re.compile(
    r"^\W*(?:and|also|(?:what|how) about|und|y|et|а)\b"
    r"|\b(?:it|its|that|this|those|them|they|one|he|she|his|her)\b",
    re.I,
)
_ADVICE = re.compile(r"\b(?:tips?|advice|advise|suggest\w*|recommend\w*|ideas?|should I|do you think it)\b", re.I)
_GATHERS = re.compile(
    r"\b(?:how (?:many|much|often|long)|total|all|every\w*|list|order of|first|average|most|between|compare\w*"
    r"|summari[sz]e|about me)\b",
    re.IGNORECASE,
)
_OF_THE_ASSISTANT = re.compile(r"(?<!\bdo )(?<!can )(?<!could )\b(?:you|your|we|our)\b|\bremind\b", re.IGNORECASE)
_ASKS = re.compile(
    r"[?？¿؟]|[吗呢か까]\W*$|^\W*(?:wh(?:at|en|ere|ich|o|y)s?|how|did|(?:do|am|can|have) i"
    r"|tell|list|summari[sz]e|suggest|recommend)\b|\b(?:remind|remember|recall)\b",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(?:(?:did|have|had|was|were|am) (?:I|we)|did you|remind me(?=,| (?:wh|how|of|about|if|the|my))"
    r"|remember|recall|earlier|last time|(?:I|we|you)(?:'ve)? (?:mentioned|told|said|discussed|talked)"
    r"|(?:my|our) previous|about me)\b"
    r"|(?:^|[.,!?] )\W*(?:wh(?:at|en|ere|ich|o|y)s?|how|is|are|does|did|was|do (?=I))"
    r"(?! (?:do|does) (?:I|we) (?:need|have to)\b| to\b)(?<!how)(?![^.?]{0,80}\b(?:should|can|could) I\b)"
    r"[^.?]{0,120}\b(?:my|our|I|we)\b"
    r"|\bhow (?:many|much|long|often|old)\b[^.?]{0,120}\b(?:my|our|I|we)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Query:
    text: str
    context: str = ""
    """The turns before, when `text` means little without them."""
    asks: bool = True
    """It is a question or a request, and not a remark."""
    looks_back: bool = False
    """It asks about what was said or done before."""
    earlier: tuple[str, ...] = ()
    """Where its subject may have been named: the person's messages, newest first, and then the assistant's."""
    by_model: bool = False
    """The model searches for itself, so it gets whatever is related."""

    @cached_property
    def seeks_advice(self) -> bool:
        return self.asks and _ADVICE.search(self.text) is not None

    @cached_property
    def gathers(self) -> bool:
        """Its answer is put together from several occasions."""
        return _GATHERS.search(self.text) is not None

    @cached_property
    def kinds(self) -> set[Cue]:
        return kinds_asked(self.text)

    @cached_property
    def is_about_self(self) -> bool:
        """It asks about the person's own life, and not about what the assistant told them."""
        return (self.looks_back or self.seeks_advice) and not (self.by_model or _OF_THE_ASSISTANT.search(self.text))

    def keywords(self) -> dict[int, float]:
        weights = dict.fromkeys(map(term_id, terms(self.context)), CONTEXT_WEIGHT)
        return weights | dict.fromkeys(map(term_id, terms(self.text)), 1.0)

    def vector(self, embedder: Embedder) -> Floats:
        if not self.context:
            return embedder.query(self.text)
        blend = embedder.query(self.text) + CONTEXT_WEIGHT * embedder.query(self.context)
        return np.asarray(blend / np.linalg.norm(blend), dtype=np.float32)

    def with_names(self) -> "Query":
        """A short question that names nothing is taken to be about what was named last."""
        if not self.asks or len(topic_terms(self.text)) > _SHORT_TERMS or names_in(self.text):
            return self
        names = [name for said in self.earlier for name in names_in(said)[:3] if name not in self.context][:3]
        return replace(self, context=" ".join([self.context, *names]).strip())


@dataclass(frozen=True, slots=True)
class EarlierWords:
    """An earlier message's words."""

    text: str
    by_person: bool


def context_of(earlier: Sequence[EarlierWords]) -> str:
    """The last two messages, after the person's last one with a subject: a name or a "yes" says little of the task."""
    asked = (one for one in reversed(earlier) if one.by_person and len(topic_terms(_ends(one.text))) > 1)
    chosen = dict.fromkeys([*filter(None, [next(asked, None)]), *earlier[-2:]])
    return "\n".join(one.text[-_CONTEXT_CHARACTERS:] for one in chosen)


def query_for(text: str, earlier: Sequence[EarlierWords] = ()) -> Query | None:
    """None when nothing is asked, as in "thanks!". `earlier` is what was said before, oldest first."""
    text = _ends(text)
    asks, topic = bool(_ASKS.search(text)), topic_terms(text)
    if not re.search(r"\w", text) or not (topic or asks or _agrees(text, earlier)):
        return None
    looks_back = asks and bool(_LOOKS_BACK.search(text))
    subjects = tuple(_ends(one.text) for one in sorted(earlier, key=lambda one: one.by_person)[::-1])
    query = Query(text, "", asks, looks_back, subjects)
    if not (len(topic) < _SHORT_TERMS and _POINTS_BACK.search(text)) and (len(topic) > 1 or looks_back):
        return query
    if not topic and asks and is_pleasantry(text):
        return query
    context = context_of(earlier)
    if topic or (asks and content_terms(text) - vocabulary(ASSENT)):
        return replace(query, context=context)
    return replace(query, text=f"{context}\n{text}".strip())


def _agrees(text: str, earlier: Sequence[EarlierWords]) -> bool:
    """An "OK" takes up an offer only if there was one."""
    if not earlier or _CONSENT.search(text):
        return bool(earlier)
    offered = _ASKS.search(earlier[-1].text[-_CONTEXT_CHARACTERS:]) is not None
    assents = bool(vocabulary(ASSENT) & set(terms(text))) and not _THANKS.search(text)
    return offered and (assents or bool(_YES.search(text)))


def _ends(text: str) -> str:
    """In a long paste, the request is at one end."""
    return f"{text[-_END_CHARACTERS:]}\n{text[:_END_CHARACTERS]}" if len(text) > 2 * _END_CHARACTERS else text
