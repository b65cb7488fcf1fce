"""Documents as points, and the reranking of the passages that a search finds."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.search.chunks import chunks
from fourfold.search.index import Payload
from fourfold.search.scores import Floats, rarity, standardise
from fourfold.search.terms import terms
from fourfold.selector.pieces import Piece, point_id
from fourfold_schemas.documents import Document

DEPTH = 50
"""Results taken from each of the two searches."""
CANDIDATES = 20
USUAL_TERMS = 130
PASSAGE_TOKENS = 320

_TITLE_CHARACTERS = 300
_REPEAT_COST = 1.5
"""The score that a passage gives up when a better one comes from its document."""


def pieces(source: str, document: Document, origin: Payload) -> Iterator[Piece]:
    """Each passage is searched together with the title and headings above it."""
    title, text = (document.title or "")[:_TITLE_CHARACTERS], document.text
    for position, chunk in enumerate(chunks(text, PASSAGE_TOKENS)):
        place = " > ".join(filter(None, [title, chunk.heading.removeprefix(title).removeprefix(" > ")]))
        passage = text[chunk.start : chunk.end]
        payload = origin | {"text": passage, "document": document.id, "title": place}
        searched = f"{place}\n{passage}"
        yield Piece(point_id(source, position), payload, terms(searched), searched)


def rerank(question: str, texts: Sequence[str], cosines: Sequence[float], keywords: Sequence[float]) -> Floats:
    """Adds BM25 over four-letter fragments, which match across compounds, spellings and endings that stems miss.

    Rarity is counted among the candidates, so what they all share no longer counts.
    """
    fragments = {f" {term} "[at : at + 4] for term in terms(question) for at in range(max(len(term) - 1, 1))}
    spelt = [f" {' '.join(terms(text))} " for text in texts]
    counts = np.array([[text.count(fragment) for fragment in sorted(fragments)] for text in spelt], dtype=np.float32)
    lengths = np.array([[len(text)] for text in spelt])
    rarities = [rarity(holders, len(texts)) for holders in np.count_nonzero(counts, axis=0)]
    telling = counts / (counts + 0.3 + 0.9 * lengths / lengths.mean()) @ rarities
    matches = 8 * np.array(cosines) + 2.2 * np.array(keywords) / (max(keywords) or 1)
    return np.asarray(matches + 0.55 * standardise(telling), dtype=np.float32)


def best_first(scores: Floats, documents: Sequence[str]) -> list[int]:
    """Positions by score, spread over documents when the scores are close."""
    seen: Counter[str] = Counter()
    adjusted = []
    for position in map(int, (-scores).argsort(kind="stable")):
        adjusted.append((_REPEAT_COST * min(seen[documents[position]], 1) - scores[position], position))
        seen[documents[position]] += 1
    return [position for _, position in sorted(adjusted)]
