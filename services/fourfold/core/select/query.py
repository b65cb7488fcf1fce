"""What a person's latest words ask for, as something to search with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from fourfold.core.ports import Embedder, Floats
from fourfold.core.text.keywords import term_id, terms

CONTEXT_WEIGHT = 0.4
"""How much the turns before count beside a follow-up's own words."""

_END_CHARACTERS = 1000
_CONTEXT_CHARACTERS = 400
_COURTESY = """thanks thank thx ty cheers appreciate much lot many hi hello hey morning afternoon evening day night bye
    goodbye see later take care good great nice cool awesome perfect wonderful excellent lovely really help got nope
    nothing else everything today welcome lol haha gracias merci danke grazie obrigado hola bonjour hallo спасибо
    谢谢你 谢谢您 多谢 你好 您好 再见 ありがとうございます ありがとうございました こんにちは 감사합니다"""
_ASSENT = """yes yeah yep yup sure ok okay alright right correct exactly fine please go ahead proceed continue confirm
    confirmed sounds works let one first second last tell like si oui ja да
    好的 是的 可以 はい お願いします"""
_THANKS = re.compile(r"\b(?:thanks?|thx|cheers|bye)\b", re.IGNORECASE)
_CONSENT = re.compile(r"\b(?:yes|yeah|yep|sure|please|go ahead|do (?:it|that))\b", re.IGNORECASE)
_POINTS_BACK = re.compile(r"^\W*(?:and|also|(?:what|how) about)\b|\b(?:it|its|that|this|those|them|one)\b", re.I)
_ASKS = re.compile(
    r"[?？]|^\W*(?:wh(?:at|en|ere|ich|o|y)|how|did|tell|list|summari[sz]e|suggest|recommend)\b"
    r"|\b(?:remind|remember|recall)\b",
    re.IGNORECASE,
)
_LOOKS_BACK = re.compile(
    r"\b(?:(?:did|have|had|was|were|am) (?:I|we|you)|(?:wh\w+|many \w+) do I|my|our|remind|remember|recall|earlier"
    r"|previous|last time|mentioned|told|said)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    context: str = ""
    """The turns before, when `text` means little without them."""
    asks: bool = True
    """It is a question or a request, and not a remark."""
    looks_back: bool = False
    """It asks about what was said or done before."""

    def keywords(self) -> dict[int, float]:
        weights = dict.fromkeys(map(term_id, terms(self.context)), CONTEXT_WEIGHT)
        return weights | dict.fromkeys(map(term_id, terms(self.text)), 1.0)

    def vector(self, embedder: Embedder) -> Floats:
        if not self.context:
            return embedder.query(self.text)
        blend = embedder.query(self.text) + CONTEXT_WEIGHT * embedder.query(self.context)
        return np.asarray(blend / np.linalg.norm(blend), dtype=np.float32)


@cache
def _vocabulary(words: str) -> frozenset[str]:
    return frozenset(terms(words))


def context_of(earlier: Sequence[str]) -> str:
    return "\n".join(said[-_CONTEXT_CHARACTERS:] for said in earlier[-2:])


def query_for(text: str, earlier: Sequence[str] = ()) -> Query | None:
    """None when nothing is asked, as in "thanks!". `earlier` is what was said before, oldest first."""
    if len(text) > 2 * _END_CHARACTERS:  # In a long paste, the request is at one end.
        text = f"{text[-_END_CHARACTERS:]}\n{text[:_END_CHARACTERS]}"
    words = set(terms(text))
    topic = words - _vocabulary(_COURTESY) - _vocabulary(_ASSENT)
    context = context_of(earlier)
    if topic:
        follows = len(topic) == 1 or (len(topic) <= 3 and _POINTS_BACK.search(text))
        asks = bool(_ASKS.search(text))
        return Query(text, context if follows else "", asks, asks and bool(_LOOKS_BACK.search(text)))
    closes = _THANKS.search(text) or (words and not words & _vocabulary(_ASSENT))
    if not re.search(r"\w", text) or (closes and not _CONSENT.search(text) and "?" not in text):
        return None
    if context:
        return Query(context, asks="?" in text)
    return Query(text) if "?" in text else None
