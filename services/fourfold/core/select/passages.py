"""Documents as points, and the reranking of the passages that a search finds."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from fourfold.core.ports import Floats
from fourfold.core.select.facets import facets_of
from fourfold.core.select.payloads import PassagePayload
from fourfold.core.select.pieces import Piece, point_id
from fourfold.core.text.chunks import chunks
from fourfold.core.text.keywords import terms
from fourfold.core.text.scores import rarity, standardise
from fourfold.core.text.tables import Tables
from fourfold.core.window.editions import version_of
from fourfold_schemas.documents import Document

USUAL_TERMS = 130

_TITLE_CHARACTERS = 300


# Tuned on SciFact.
DEPTH = 50
"""Results taken from each of the two searches."""
CANDIDATES = 20
PASSAGE_TOKENS = 320
_REPEAT_COST = 1.5
"""The score that a passage gives up when a better one comes from its document."""

ON_SUBJECT, RIVAL = 3.0, 100.0
_CLOSE_BEHIND, _FAR_BEHIND = 1.5, 4.0
"""How far behind the best a passage may be: any, and one that the turn calls for by itself."""

_MEANING, _KEYWORDS, _FRAGMENTS = 8, 2.2, 0.55
_DAMPING, _LENGTH_DAMPING = 0.3, 0.9


def pieces(source: str, document: Document, log: str, seq: int) -> Iterator[Piece[PassagePayload]]:
    """Each passage is searched together with the title and headings above it."""
    title, text = (document.title or "")[:_TITLE_CHARACTERS], document.text
    tables, facets, version = Tables(text), facets_of(document.metadata), version_of(document)
    for position, chunk in enumerate(chunks(text, PASSAGE_TOKENS)):
        place = " > ".join(filter(None, [title, f"{chunk.heading} > ".removeprefix(f"{title} > ").removesuffix(" > ")]))
        passage = tables.lead_in(chunk.start) + text[chunk.start : chunk.end]
        payload = PassagePayload(
            log=log,
            seq=seq,
            text=passage,
            document=document.id,
            title=place,
            document_title=document.title,
            url=document.url,
            start=chunk.start,
            end=chunk.end,
            version=version,
            facets=facets,
        )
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
    telling = counts / (counts + _DAMPING + _LENGTH_DAMPING * lengths / lengths.mean()) @ rarities
    matches = _MEANING * np.array(cosines) + _KEYWORDS * np.array(keywords) / (max(keywords) or 1)
    return np.asarray(matches + _FRAGMENTS * standardise(telling), dtype=np.float32)


def worth_their_room(scores: Floats, called_for: Sequence[bool]) -> list[bool]:
    """A clear answer is not padded with what is far behind it."""
    behind = scores.max() - scores
    return [
        bool(gap <= (_FAR_BEHIND if called else _CLOSE_BEHIND)) for gap, called in zip(behind, called_for, strict=True)
    ]


def best_first(scores: Floats, documents: Sequence[str]) -> list[int]:
    """Positions by score, spread over documents when the scores are close."""
    seen: Counter[str] = Counter()
    adjusted = []
    for position in map(int, (-scores).argsort(kind="stable")):
        adjusted.append((_REPEAT_COST * min(seen[documents[position]], 1) - scores[position], position))
        seen[documents[position]] += 1
    return [position for _, position in sorted(adjusted)]
