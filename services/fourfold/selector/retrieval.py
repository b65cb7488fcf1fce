"""Hybrid search over the index: keywords and vectors, then the pure ranking. Calls block."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date
from heapq import nlargest
from itertools import islice

from fourfold.adapters.embedder import Embedder
from fourfold.search.index import Index, Payload, Scores, Where
from fourfold.search.scores import Floats, fuse
from fourfold.search.terms import term_id, terms
from fourfold.selector import history, passages
from fourfold.selector.matches import UNRELATED_COSINE, is_strong, leads
from fourfold.selector.periods import period_in
from fourfold.selector.query import Query

PairScorer = Callable[[str, Iterable[str]], Floats]

_JUDGED_HITS = 12
"""Only the best hits can be strong."""


@dataclass(frozen=True, slots=True)
class Found:
    payload: Payload
    score: float
    strong: bool
    cosine: float = 0


@dataclass(frozen=True, slots=True)
class Retriever:
    index: Index
    embedder: Embedder
    cross_encoder: PairScorer | None = None

    def history(
        self, where: Where, query: Query, today: date, limit: int, skip: Callable[[Payload], bool] = lambda _: False
    ) -> list[Found]:
        """The best `limit` pieces of messages that `skip` lets through."""
        period = period_in(query.text, today)
        keywords = query.keywords() | dict.fromkeys(map(term_id, period.terms() if period else ()), 1.0)
        by_words = self.index.matching(where, keywords, history.DEPTH) if keywords else {}
        payloads = self.index.payloads(by_words)
        named = history.speakers_in(query.text, payloads)
        vector = replace(query, text=history.without_names(query.text, named)).vector(self.embedder)
        cosines = self.index.nearest(where, vector, history.DEPTH)
        if not by_words and max(cosines.values(), default=0) < UNRELATED_COSINE:
            return []
        match = _sum(leads(by_words, history.DEPTH), leads(cosines, history.DEPTH))
        payloads |= self.index.payloads(history.pool(match) - payloads.keys())
        ranked = history.rank(query.text, match, payloads, named, period)
        kept = islice(((score, point) for score, point in ranked if not skip(payloads[point])), limit)
        asked = set(terms(query.text)) - set(terms(" ".join(named)))
        return [
            Found(
                payloads[point],
                score,
                place < _JUDGED_HITS and is_strong(asked, payloads[point]["text"], cosines.get(point, 0)),
                cosines.get(point, 0),
            )
            for place, (score, point) in enumerate(kept)
        ]

    def passages(self, where: Where, query: Query, limit: int) -> list[Found]:
        """The best `limit` of the reranked candidates, less those that have nothing to do with the query."""
        vector, keywords = query.vector(self.embedder), query.keywords()
        cosines = self.index.nearest(where, vector, passages.DEPTH)
        by_words = self.index.matching(where, keywords, passages.DEPTH) if keywords else {}
        match = _sum(leads(by_words, passages.DEPTH), leads(cosines, passages.DEPTH))
        payloads = self.index.payloads(nlargest(max(passages.CANDIDATES, limit), sorted(match), key=match.__getitem__))
        points = [point for point in sorted(payloads) if point in by_words or cosines.get(point, 0) >= UNRELATED_COSINE]
        if not points:
            return []
        texts = [f"{payloads[point]['title']}\n{payloads[point]['text']}" for point in points]
        near = [cosines.get(point, 0) for point in points]
        scores = passages.rerank(query.text, texts, [match[point] for point in points])
        if self.cross_encoder:
            scores = fuse((0.5, scores), (0.5, self.cross_encoder(f"{query.context} {query.text}".strip(), texts)))
        asked = set(terms(query.text))
        return [
            Found(payloads[points[at]], round(float(scores[at]), 4), is_strong(asked, texts[at], near[at]), near[at])
            for at in passages.best_first(scores, [payloads[point]["source"] for point in points])[:limit]
        ]


def _sum(first: Scores, second: Scores) -> Scores:
    return first | {point: score + first.get(point, 0) for point, score in second.items()}
