"""Texts as unit vectors, from a local model or an endpoint. Calls block, so run them in a thread."""

import hashlib
import re
import threading
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np
from cachetools import LRUCache

from fourfold.adapters.models.calibration import thresholds_of
from fourfold.core.ports import Floats, Thresholds

_MAX_CHARACTERS = 4096
_COMMON_SCALE = "afdb6f1a0e45"
"""The weights that the constants were tuned with: int8 MiniLM-L6."""


class Prefixes(NamedTuple):
    query: str = ""
    text: str = ""


_SEARCHING = Prefixes("Represent this sentence for searching relevant passages: ")
_FAMILIES = {
    r"\be5\b(?!.*instruct)": Prefixes("query: ", "passage: "),
    r"nomic-embed": Prefixes("search_query: ", "search_document: "),
    r"bge-\w+-en|mxbai-embed|arctic-embed(?!.*v2|2)": _SEARCHING,
}


def prefixes_by_name(model: str) -> Prefixes:
    """What the makers of some families ask for, and leave out of the model's files."""
    name = model.lower().rstrip("/").rpartition("/")[2]
    return next((prefixes for family, prefixes in _FAMILIES.items() if re.search(family, name)), Prefixes())


class Encoder(Protocol):
    """Runs a model."""

    @property
    def name(self) -> str:
        """Differs whenever the vectors would."""

    @property
    def prefixes(self) -> Prefixes: ...

    @property
    def batch(self) -> int: ...

    def encode(self, texts: Sequence[str]) -> Floats: ...


class TextEmbedder:
    def __init__(self, encoder: Encoder, query_prefix: str | None = None, text_prefix: str | None = None) -> None:
        given = zip((query_prefix, text_prefix), encoder.prefixes, strict=True)
        self._encoder, self._prefixes = encoder, Prefixes(*(own if one is None else f"{one} " for one, own in given))
        self.batch = encoder.batch
        self._recent: LRUCache[bytes, Floats] = LRUCache(2048)
        self._recent_lock = threading.Lock()
        self.dimensions = self._run(["."]).shape[1]
        whole = repr((encoder.name, self._prefixes.text, self.dimensions)).encode()
        self.fingerprint = hashlib.sha256(whole).hexdigest()[:12]
        is_common = encoder.name == _COMMON_SCALE and not any(self._prefixes)
        self.thresholds = Thresholds() if is_common else thresholds_of(self._queries, self.embed)

    def embed(self, texts: Iterable[str], remember: bool = False) -> Floats:
        return self._vectors(self._prefixes.text, texts, remember)

    def _queries(self, texts: Iterable[str]) -> Floats:
        return self._vectors(self._prefixes.query, texts, remember=False)

    def query(self, text: str) -> Floats:
        vector: Floats = self._vectors(self._prefixes.query, [text], remember=True)[0]
        return vector

    def forget(self) -> None:
        with self._recent_lock:
            self._recent.clear()

    def _vectors(self, prefix: str, texts: Iterable[str], remember: bool) -> Floats:
        """They are remembered under their texts' digests, so no text is kept."""
        if not (whole := [prefix + text[:_MAX_CHARACTERS] for text in texts]):
            return np.zeros((0, self.dimensions), np.float32)
        if not remember:
            return self._run(whole)
        keys = [hashlib.blake2b(text.encode(errors="replace"), digest_size=16).digest() for text in whole]
        with self._recent_lock:
            known = {key: self._recent[key] for key in keys if key in self._recent}
        missing = iter({key: text for key, text in zip(keys, whole, strict=True) if key not in known}.items())
        while some := dict(islice(missing, self.batch)):  # Work that is stopped halfway has not been in vain.
            made = dict(zip(some, map(np.copy, self._run(list(some.values()))), strict=True))
            known |= made
            with self._recent_lock:
                self._recent.update(made)
        return np.array([known[key] for key in keys])

    def _run(self, texts: Sequence[str]) -> Floats:
        vectors = self._encoder.encode(texts)
        return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), dtype=np.float32)
