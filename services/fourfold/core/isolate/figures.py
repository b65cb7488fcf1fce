"""The figures in a text by value, whether they are written in digits, in English words or in both."""

import re
import unicodedata
from decimal import Decimal

from text_to_num import alpha2digit

from fourfold.core.text.keywords import terms

_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1000, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 1000, "bn": 10**9}
_MONEY_SCALES = {"m": 10**6, "b": 10**9}
"""After anything but money, these are units."""
_SIGNS = {"dollar": "$", "usd": "$", "euro": "€", "eur": "€", "gbp": "£", "yen": "¥", "jpy": "¥", "percent": "%"}

_NUMBER = r"\d{1,30}(?:,\d{3})*(?:\.\d+)?"
_SCALED = re.compile(rf"({_NUMBER}|\ba)((?: (?:{'|'.join(_SCALES)})\b)+)")
_FRACTION_OF_SCALE = re.compile(r"(?:\b\w+ ){1,2}(?:and a half|point(?: \w+){1,2})(?= \w+illion)")
_WITH_HALF = re.compile(r"(\d+) and a half\b|(\d*) ?1⁄2|\bhalf an?\b")
_FIGURE = re.compile(
    rf"(?:([$€£¥]|\b(?:usd|eur|gbp|jpy)) ?)?((?:(?<!\w)-)?(?<![\d.]){_NUMBER})(?:st|nd|rd|th)?\)? ?([%$€£¥]|[a-z]+|)"
)


def figures(text: str) -> dict[Decimal, str]:
    """Each number with its currency, or with the stem of the word after it."""
    found: dict[Decimal, str] = {}
    for sign, number, word in _FIGURE.findall(_in_digits(text)):
        scale = (_SHORT_SCALES | (_MONEY_SCALES if sign else {})).get(word)
        unit = sign or ("" if scale else "".join(terms(word)) if word.isalpha() else word)
        value = Decimal(number.replace(",", "")) * (scale or 1)
        found[value] = found.get(value) or _SIGNS.get(unit, unit)
    return found


def _in_digits(text: str) -> str:
    text = unicodedata.normalize("NFKC", text.replace("½", " ½")).lower().replace("per cent", "percent")
    text = re.sub(r"(?<=\w)[-‐–](?=[a-z])", " ", text).replace("−", "-")
    text = _FRACTION_OF_SCALE.sub(
        lambda found: alpha2digit(found[0].replace("and a half", "point five"), "en", 0), text
    )
    text = re.sub(r"\ba (?=hundred|thousand|[mb]illion)", "one ", re.sub(r"\bhalf a (?=\w+illion|dozen)", "0.5 ", text))
    text = alpha2digit(_SCALED.sub(_multiplied, text), "en", threshold=0)
    return _SCALED.sub(_multiplied, _WITH_HALF.sub(lambda half: f" {half[1] or half[2] or 0}.5", text))


def _multiplied(scaled: re.Match[str]) -> str:
    value = Decimal(1 if scaled[1] == "a" else scaled[1].replace(",", ""))
    for word in scaled[2].split():
        value *= _SCALES[word]
    return f"{value:f}"
