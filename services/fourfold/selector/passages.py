"""Documents as points, and the reranking of the passages that a search finds."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.search.chunks import chunks
from fourfold.search.index import Payload
from fourfold.search.scores import Bm25, Floats, standardise
from fourfold.search.terms import terms
from fourfold.selector.pieces import Piece, point_id

DEPTH = 50
"""Results taken from each of the two searches."""
CANDIDATES = 20
USUAL_TERMS = 130
PASSAGE_TOKENS = 320

_TITLE_CHARACTERS = 300
_REPEAT_COST = 2.0
"""The score that a passage gives up when a better one comes from its document."""


def pieces(source: str, collection: str, document: str, title: str, text: str) -> Iterator[Piece]:
    """Each passage is searched together with the title and headings above it."""
    title = title[:_TITLE_CHARACTERS]
    for position, chunk in enumerate(chunks(text, PASSAGE_TOKENS)):
        place = " > ".join(filter(None, [title, chunk.heading.removeprefix(title).removeprefix(" > ")]))
        passage = text[chunk.start : chunk.end]
        payload: Payload = {"text": passage, "collection": collection, "document": document, "title": place}
        payload |= {"start": chunk.start, "end": chunk.end}
        searched = f"{place}\n{passage}"
        yield Piece(point_id(source, position), payload, terms(searched), searched)


def _fragments(text: str) -> list[str]:
    """Four-letter parts of each term, which match across compounds, spellings and endings that stemming misses."""
    return [f"_{term}_"[at : at + 4] for term in terms(text) for at in range(max(len(term) - 1, 1))]


def rerank(question: str, texts: Sequence[str], matches: Sequence[float]) -> Floats:
    """Adds the word fragments that tell these candidates apart: what they all share no longer counts."""
    telling = Bm25([_fragments(text) for text in texts]).scores(_fragments(question))
    return np.array(matches, dtype=np.float32) + 0.7 * standardise(telling)


def best_first(scores: Floats, documents: Sequence[str]) -> list[int]:
    """Positions by score, spread over documents when the scores are close."""
    seen: Counter[str] = Counter()
    adjusted = []
    for position in map(int, (-scores).argsort(kind="stable")):
        adjusted.append((_REPEAT_COST * min(seen[documents[position]], 1) - scores[position], position))
        seen[documents[position]] += 1
    return [position for _, position in sorted(adjusted)]
