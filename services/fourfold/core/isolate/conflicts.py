"""Which answers to one question disagree. It errs towards marking: a mark only asks the reader to compare."""

import json
import re

from pydantic import JsonValue

from fourfold.core.isolate.figures import figures
from fourfold.core.text.keywords import terms

_WORD = re.compile(r"\w+")
_DATE = re.compile(r"\b\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b")
_DENIAL = re.compile(r"\b(?:no|not|never|none|cannot|false)\b|n['’]t\b")


def same_question(first: str, second: str) -> bool:
    """Only case, spacing and punctuation may differ: "Who signed?" and "When signed?" share their keywords."""
    return _WORD.findall(first.casefold()) == _WORD.findall(second.casefold())


def disagree(question: str, first: JsonValue, second: JsonValue) -> bool:
    """Structured answers are compared field by field, and text by its denials, dates, figures and then words."""
    if isinstance(first, dict) and isinstance(second, dict):
        return any(disagree(question, first[key], second[key]) for key in first.keys() & second.keys())
    if isinstance(first, list) and isinstance(second, list):
        one, other = ({json.dumps(item, sort_keys=True).casefold() for item in items} for items in (first, second))
        return one != other
    if isinstance(first, str) and isinstance(second, str):
        return _texts_disagree(question, first, second)
    if isinstance(first, str) != isinstance(second, str) and {type(first), type(second)} & {int, float}:
        return None not in (first, second) and figures(str(first)).keys() != figures(str(second)).keys()
    return first is not None and second is not None and first != second


def _texts_disagree(question: str, first: str, second: str) -> bool:
    if bool(_DENIAL.search(first.lower())) != bool(_DENIAL.search(second.lower())):
        return True
    dates, other_dates = (set(_DATE.findall(text)) for text in (first, second))
    if dates - other_dates and other_dates - dates:
        return True
    asked = figures(question).keys()
    one, other = ({n: unit for n, unit in figures(text).items() if n not in asked} for text in (first, second))
    if one and other:
        units = [(one[n], other[n]) for n in one.keys() & other.keys()]
        return len(units) < min(len(one), len(other)) or any(a and b and a != b for a, b in units)
    mine, theirs = (set(terms(text)) - set(terms(question)) for text in (first, second))
    return bool(mine - theirs and theirs - mine)
