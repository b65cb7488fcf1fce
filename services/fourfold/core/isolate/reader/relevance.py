"""How likely each unit is to hold the answer, as a log-odds score for each token that it costs."""

import re
from collections import Counter

import numpy as np

from fourfold.core.isolate.reader.document import ALARMS, PreparedText, Shortlist
from fourfold.core.isolate.reader.layout import shape
from fourfold.core.ports import Embedder, Floats
from fourfold.core.text.chunks import sentences
from fourfold.core.text.keywords import terms
from fourfold.core.text.scores import fuse, standardise

_QUOTED = re.compile(r'["“`]([^"“”`]{2,80})["”`]')
_MAX_PARTS = 8


# Tuned on COVID-QA and CUAD. Those for machine output and for the brief are set by judgement.
_REACH = 60
"""Tokens over which a unit's meaning carries to its neighbours."""
_SHORT_PARAGRAPH = 200
"""Tokens below which a paragraph tends to be quoted whole, since its sentences depend on each other."""
_CLOSE_MEANING = 0.4
"""The cosine above which a unit bears on a question even with few words in common."""

_KEYWORDS, _MEANING, _NEARBY_KEYWORDS, _NEARBY_MEANING = 0.25, 0.45, 0.4, 0.4
_BRIEF, _PARAGRAPH, _UNMATCHED_OUTLINE, _OPENS_BLOCK = 0.3, 0.3, 2, 0.7
_SIZE, _DISTANCE, _REPEAT = 0.15, 0.45, 0.3
_SENTENCE_SHARPNESS = 10


def relevance(document: PreparedText, scope: Shortlist, question: str, brief: str) -> tuple[Floats, bool]:
    """The scores, and whether anything in the text seems to be about the question."""
    prior = _prior(document, scope)
    words = Counter(terms(question))
    if facts := [term for term in terms(brief) if term not in words]:  # Who is asking settles a close call.
        prior += _BRIEF * np.clip(standardise(scope.keywords.scores(facts)), 0, 3)
    if not question:
        return prior + _outline(document, scope), True
    closeness, nearby = _closeness(document, scope, question)
    keywords = sum((times * scope.keywords.scores([word]) for word, times in words.items()), np.zeros_like(prior))
    scores = fuse(
        (_KEYWORDS, keywords),
        (_MEANING, closeness),
        (_NEARBY_KEYWORDS, scope.nearby_keywords.scores(words)),
        (_NEARBY_MEANING, nearby),
    )
    shared = max(len(words.keys() & set(unit.terms)) for unit in scope.units)
    matched = closeness.max() >= _CLOSE_MEANING or shared > min(len(words) / 2, 2) or _names_match(words, scope)
    scores += _PARAGRAPH * _best_in_paragraph(scope, fuse((1, keywords), (1, closeness))) + prior
    if not matched:  # As with "Summarise this": an outline serves better than the nearest words.
        scores += _UNMATCHED_OUTLINE * _outline(document, scope) + prior
    sizes = np.bincount(scope.paragraphs, scope.tokens)[scope.paragraphs]
    scores += (_best_in_paragraph(scope, scores) - scores) / (1 + (sizes / _SHORT_PARAGRAPH) ** 2)
    return scores, bool(matched)


def _best_in_paragraph(scope: Shortlist, scores: Floats) -> Floats:
    best = np.full(scope.paragraphs[-1] + 1, -np.inf, dtype=np.float32)
    np.maximum.at(best, scope.paragraphs, scores)
    return best.take(scope.paragraphs)


def _names_match(words: Counter[str], scope: Shortlist) -> bool:
    """An identifier from the question is evidence on its own."""
    return bool(scope.keywords.scores(word for word in words if len(word) > 4 and not word.isalpha()).any())


def _closeness(document: PreparedText, scope: Shortlist, question: str) -> tuple[Floats, Floats]:
    """The question's cosine with each unit, on the common scale, and with each unit's surroundings."""
    if (embedder := document.embedder) is None:
        nothing = np.zeros(len(scope.units), dtype=np.float32)
        return nothing, nothing
    own, surroundings = _vectors(document, embedder, scope)
    meaning = _meaning(embedder, question, own)
    return embedder.thresholds.scaled(own @ meaning), surroundings @ meaning


def _meaning(embedder: Embedder, question: str, vectors: Floats) -> Floats:
    """A blend of the question's sentences and quoted phrases, led by those that the text responds to.

    In one vector for the whole message, instructions and pleasantries would drown what is asked.
    """
    parts = [question[part.start : part.end] for part in sentences(question)] or [question]
    if len(parts) > _MAX_PARTS:
        parts = parts[: _MAX_PARTS // 2] + parts[-_MAX_PARTS // 2 :]
    candidates = np.array([embedder.query(part) for part in (*parts, *_QUOTED.findall(question)[:_MAX_PARTS])])
    weights = np.exp(_SENTENCE_SHARPNESS * embedder.thresholds.scaled((vectors @ candidates.T).max(axis=0)))
    return _unit_length(weights @ candidates)


def _unit_length(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-9), dtype=np.float32)


def _vectors(document: PreparedText, embedder: Embedder, scope: Shortlist) -> tuple[Floats, Floats]:
    """Surroundings are a fading sum of the neighbours' vectors, which spares a second pass of the model."""
    if scope.vectors is None:
        own = document.vectors(embedder, scope.texts)
        weighted = own * scope.tokens[:, None]
        before, after, fade = weighted.copy(), weighted.copy(), np.exp(-np.diff(scope.middles) / _REACH)
        for at in range(1, len(own)):
            before[at] += fade[at - 1] * before[at - 1]
            after[-at - 1] += fade[-at] * after[-at]
        scope.vectors = own, _unit_length(before + after - weighted)
    return scope.vectors


def _prior(document: PreparedText, scope: Shortlist) -> Floats:
    """A text says what it is at its start. Machine output also ends with its result, and its news is what is rare."""
    distance, score = scope.middles.clip(0, 30_000), _SIZE * np.log(scope.tokens + 3)
    if document.layout != "prose":
        distance = np.minimum(distance, len(document.text) * document.density - distance).clip(0, 1000)
        shapes = [shape(text) for text in scope.texts]
        seen = Counter(shapes)
        alarms = np.array([any(alarm in text.lower() for alarm in ALARMS) for text in scope.texts])
        score += np.minimum(standardise(alarms), 4) / 2 - _REPEAT * np.log([seen[kind] for kind in shapes])
    return np.asarray(score - _DISTANCE * np.log(distance + 100), dtype=np.float32)


def _outline(document: PreparedText, scope: Shortlist) -> Floats:
    """With no question, what opens a paragraph or an unindented block of code says most."""
    opens = np.diff(scope.paragraphs, prepend=-1) > 0
    flush = np.array([not text[0].isspace() for text in scope.texts])
    return np.asarray(_OPENS_BLOCK * opens + _OPENS_BLOCK * flush, dtype=np.float32)
