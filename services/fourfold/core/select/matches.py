"""How well one text answers a query: beside the other results, and on its own."""

import math
import re
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property

from fourfold.core.ports import Scores
from fourfold.core.select.cues import names_in, only_tells, owned_in
from fourfold.core.select.languages import content_terms, topic_terms
from fourfold.core.text.keywords import terms

# Every cosine that decides whether a text is attached. They are on the common scale of `ports.Thresholds`, so they
# follow the embedder. Tuned on LoCoMo, LongMemEval, SciFact, BFCL's errands and a bank's help centre.
NOISE_COSINE = 0.1
UNRELATED_COSINE = 0.2
FAIR_COSINE = 0.3
GOOD_COSINE = 0.35
PASSAGE_COSINE = 0.42
STRONG_COSINE = 0.45
SURE_COSINE = 0.58
SMALL_TALK_COSINE = 0.28
"""A query that comes closer than this to small talk has the excess taken off its other cosines."""
_WORDS = 0.3
"""What it is worth, as a cosine, to hold all of a query's terms."""

_HAN_PAIR = re.compile("[\u3400-\u9fff]{2}")
"""Half of these straddle two words, and each character is a term too, so a missing one says little."""


def leads(scores: Scores, depth: int, least: float = 0.0) -> Scores:
    """Each result's lead over the last of the top `depth`, or over `least`, in units of the typical lead.

    This puts cosines and keyword scores on one scale, and a match that stands out still does.
    """
    floor = max(min(scores.values()), least) if len(scores) >= depth else least
    ahead = {point: max(score - floor, 0.0) for point, score in scores.items()}
    typical = math.sqrt(sum(lead * lead for lead in ahead.values()) / depth) or 1.0
    return {point: lead / typical for point, lead in ahead.items()}


def is_identifier(term: str) -> bool:
    """Such as an order number. A year, a time or a round sum is none."""
    digits = sum(map(str.isdigit, term))
    return len(term.rstrip("0")) >= 5 if digits == len(term) else len(term) >= 5 and digits > 1 and term[0].isalpha()


@dataclass(frozen=True)
class Judge:
    """Something always ranks first. This says whether it has anything to do with the query."""

    text: str
    discount: float = 0.0
    """For the query's closeness to small talk."""
    subject: str = ""
    """The turns before, if the query leans on them."""
    asks: bool = True

    @cached_property
    def _topic(self) -> frozenset[str]:
        return topic_terms(self.text)

    @cached_property
    def _asked(self) -> frozenset[str]:
        return self._topic or frozenset(content_terms(self.text))

    @cached_property
    def _named(self) -> set[str]:
        return {term for name in names_in(f"so {self.subject}") for term in terms(name)}

    @cached_property
    def _owned(self) -> set[tuple[str, ...]]:
        return owned_in(self.text)

    @cached_property
    def _is_remark(self) -> bool:
        return not self.asks and (only_tells(self.text) or self.text.startswith(("I ", "I'", "I’")))

    def opens_the_past(self, text: str, cosine: float, by_person: bool = True) -> bool:
        """For a turn that does not ask about the past. A shared word is not enough, nor is a related subject."""
        words, near = set(terms(text)), cosine - self.discount
        shared, share = self._shared(words)
        if near >= SURE_COSINE or any(map(is_identifier, shared)) or self._says_all(shared, near):
            return True
        if len(shared) < 2 and (self._is_remark or not by_person):
            return False
        if self._may_agree(near) and shared and (self._named & words or self._owns_alike(text)):
            return True
        if near >= STRONG_COSINE:
            return share >= 1 / 3
        return len(shared) > 1 and share >= (1 / 2 if near >= GOOD_COSINE else 3 / 4)

    def answers_about_the_past(self, text: str, cosine: float) -> bool:
        """Plainly on the subject, which is enough when the question is about the conversation itself."""
        near, (shared, _) = cosine - self.discount, self._shared(set(terms(text)))
        if shared and shared == self._topic:
            return True
        return near >= (UNRELATED_COSINE if shared else GOOD_COSINE) or self.opens_the_past(text, cosine)

    def informs_advice(self, text: str, cosine: float, is_own: bool) -> bool:
        """Advice is better for what the person has said on its subject. Their `own` session is the least private."""
        near, (shared, _) = cosine - self.discount, self._shared(set(terms(text)))
        if is_own:
            return near >= (FAIR_COSINE if shared else GOOD_COSINE)
        return near >= (GOOD_COSINE if shared else STRONG_COSINE)

    def relevance(self, text: str, cosine: float, is_asked_for: bool) -> float:
        """One figure for both kinds of evidence, to compare a hit with the best one."""
        shared, share = self._shared(set(terms(text)))
        return cosine - self.discount + _WORDS * (1 if is_asked_for or any(map(is_identifier, shared)) else share)

    def calls_for(self, passage: str, cosine: float, among_few: bool) -> bool:
        """Whether a turn is about what the collection covers. Meaning is enough: it may be in another language.

        The more passages there are, the closer the nearest comes by chance.
        """
        near, (shared, share) = cosine - self.discount, self._shared(set(terms(passage)))
        if near >= (GOOD_COSINE if among_few else PASSAGE_COSINE):
            return True
        if any(map(is_identifier, shared)) or self._says_all(shared, near):
            return True
        return share >= 1 / 3 if near >= (FAIR_COSINE + GOOD_COSINE) / 2 else len(shared) > 1 and share >= 2 / 3

    def touches(self, passage: str, cosine: float) -> bool:
        """Enough, for a passage about the thing that the conversation is about."""
        near, (_, share) = cosine - self.discount, self._shared(set(terms(passage)))
        return near >= FAIR_COSINE or (bool(self._topic) and share >= 1 / 2)

    def is_strong(self, text: str, cosine: float) -> bool:
        """Close in meaning, or sharing an identifier or most of the query's terms; or a fair part of both."""
        near, (shared, share) = cosine - self.discount, self._shared(set(terms(text)))
        needed = 1 / 3 if near >= FAIR_COSINE else 2 / 3
        return near >= STRONG_COSINE or any(map(is_identifier, shared)) or share >= needed

    def _shared(self, words: Set[str]) -> tuple[frozenset[str], float]:
        shared = self._asked & words
        missed = [term for term in self._asked - shared if not _HAN_PAIR.fullmatch(term)]
        return shared, len(shared) / max(len(shared) + len(missed), 1)

    def _says_all(self, shared: Set[str], near: float) -> bool:
        one_will_do = self.asks and self._may_agree(near)
        return bool(self._topic) and shared == self._topic and (len(shared) > 1 or one_will_do)

    def _may_agree(self, near: float) -> bool:
        """The meaning is fairly close, or the model cannot tell."""
        return near >= FAIR_COSINE or self.discount > NOISE_COSINE

    def _owns_alike(self, text: str) -> bool:
        """Both speak of "my phone number", or one of them of "my phone"."""
        theirs = owned_in(text) if self._owned else ()
        return any(mine[: len(one)] == one[: len(mine)] for mine in self._owned for one in theirs)
