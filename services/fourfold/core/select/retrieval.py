"""Hybrid search over the index: keywords and vectors, then the pure ranking. Calls block."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cache, cached_property
from heapq import nlargest
from itertools import compress
from typing import Generic, cast

import numpy as np

from fourfold.core.ports import Embedder, Floats, Index, Point, Scores, Where
from fourfold.core.select import history, passages
from fourfold.core.select.cues import cue_terms
from fourfold.core.select.exchanges import Exchanges, RecalledPiece
from fourfold.core.select.matches import NOISE_COSINE, SMALL_TALK_COSINE, UNRELATED_COSINE, Judge, leads
from fourfold.core.select.payloads import Kind, MessagePayload, PassagePayload, payloads_of
from fourfold.core.select.periods import period_in
from fourfold.core.select.pieces import keyword_scores
from fourfold.core.select.query import Query
from fourfold.core.select.restraint import RankedMessage, Restraint
from fourfold.core.select.small_talk import SmallTalk
from fourfold.core.select.subjects import Subject, subject_of
from fourfold.core.select.widening import Widening
from fourfold.core.text.keywords import term_id
from fourfold.core.text.scores import fuse

PairScorer = Callable[[str, Iterable[str]], Floats]

_RELATED = 12
_NAMING_PASSAGES = 12


@dataclass(frozen=True, slots=True)
class SearchResult(Generic[Kind]):
    id: int
    payload: Kind
    score: float
    strong: bool
    shown: bool = False
    """It is in the window, unless this turn evicts it."""
    lines: Sequence[RecalledPiece] = ()
    """For a message: itself, and all that must be shown with it."""


@dataclass(frozen=True)
class Retriever:
    index: Index
    embedder: Embedder
    cross_encoder: PairScorer | None = None

    @cached_property
    def _small_talk(self) -> SmallTalk:
        return SmallTalk(self.embedder)

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        """Cosines on the common scale, whichever model made the vectors."""
        scaled = self.embedder.thresholds.scaled
        return {point: scaled(cosine) for point, cosine in self.index.nearest(where, vector, limit, among).items()}

    def judge(self, query: Query, vector: Floats) -> Judge:
        return Judge(
            query.text, max(self._small_talk.closeness(vector) - SMALL_TALK_COSINE, 0), query.context, query.asks
        )

    def holds_any(self, where: Where) -> bool:
        return bool(self.index.nearest(where, np.ones(self.embedder.dimensions, dtype=np.float32), 1))

    def history(
        self,
        where: Where,
        query: Query,
        today: date,
        limit: int,
        shown: Callable[[MessagePayload], bool] = lambda _: False,
        fresh: Sequence[Point] = (),
        admits: Callable[[MessagePayload], bool] | None = None,
        own: str = "",
    ) -> list[SearchResult[MessagePayload]]:
        """The best `limit` pieces of messages, from the index and from `fresh` points that are not in it yet.

        Those `shown` in the window are ranked too, since this turn may evict them, but do not count. `admits` may
        narrow `where`, and `own` is the source of the session that asks.
        """
        query, period = query.with_names(), period_in(query.text, today)
        labels = [*(period.terms() if period else ()), *cue_terms(query.kinds)]
        keywords = query.keywords() | dict.fromkeys(map(term_id, labels), 1.0)
        by_words = self.index.matching(where, keywords, history.DEPTH) if keywords else {}
        by_words = _merged(by_words, keyword_scores(fresh, keywords))
        payloads = {point.id: cast(MessagePayload, point.stored()) for point in fresh}
        payloads |= payloads_of(self.index, MessagePayload, by_words)
        named = history.speakers_in(query.text, payloads)
        nameless = replace(query, text=history.without_names(query.text, named))
        vector, scaled = nameless.vector(self.embedder), self.embedder.thresholds.scaled
        cosines = self.nearest(where, vector, history.DEPTH)
        cosines = _merged(cosines, {p.id: scaled(float(p.vector @ vector)) for p in fresh if p.vector is not None})
        match = _sum(leads(by_words, history.DEPTH), leads(cosines, history.DEPTH, NOISE_COSINE))
        if not match:
            return []
        payloads |= payloads_of(self.index, MessagePayload, history.pool(match) - payloads.keys())
        exchanges = Exchanges(self.index, admits or where.admits, payloads)
        ranked = [pair for pair in history.rank(query.text, match, payloads, named, period) if exchanges.get(pair[1])]
        judge = self.judge(nameless, vector)
        distinct = {(payloads[at]["text"], payloads[at]["name"], payloads[at]["at"]): at for _, at in reversed(ranked)}
        scores, unseen = {at: score for score, at in ranked}, min(cosines.values(), default=0)
        best, counted = [], 0
        for at in sorted(distinct.values(), key=lambda at: (scores[at], at), reverse=True):
            if counted < limit:
                best.append(RankedMessage(at, payloads[at], cosines.get(at, min(unseen, UNRELATED_COSINE))))
                counted += not shown(payloads[at])
        if not (strong := Restraint(query, judge, named, period, own).wanted(best, shown)):
            return []
        widening = Widening(self.index, self.embedder.thresholds, where, exchanges, vector, judge.discount)
        lines = widening.lines(strong, [at for _, at in ranked[:_RELATED]])
        return [SearchResult(at, payloads[at], scores[at], strong[at], shown(payloads[at]), lines[at]) for at in strong]

    def passages(self, where: Where, query: Query, limit: int) -> list[SearchResult[PassagePayload]]:
        """Up to `limit` of the reranked candidates. None at all, unless the turn is about what they cover."""
        vector, keywords = query.vector(self.embedder), query.keywords()
        cosines = self.nearest(where, vector, passages.DEPTH)
        by_words = self.index.matching(where, keywords, passages.DEPTH) if keywords else {}
        match = _sum(leads(by_words, passages.DEPTH), leads(cosines, passages.DEPTH))
        best = nlargest(max(passages.CANDIDATES, limit), sorted(match), key=match.__getitem__)
        payloads = payloads_of(self.index, PassagePayload, best)
        lookup = cache(lambda name: list(self._by_words(where, name, _NAMING_PASSAGES).values()))
        subject = subject_of(query, lookup) if query.asks or query.earlier else None
        if subject:
            payloads |= self._about(where, subject, vector)
        if missing := payloads.keys() - cosines.keys():  # Each candidate gets both of its scores.
            cosines |= self.nearest(where, vector, len(missing), missing)
        if keywords and (missing := payloads.keys() - by_words.keys()):
            by_words |= self.index.matching(where, keywords, len(missing), missing)
        points = [point for point in sorted(payloads) if point in by_words or cosines.get(point, 0) >= NOISE_COSINE]
        if not points:
            return []
        texts = [f"{payloads[point]['title']}\n{payloads[point]['text']}" for point in points]
        near, judge = [cosines.get(point, 0) for point in points], self.judge(query, vector)
        own = [subject is not None and subject.is_in(payloads[point]) for point in points]
        called = [
            judge.calls_for(text, cosine, len(cosines) < passages.DEPTH)
            or ((query.by_model or (is_own and query.asks)) and judge.touches(text, cosine))
            for is_own, text, cosine in zip(own, texts, near, strict=True)
        ]
        if not any(called):
            return []
        scores = passages.rerank(query.text, texts, near, [by_words.get(point, 0) for point in points])
        if subject and any(own):
            others = [at for at in map(int, (-scores).argsort(kind="stable")) if not own[at]]
            rivals = list(compress(others, subject.rivals([payloads[points[at]] for at in others], query.text)))
            outdone = bool(rivals) and rivals[0] == others[0]
            scores[rivals] -= passages.RIVAL
            scores += passages.ON_SUBJECT * np.array([a and (b or outdone) for a, b in zip(own, called, strict=True)])
        worthy = passages.worth_their_room(scores, called)
        if self.cross_encoder:
            scores = fuse((0.5, scores), (0.5, self.cross_encoder(f"{query.context} {query.text}".strip(), texts)))
        order = passages.best_first(scores, [payloads[point]["source"] for point in points])
        distinct = {payloads[points[at]]["text"]: at for at in reversed(order) if worthy[at]}
        return [
            SearchResult(
                points[at],
                payloads[points[at]],
                round(float(scores[at]), 4),
                own[at] or judge.is_strong(texts[at], near[at]),
            )
            for at in sorted(distinct.values(), key=order.index)[:limit]
        ]

    def _by_words(self, where: Where, words: Sequence[str], limit: int) -> dict[int, PassagePayload]:
        found = self.index.matching(where, dict.fromkeys(map(term_id, words), 1.0), limit) if words else {}
        return payloads_of(self.index, PassagePayload, found)

    def _about(self, where: Where, subject: Subject, vector: Floats) -> dict[int, PassagePayload]:
        """The passages about the subject that are nearest to the question."""
        naming = self._by_words(where, subject.name, passages.DEPTH)
        nearest = self.nearest(where, vector, passages.DEPTH, naming) if naming else {}
        own = (point for point in nearest if subject.is_in(naming[point]))
        return {point: naming[point] for point, _ in zip(own, range(passages.CANDIDATES // 2), strict=False)}


def _sum(first: Scores, second: Scores) -> Scores:
    return first | {point: score + first.get(point, 0) for point, score in second.items()}


def _merged(indexed: Scores, fresh: Scores) -> Scores:
    return dict(nlargest(history.DEPTH, (indexed | fresh).items(), key=lambda pair: pair[1])) if fresh else indexed
