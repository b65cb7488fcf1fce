"""What a person said later, in any session, that may replace a recalled statement.

No model reads them, so this only finds the likely ones. Both are shown, with their days, and the reader decides.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache

import numpy as np
from numpy.typing import NDArray

from fourfold.core.ports import Floats
from fourfold.core.select.cues import CIRCUMSTANCES, FIGURES, VALUES
from fourfold.core.select.languages import topic_terms
from fourfold.core.select.payloads import MessagePayload

# Tuned on model-written pairs of statements among LoCoMo's messages. Cosines are on the common scale.
SURE, LIKELY = 0.38, 0.75
"""The evidence that a later statement needs, if the earlier one is a strong hit and if it is a weak one."""
_QUERY_SHARE = 0.3
_SHARED_TERM, _SAME_FIGURE, _SAME_KIND, _NO_WORD_OF_CHANGE = 0.1, 0.05, 0.2, 0.2
_MANY_TERMS, _TELLING_LETTERS = 12, 7
_FOLLOWED = 3
"""An update may have been replaced in its turn."""


class Updates:
    """Among the person's statements that have `vectors`."""

    def __init__(
        self,
        statements: Mapping[int, MessagePayload],
        vectors: Mapping[int, Floats],
        query: Floats,
        on_scale: Callable[[Floats], Floats],
    ) -> None:
        self._points = sorted(statements, key=lambda point: (statements[point]["at"], point))
        self._places = {point: place for place, point in enumerate(self._points)}
        self._said = [statements[point] for point in self._points]
        self._terms = cache(lambda place: topic_terms(self._said[place]["text"]))
        rows = np.array([vectors[point] for point in self._points], dtype=np.float32).reshape(-1, len(query))
        values, circumstances = self._alike(VALUES), self._alike(CIRCUMSTANCES)
        unmarked = np.array(["changes" not in said["cues"] for said in self._said], dtype=bool) & ~values
        # With `@`, BLAS would start threads for this, which takes ten times as long.
        near = on_scale(np.einsum("id,jd->ij", (1 - _QUERY_SHARE) * rows + _QUERY_SHARE * query, rows))
        near += _SAME_FIGURE * self._alike(FIGURES)
        self._near = near + _SAME_KIND * (values | (circumstances & ~unmarked)) - _NO_WORD_OF_CHANGE * unmarked

    def of(self, point: int, needed: float) -> list[int]:
        """A statement's likeliest update and its latest likely one; then the same for that one, and so on."""
        found: list[int] = []
        place = self._places.get(point)
        while place is not None and len(found) < _FOLLOWED:
            if not (likely := {at: score for at, score in self._later(place, needed) if score >= needed}):
                break
            best = max(likely, key=likely.__getitem__)
            place = max(at for at, score in likely.items() if score >= likely[best] - _SHARED_TERM)
            found += dict.fromkeys([best, place])
            needed = max(needed, (SURE + LIKELY) / 2)
        return [self._points[place] for place in found]

    def _alike(self, kinds: Iterable[str]) -> NDArray[np.bool_]:
        """For each pair of statements, whether they have one of these kinds in common."""
        has = np.array([[kind in said["cues"] for said in self._said] for kind in kinds], dtype=bool)
        return np.asarray(has.T @ has, dtype=np.bool_)

    def _later(self, place: int, needed: float) -> Iterator[tuple[int, float]]:
        earlier, row = self._said[place], self._near[place]
        for at in map(int, place + 1 + np.flatnonzero(row[place + 1 :] >= needed - 2 * _SHARED_TERM)):
            later = self._said[at]
            if later["text"] != earlier["text"] and len({later["name"], earlier["name"]} - {""}) < 2:
                mine, theirs = self._terms(place), self._terms(at)
                shared = len(mine & theirs) / max(min(len(mine), len(theirs), _MANY_TERMS), 1)
                telling = any(len(term) >= _TELLING_LETTERS for term in mine & theirs)
                yield at, float(row[at]) + _SHARED_TERM * min(3 * shared + telling, 2)
