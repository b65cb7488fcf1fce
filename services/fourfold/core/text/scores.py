"""Keyword scores, and their fusion with vector scores."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from fourfold.core.ports import Floats


def term_weights(words: Sequence[str], usual_length: float, k1: float = 1.2, b: float = 0.75) -> dict[str, float]:
    """The half of BM25 that depends on one text alone."""
    damping = k1 * (1 - b + b * len(words) / usual_length)
    return {word: count * (k1 + 1) / (count + damping) for word, count in Counter(words).items()}


def rarity(holders: int, total: int) -> float:
    """The other half: the inverse document frequency of a term that `holders` of `total` texts contain."""
    return math.log(1 + (total - holders + 0.5) / (holders + 0.5))


class Bm25:
    """Keyword scores over a fixed list of texts, each given as its terms."""

    def __init__(self, texts: Sequence[Sequence[str]], k1: float = 1.2, b: float = 0.75) -> None:
        self._size = len(texts)
        usual_length = sum(map(len, texts)) / max(self._size, 1) or 1.0
        postings: dict[str, dict[int, float]] = defaultdict(dict)
        for position, words in enumerate(texts):
            for word, weight in term_weights(words, usual_length, k1, b).items():
                postings[word][position] = weight
        # Flat arrays take a tenth of the dictionaries' memory, and cached documents keep theirs.
        self._rows = {word: row for row, word in enumerate(postings)}
        self._starts = np.cumsum([0, *map(len, postings.values())])
        self._positions = np.fromiter(chain.from_iterable(postings.values()), np.int32)
        self._weights = np.fromiter(chain.from_iterable(map(dict.values, postings.values())), np.float32)

    def _span(self, word: str) -> slice:
        row = self._rows.get(word)
        return slice(0, 0) if row is None else slice(int(self._starts[row]), int(self._starts[row + 1]))

    def rarity(self, word: str) -> float:
        return rarity(len(self._positions[self._span(word)]), self._size)

    def scores(self, query: Iterable[str]) -> Floats:
        """One score for each text. A repeated query term counts once."""
        total = np.zeros(self._size, dtype=np.float32)
        for word in dict.fromkeys(query):
            if word in self._rows:
                span = self._span(word)
                total[self._positions[span]] += self.rarity(word) * self._weights[span]
        return total


def standardise(scores: ArrayLike) -> Floats:
    """Scores as standard deviations from their mean; all zero when they do not differ."""
    values = np.asarray(scores, dtype=np.float32)
    spread = float(values.std()) if values.size else 0.0
    return (values - values.mean()) / spread if spread > 1e-6 else np.zeros_like(values)


def fuse(*weighted: tuple[float, ArrayLike]) -> Floats:
    """The weighted sum of standardised scores. Unlike rank fusion, it keeps the lead of a match that stands out."""
    return np.asarray(sum(weight * standardise(scores) for weight, scores in weighted), dtype=np.float32)
