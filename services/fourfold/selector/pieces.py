"""Text on its way into the index."""

from dataclasses import dataclass

from fourfold.adapters.embedder import Embedder
from fourfold.search.index import Payload, Point
from fourfold.search.scores import term_weights
from fourfold.search.terms import term_id

STEP = 1 << 16
"""The distance between the ids of two neighbouring positions."""


@dataclass(frozen=True, slots=True)
class Piece:
    """A point still to be embedded."""

    id: int
    payload: Payload
    terms: list[str]
    meaning: str
    """The text for its vector. Empty: keywords only."""


def point_id(source: str, position: int, part: int = 0) -> int:
    """80 bits of the source's key, then 32 of position and 16 of part, so neighbours are found by arithmetic."""
    return int(source[:20], 16) << 48 | position * STEP | part


def embedded(piece: Piece, owner: str, shelf: str, source: str, usual_terms: int, embedder: Embedder) -> Point:
    weights = {term_id(term): weight for term, weight in term_weights(piece.terms, usual_terms, b=0.65).items()}
    vector = embedder.embed([piece.meaning])[0] if piece.meaning else None
    return Point(piece.id, owner, shelf, source, piece.payload, weights, vector)
