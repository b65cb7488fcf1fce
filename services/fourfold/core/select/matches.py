"""How well one text answers a query: beside the other results, and on its own."""

import math
from collections.abc import Set

from fourfold.core.ports import Scores
from fourfold.core.text.keywords import terms

# Tuned for MiniLM-L6, on LoCoMo, LongMemEval and SciFact.
STRONG_COSINE = 0.45
FAIR_COSINE = 0.3
UNRELATED_COSINE = 0.2


def leads(scores: Scores, depth: int, least: float = 0.0) -> Scores:
    """Each result's lead over the last of the top `depth`, or over `least`, in units of the typical lead.

    This puts cosines and keyword scores on one scale, and a match that stands out still does.
    """
    floor = max(min(scores.values()), least) if len(scores) >= depth else least
    ahead = {point: max(score - floor, 0.0) for point, score in scores.items()}
    typical = math.sqrt(sum(lead * lead for lead in ahead.values()) / depth) or 1.0
    return {point: lead / typical for point, lead in ahead.items()}


def is_strong(asked: Set[str], text: str, cosine: float) -> bool:
    """Close in meaning, or sharing an identifier or most of the query's terms; or a fair part of both."""
    if cosine >= STRONG_COSINE:
        return True
    shared = asked & set(terms(text))
    if any(len(term) >= 5 and not term.isalpha() for term in shared):
        return True
    needed = 1 / 3 if cosine >= FAIR_COSINE else 2 / 3
    return bool(shared) and len(shared) >= needed * len(asked)


def is_fair(asked: Set[str], text: str, cosine: float) -> bool:
    """Plainly on the subject, which is enough when the question is about the conversation itself."""
    return cosine >= FAIR_COSINE or (cosine >= UNRELATED_COSINE and not asked.isdisjoint(terms(text)))
