"""Which answers to one question disagree. It errs towards marking: a mark only asks the reader to compare."""

import json
import re
from decimal import Decimal

from pydantic import JsonValue

from fourfold.core.text.keywords import terms

_NUMBER_WORDS = {
    **{word: n for n, word in enumerate("zero one two three four five six seven eight nine ten eleven twelve".split())},
    "fourteen": 14,
    "fifteen": 15,
    "twenty": 20,
    "thirty": 30,
    "forty": 40,
    "fifty": 50,
    "sixty": 60,
    "ninety": 90,
}
_NUMBER_WORD = re.compile(rf"\b(?:{'|'.join(_NUMBER_WORDS)})\b")
_FIGURE = re.compile(r"([$€£¥]?)(-?(?<![\d.])\d{1,30}(?:,\d{3})*(?:\.\d+)?)\)?[ -]?(%|[a-z]+|)")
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
    return first is not None and second is not None and first != second


def _texts_disagree(question: str, first: str, second: str) -> bool:
    if bool(_DENIAL.search(first.lower())) != bool(_DENIAL.search(second.lower())):
        return True
    dates, other_dates = (set(_DATE.findall(text)) for text in (first, second))
    if dates - other_dates and other_dates - dates:
        return True
    asked = _figures(question).keys()
    one, other = ({n: unit for n, unit in _figures(text).items() if n not in asked} for text in (first, second))
    if one and other:
        units = [(one[n], other[n]) for n in one.keys() & other.keys()]
        return len(units) < min(len(one), len(other)) or any(a and b and a != b for a, b in units)
    mine, theirs = (set(terms(text)) - set(terms(question)) for text in (first, second))
    return bool(mine - theirs and theirs - mine)


def _figures(text: str) -> dict[Decimal, str]:
    """Each number with its currency, or with the stem of the word after it."""
    spelt = _NUMBER_WORD.sub(lambda word: str(_NUMBER_WORDS[word[0]]), text.lower())
    return {
        Decimal(number.replace(",", "")): currency or ("%" if word in ("%", "percent") else "".join(terms(word)))
        for currency, number, word in _FIGURE.findall(spelt)
    }
