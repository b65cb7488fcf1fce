"""The exact values in a text: identifiers, figures, paths and names from code."""

import re

_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\uffff]"  # Unspaced scripts would swallow the value beside them.
_WORD = re.compile(rf"{_LETTER}++(?:(?:[./@:-]{{1,3}}|(?<=\d),(?=\d{{3}}\b)){_LETTER}++)*+")
_MARKED = re.compile(r"[\d_@]|[./]\w\w|[a-z][A-Z]|^[A-Z]{5,8}$")
_FIGURE = re.compile(r"\d{1,4}(?:[.,:/-]\d{1,4}){0,5}(?:T[\d:.-]+Z?)?(?:-?[^\W\d]{1,6})?")
_DIGIT = re.compile(r"\d")
_WITH_UNIT = re.compile(
    r"[$€£¥]\s?\d[\d,.]{0,12}\b|\b\d[\d,.]{0,12}\s?(?:%|°|[kmgt]b|[kcm]?[gm]|ms|lbs?|[ap]m|eur|usd|gbp|euros?|dollars?"
    r"|(?:second|minute|hour|day|week|month|year|mile|unit|item|point)s?)(?!\w)"
    r"|\b\d\d? (?-i:[A-Z][a-z]+)",  # A house number or a day of the month.
    re.IGNORECASE,
)
_LONGEST = 200


def values_in(text: str) -> list[str]:
    """Each value once, in order. A number of one or two digits counts only with its unit."""
    chunks = [chunk for chunk in text.split() if not (chunk.isalpha() and chunk.islower())]  # Most of prose.
    words = dict.fromkeys(_WORD.findall(" ".join(chunks)))
    found = [word for word in words if 2 < len(word) <= _LONGEST and _MARKED.search(word)]
    if any(len(word) < 3 and word[0].isdigit() for word in words):
        found += [figure for figure in dict.fromkeys(_WITH_UNIT.findall(text)) if len(_DIGIT.findall(figure)) < 3]
    return found


def numbers_in(text: str) -> set[str]:
    """Every word with a digit, however short: what a summary must copy exactly."""
    return {word for word in _WORD.findall(text) if _DIGIT.search(word)}


def is_figure(value: str) -> bool:
    """An amount, a date or a time."""
    return not value[0].isalpha() and bool(_FIGURE.fullmatch(value) or _WITH_UNIT.fullmatch(value))


def is_identifier(value: str) -> bool:
    """A value that names one thing, and that nobody could guess."""
    return "@" in value or (len(value) > 3 and _DIGIT.search(value) is not None and not is_figure(value))
