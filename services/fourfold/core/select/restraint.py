"""Which of the ranked messages a turn gets. Most turns get none, and a clear answer comes alone."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

from fourfold.core.select.history import falls_in
from fourfold.core.select.matches import Judge
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.periods import Period
from fourfold.core.select.pieces import STEP
from fourfold.core.select.query import Query

_JUDGED = 12
"""Only the best hits can be strong."""
_PASSING = 3
"""The most that a turn gets if it does not ask about the past."""
_NUMBER = re.compile(r"\d+")
_OPENING = 60
"""Characters. People do not open two messages with so many of the same."""
_DIRECT_QUESTION = 100
"""Characters. So short a question that names a speaker is about them, whatever its words."""

# Figures of `Judge.relevance`. Tuned on LoCoMo, LongMemEval and a model-written history.
_SHARE, _SHARE_BY_MEANING, _SHARE_GATHERING = 0.5, 0.65, 0.35
"""Of the best hit's, what another needs: usually, if it has none of the words, and if the answer has many parts."""
_SHARE_NOT_THEIRS = 0.9
"""What a reply or pasted text needs, once the person's own words answer best."""
_LEAST, _LEAST_GATHERING, _LEAST_BESIDE, _LEAST_OUT_OF_PERIOD = 0.28, 0.22, 0.18, 0.6
_REAL, _CLEAR = 0.45, 0.9
"""A best hit under the first may be chance, so nothing weak comes with it. One over the second is the answer."""


class RankedMessage(NamedTuple):
    id: int
    payload: MessagePayload
    cosine: float


@dataclass(frozen=True)
class Restraint:
    query: Query
    judge: Judge
    speakers: Set[str]
    """Those whom the query names."""
    period: Period | None
    own: str
    """The source of the session that asks."""

    @property
    def _looks_back(self) -> bool:
        return self.query.looks_back or (self.query.asks and bool(self.speakers))

    def wanted(self, ranked: Sequence[RankedMessage], shown: Callable[[MessagePayload], bool]) -> dict[int, bool]:
        """The points to offer, best first, and whether each is strong."""
        if any(map(self._is_same_notice, ranked[:_JUDGED])):
            return {}
        judged = [one for one in ranked if not shown(one.payload)][:_JUDGED]
        judged += [one for one in ranked[:_JUDGED] if shown(one.payload)]
        if not (strong := {one.id for one in judged if self._is_strong(one)}):
            return {}
        searches = self._looks_back or self.query.seeks_advice
        ranked = [one for one in ranked if searches or one.id in strong]
        best = max((one for one in ranked if one.id in strong), key=self._relevance)
        top, dated = self._relevance(best), any(map(self._is_dated, ranked))
        found = [one.id for one in ranked if self._comes_with(one, one.id in strong, best, top, dated)]
        return {point: point in strong for point in (found if searches else found[:_PASSING])}

    def _is_same_notice(self, one: RankedMessage) -> bool:
        """A harness repeats its complaints with other numbers, and nothing that it said before answers them."""
        if "?" in self.query.text or self._looks_back or self.query.by_model or one.payload["source"] != self.own:
            return False
        now, then = (_NUMBER.sub("0", text)[:_OPENING] for text in (self.query.text, one.payload["text"]))
        return len(now) == _OPENING and now == then and one.payload["voice"] == "user"

    def _is_strong(self, one: RankedMessage) -> bool:
        judge, said = self.judge, one.payload
        if self._is_asked_for(one) or self._is_dated(one):
            return True
        if self._looks_back:
            by_name = said["name"] in self.speakers and len(self.query.text) < _DIRECT_QUESTION
            return by_name or judge.answers_about_the_past(said["text"], one.cosine)
        if self.query.seeks_advice and judge.informs_advice(said["text"], one.cosine, said["source"] == self.own):
            return True
        return judge.opens_the_past(said["text"], one.cosine, said["voice"] == "user")

    def _comes_with(self, one: RankedMessage, strong: bool, best: RankedMessage, top: float, dated: bool) -> bool:
        """An answer is often worded nothing like its question, so a wide net pays where it can do no harm.

        That is within this session, and when the question is about one of the speakers by name.
        """
        gathers, is_own = self.query.gathers or self.query.by_model, one.payload["source"] == self.own
        is_reply = (one.payload["voice"], best.payload["voice"]) == ("assistant", "user")
        if is_reply and self.query.is_about_self and not self.speakers:
            return False  # One that matters comes with the message that it answers.
        if self.speakers or self._is_dated(one) or (is_own and (gathers or top < _CLEAR)):
            return True
        relevance = self._relevance(one)
        if abs(one.id - best.id) <= 2 * STEP and (one is best or relevance >= _LEAST_BESIDE) and not dated:
            return True
        if dated:
            return relevance >= _LEAST_OUT_OF_PERIOD
        if gathers:
            return relevance >= max(_SHARE_GATHERING * top, _LEAST_GATHERING)
        if one.payload["voice"] != "user" and best.payload["voice"] == "user" and not self.query.seeks_advice:
            return relevance >= _SHARE_NOT_THEIRS * top
        share = _SHARE if self._is_worded(one) or not self._is_worded(best) else _SHARE_BY_MEANING
        return relevance >= max(share * top, _LEAST) and (strong or top >= _REAL)

    def _relevance(self, one: RankedMessage) -> float:
        return self.judge.relevance(one.payload["text"], one.cosine, self._is_asked_for(one))

    def _is_worded(self, one: RankedMessage) -> bool:
        return self._relevance(one) > one.cosine - self.judge.discount

    def _is_asked_for(self, one: RankedMessage) -> bool:
        return not self.query.kinds.isdisjoint(one.payload["cues"])

    def _is_dated(self, one: RankedMessage) -> bool:
        return self._looks_back and falls_in(self.period, one.payload)
