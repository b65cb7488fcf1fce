"""Which of the ranked messages a turn gets. Most turns get none, and a clear answer comes alone."""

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
_DIRECT_QUESTION = 100
"""Characters. So short a question that names a speaker is about them, whatever its words."""

# A hit's relevance, as a share of the best one's. Tuned on LoCoMo and LongMemEval, and a model-written history.
NARROW, GATHERING, WIDE = 0.5, 0.35, 0.0
_BY_MEANING_ALONE = 0.7
_OUTSIDE_PERIOD = 0.6
_LEAST, _BESIDE = 0.28, 0.18
"""The relevance that a hit from another session needs in any case, and that of a message beside a strong hit."""
_REAL, _CLEAR = 0.45, 0.9
"""A best hit under the first may be chance, so nothing weaker comes with it. One over the second is the answer."""


class Candidate(NamedTuple):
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

    def wanted(self, ranked: Sequence[Candidate], shown: Callable[[MessagePayload], bool]) -> dict[int, bool]:
        """The points to offer, best first, and whether each is strong."""
        judged = [one for one in ranked if not shown(one.payload)][:_JUDGED]
        judged += [one for one in ranked[:_JUDGED] if shown(one.payload)]
        if not (strong := {one.id for one in judged if self._is_strong(one)}):
            return {}
        if not (self._looks_back or self.query.seeks_advice):
            ranked = [one for one in ranked if one.id in strong]
        relevance = {
            at: self.judge.relevance(said["text"], near, self._is_asked_for(said)) for at, said, near in ranked
        }
        best, leader = max((relevance[point], point) for point in strong)
        dated = {at for at, said, _ in ranked if self._looks_back and falls_in(self.period, said)}

        cosines = {one.id: one.cosine - self.judge.discount for one in ranked}

        def is_worded(point: int) -> bool:
            return relevance[point] > cosines[point]

        def is_wanted(one: Candidate) -> bool:
            share, own = self._share(one.payload, best), relevance[one.id]
            if one.id in dated or share == WIDE or (abs(one.id - leader) <= 2 * STEP and own >= _BESIDE):
                return True
            if dated:
                return own >= _OUTSIDE_PERIOD
            if share == NARROW and is_worded(leader) and not is_worded(one.id):
                share = _BY_MEANING_ALONE
            return one.id == leader or (own >= max(share * best, _LEAST) and (best >= _REAL or one.id in strong))

        found = [one.id for one in ranked if is_wanted(one)]
        return {at: at in strong for at in (found if self._looks_back or self.query.seeks_advice else found[:_PASSING])}

    def _is_asked_for(self, payload: MessagePayload) -> bool:
        return not self.query.kinds.isdisjoint(payload["cues"])

    def _is_strong(self, one: Candidate) -> bool:
        judge, text, by_person = self.judge, one.payload["text"], one.payload["voice"] == "user"
        by_name = one.payload["name"] in self.speakers
        if self._is_asked_for(one.payload):
            return True
        if self._looks_back and by_name and len(self.query.text) < _DIRECT_QUESTION:
            return True
        if self._looks_back:
            return judge.answers_about_the_past(text, one.cosine) or falls_in(self.period, one.payload)
        advises = self.query.seeks_advice and judge.informs_advice(text, one.cosine, one.payload["source"] == self.own)
        return advises or judge.opens_the_past(text, one.cosine, by_person)

    def _share(self, payload: MessagePayload, best: float) -> float:
        """An answer is often worded nothing like its question, so a wide net pays where it can do no harm.

        That is within this session, and when the question is about one of the speakers by name.
        """
        if self.speakers or payload["source"] == self.own:
            return WIDE if best < _CLEAR or self.query.gathers or self.speakers else GATHERING
        return GATHERING if self.query.gathers or self.query.by_model else NARROW
