"""Text on its way into the index."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic

from fourfold.core.ports import Embedder, Point, Scores
from fourfold.core.select.payloads import Kind
from fourfold.core.text.keywords import term_id
from fourfold.core.text.scores import rarity, term_weights
from fourfold_schemas.selection import PIECES

STEP = PIECES
"""The distance between the ids of two neighbouring positions."""


@dataclass(frozen=True, slots=True)
class Piece(Generic[Kind]):
    """A point still to be embedded."""

    id: int
    payload: Kind
    terms: list[str]
    meaning: str
    """The text for its vector. Empty: keywords only."""


def point_id(source: str, position: int, part: int = 0) -> int:
    """80 bits of the source's key, then 32 of position and 16 of part, so neighbours are found by arithmetic."""
    return int(source[:20], 16) << 48 | position * STEP | part


def embedded(
    pieces: Iterable[Piece[Any]], owner: str, shelf: str, source: str, usual_terms: int, embedder: Embedder
) -> list[Point]:
    """A person's message was a query a moment ago, so its vector may still be in the embedder's cache."""
    pieces, points = list(pieces), []
    vectors = iter(embedder.embed([piece.meaning for piece in pieces if piece.meaning], remember=True))
    for piece in pieces:
        weights = {term_id(term): weight for term, weight in term_weights(piece.terms, usual_terms, b=0.65).items()}
        vector = next(vectors) if piece.meaning else None
        points.append(Point(piece.id, owner, shelf, source, piece.payload, weights, vector))
    return points


def keyword_scores(points: Sequence[Point], keywords: Mapping[int, float]) -> Scores:
    """What an index that held only these points would answer."""
    scores: Scores = {}
    for term, weight in keywords.items():
        holders = [point for point in points if term in point.keywords]
        for point in holders:
            gain = weight * rarity(len(holders), len(points)) * point.keywords[term]
            scores[point.id] = scores.get(point.id, 0) + gain
    return scores
