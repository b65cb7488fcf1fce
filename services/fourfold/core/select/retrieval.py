"""Hybrid search over the index: keywords and vectors, then the pure ranking. Calls block."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import date
from heapq import nlargest
from typing import Generic, cast

from fourfold.core.ports import Embedder, Floats, Index, Point, Scores, Where
from fourfold.core.select import history, passages
from fourfold.core.select.matches import UNRELATED_COSINE, is_fair, is_strong, leads
from fourfold.core.select.payloads import Kind, MessagePayload, PassagePayload, payloads_of
from fourfold.core.select.periods import period_in
from fourfold.core.select.pieces import keyword_scores
from fourfold.core.select.query import Query
from fourfold.core.text.keywords import term_id, terms
from fourfold.core.text.scores import fuse

PairScorer = Callable[[str, Iterable[str]], Floats]

_JUDGED_HITS = 12
"""Only the best hits can be strong."""
_PASSING_HITS = 3
_NOISE_COSINE = 0.1


@dataclass(frozen=True, slots=True)
class SearchResult(Generic[Kind]):
    id: int
    payload: Kind
    score: float
    strong: bool
    shown: bool = False
    """It is in the window, unless this turn evicts it."""


@dataclass(frozen=True, slots=True)
class Retriever:
    index: Index
    embedder: Embedder
    cross_encoder: PairScorer | None = None

    def nearest(self, where: Where, vector: Floats, limit: int, among: Collection[int] | None = None) -> Scores:
        """Cosines on the common scale, whichever model made the vectors."""
        scaled = self.embedder.thresholds.scaled
        return {point: scaled(cosine) for point, cosine in self.index.nearest(where, vector, limit, among).items()}

    def history(
        self,
        where: Where,
        query: Query,
        today: date,
        limit: int,
        shown: Callable[[MessagePayload], bool] = lambda _: False,
        fresh: Sequence[Point] = (),
    ) -> list[SearchResult[MessagePayload]]:
        """The best `limit` pieces of messages, from the index and from `fresh` points that are not in it yet.

        Those `shown` in the window are ranked too, since this turn may evict them, but do not count.
        """
        period = period_in(query.text, today)
        keywords = query.keywords() | dict.fromkeys(map(term_id, period.terms() if period else ()), 1.0)
        by_words = self.index.matching(where, keywords, history.DEPTH) if keywords else {}
        by_words = _merged(by_words, keyword_scores(fresh, keywords))
        payloads = {point.id: cast(MessagePayload, point.stored()) for point in fresh}
        payloads |= payloads_of(self.index, MessagePayload, by_words)
        named = history.speakers_in(query.text, payloads)
        vector = replace(query, text=history.without_names(query.text, named)).vector(self.embedder)
        cosines = self.nearest(where, vector, history.DEPTH)
        scaled = self.embedder.thresholds.scaled
        cosines = _merged(cosines, {p.id: scaled(float(p.vector @ vector)) for p in fresh if p.vector is not None})
        match = _sum(leads(by_words, history.DEPTH), leads(cosines, history.DEPTH, _NOISE_COSINE))
        payloads |= payloads_of(self.index, MessagePayload, history.pool(match) - payloads.keys())
        asked = set(terms(query.text)) - set(terms(" ".join(named)))
        looks_back = query.looks_back or (query.asks and bool(named or period))
        found, counted = [], 0
        for score, point in history.rank(query.text, match, payloads, named, period):
            payload, cosine = payloads[point], cosines.get(point, 0)
            if not where.admits(payload):  # A neighbour from another scope.
                continue
            strong = counted < _JUDGED_HITS and (
                is_strong(asked, payload["text"], cosine)
                or (looks_back and (is_fair(asked, payload["text"], cosine) or history.falls_in(period, payload)))
            )
            found.append(SearchResult(point, payload, score, strong, shown(payload)))
            if (counted := counted + (not found[-1].shown)) == limit:
                break
        # Something always ranks first. Only a question with a real match gets the weak hits around that too.
        if query.asks and (looks_back or len(match) >= history.DEPTH) and any(one.strong for one in found):
            return found
        return [one for one in found if one.strong][:_PASSING_HITS]

    def passages(self, where: Where, query: Query, limit: int) -> list[SearchResult[PassagePayload]]:
        """The best `limit` of the reranked candidates, less those that have nothing to do with the query."""
        vector, keywords = query.vector(self.embedder), query.keywords()
        cosines = self.nearest(where, vector, passages.DEPTH)
        by_words = self.index.matching(where, keywords, passages.DEPTH) if keywords else {}
        match = _sum(leads(by_words, passages.DEPTH), leads(cosines, passages.DEPTH))
        payloads = payloads_of(
            self.index, PassagePayload, nlargest(max(passages.CANDIDATES, limit), sorted(match), key=match.__getitem__)
        )
        if missing := payloads.keys() - cosines.keys():  # Each candidate gets both of its scores.
            cosines |= self.nearest(where, vector, len(missing), missing)
        if keywords and (missing := payloads.keys() - by_words.keys()):
            by_words |= self.index.matching(where, keywords, len(missing), missing)
        points = [point for point in sorted(payloads) if point in by_words or cosines.get(point, 0) >= UNRELATED_COSINE]
        if not points:
            return []
        texts = [f"{payloads[point]['title']}\n{payloads[point]['text']}" for point in points]
        near = [cosines.get(point, 0) for point in points]
        scores = passages.rerank(query.text, texts, near, [by_words.get(point, 0) for point in points])
        if self.cross_encoder:
            scores = fuse((0.5, scores), (0.5, self.cross_encoder(f"{query.context} {query.text}".strip(), texts)))
        asked = set(terms(query.text))
        return [
            SearchResult(
                points[at], payloads[points[at]], round(float(scores[at]), 4), is_strong(asked, texts[at], near[at])
            )
            for at in passages.best_first(scores, [payloads[point]["source"] for point in points])[:limit]
        ]


def _sum(first: Scores, second: Scores) -> Scores:
    return first | {point: score + first.get(point, 0) for point, score in second.items()}


def _merged(indexed: Scores, fresh: Scores) -> Scores:
    return dict(nlargest(history.DEPTH, (indexed | fresh).items(), key=lambda pair: pair[1])) if fresh else indexed
