"""Narrows a large tool registry to a step's intent."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fourfold.core.ports import Embedder
from fourfold.core.select.query import CONTEXT_WEIGHT, Query
from fourfold.core.text.chunks import sentences
from fourfold.core.text.keywords import terms
from fourfold.core.text.scores import Bm25, fuse

_NAME_JOINT = re.compile(r"[_.-]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W\d_]{2,}")
_WORDS_PER_TOOL = 48


# Tuned on MetaTool and BFCL.
_CLOSE = 0.75
"""Tools within this many standard deviations of the best are all likely meant."""
_INTENT_COSINE = 0.25
_LOYALTY = 1.0
"""The head start of a tool that is on offer: the task that called for it is seldom over."""

_PURPOSE, _DETAILS, _BEST_SENTENCE, _BEST_WORDS, _KEYWORDS = 0.25, 0.3, 0.15, 0.125, 0.175


class ToolMatch(NamedTuple):
    name: str
    score: float
    likely: bool
    """The text does ask for a tool, and this is the best or close to it."""


class Registry:
    """Tool definitions in either provider's format, embedded once. Building and ranking block."""

    def __init__(self, tools: Sequence[Mapping[str, Any]], embedder: Embedder) -> None:
        specs = [tool.get("function") or tool.get("custom") or tool for tool in tools]
        self.names = [str(spec.get("name", "")) for spec in specs]
        purposes = [f"{_spaced(spec.get('name', ''))}: {spec.get('description') or ''}" for spec in specs]
        details = [
            " ".join([purpose, *_parameters(spec.get("input_schema") or spec.get("parameters"))])
            for purpose, spec in zip(purposes, specs, strict=True)
        ]
        self._embedder = embedder
        self._purposes, self._details = embedder.embed(purposes), embedder.embed(details)
        self._keywords = Bm25([terms(text) for text in details])
        vocabulary: dict[str, int] = {}
        self._word_rows = np.full((len(specs), _WORDS_PER_TOOL), -1)
        for row, purpose in zip(self._word_rows, purposes, strict=True):
            words = [word for word in dict.fromkeys(_WORD.findall(purpose.lower())) if terms(word)][:_WORDS_PER_TOOL]
            row[: len(words)] = [vocabulary.setdefault(word, len(vocabulary)) for word in words]
        self._words = embedder.embed(vocabulary)

    def rank(self, query: Query) -> list[ToolMatch]:
        """Best first. A request's sentences also count singly, since the ask is often one of several."""
        vector = query.vector(self._embedder)
        parts = [query.text[part.start : part.end] for part in sentences(query.text)[:8]]
        details = self._details @ vector
        singly = [self._details @ self._embedder.query(part) for part in parts] if len(parts) > 1 else [details]
        word_cosines = np.append(self._words @ vector, 0)[self._word_rows]
        keywords = self._keywords.scores(terms(query.text))
        scores = fuse(
            (_PURPOSE, self._purposes @ vector),
            (_DETAILS, details),
            (_BEST_SENTENCE, np.max(singly, axis=0)),
            (_BEST_WORDS, np.sort(word_cosines, axis=1)[:, -3:].mean(axis=1)),
            (_KEYWORDS, keywords + CONTEXT_WEIGHT * self._keywords.scores(terms(query.context))),
        )
        asked_for = self._embedder.thresholds.scaled(np.max(singly, axis=0)) >= _INTENT_COSINE
        likely = (scores >= scores.max() - _CLOSE) & asked_for
        order = np.argsort(-scores, kind="stable")
        return [ToolMatch(self.names[at], float(scores[at]), bool(likely[at])) for at in order]


def narrow(ranked: Sequence[ToolMatch], offered: Sequence[str], in_use: Sequence[str], limit: int) -> list[str]:
    """At most `limit` names: `offered` again while it serves the intent, since any change voids the prompt cache.

    `in_use` is newest first. Those tools stay, but never take the last place from a new intent.
    """
    known = {match.name for match in ranked}
    likely = [match.name for match in ranked if match.likely][: max(limit // 2, 1)]
    staying = [name for name in in_use if name in known]
    needed = list(dict.fromkeys([*likely[:1], *staying, *likely[:2]]))[:limit]
    if 0 < len(offered) <= limit and set(needed) <= set(offered) <= known:
        return list(offered)
    rest = sorted(ranked, key=lambda match: -match.score - _LOYALTY * (match.name in offered))
    return list(dict.fromkeys([*needed, *likely, *(match.name for match in rest)]))[:limit]


def _spaced(name: object) -> str:
    return _NAME_JOINT.sub(" ", str(name))


def _parameters(schema: object) -> Iterator[str]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for name, spec in properties.items() if isinstance(properties, dict) else ():
        yield _spaced(name)
        if isinstance(spec, dict):
            yield str(spec.get("description", ""))
            yield from map(str, spec["enum"] if isinstance(spec.get("enum"), list) else ())
