"""The days that a question names, as in "on 8 May 2023", "in March" or "two weeks ago"."""

import re
from datetime import date, timedelta
from typing import NamedTuple

from fourfold.core.text.keywords import terms

_MONTHS = "January February March April May June July August September October November December".split()
_COUNTS = "a one two three four five six seven eight nine ten".split()
_DAYS_IN = {"day": 1, "week": 7, "month": 30}
_ISO = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_NAMED = re.compile(
    rf"\b(?:(\d\d?)(?:st|nd|rd|th)? (?:of )?)?({'|'.join(_MONTHS)})\b(?! (?:I|we|you)\b)"
    r"(?: (\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(\d{4}))?",
    re.IGNORECASE,
)
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_LAST_WEEKDAY = re.compile(rf"\blast ({'|'.join(_WEEKDAYS)})\b", re.IGNORECASE)
_AGO = re.compile(rf"\b(?:(\d{{1,3}}|{'|'.join(_COUNTS)}) (day|week|month)s? ago|last (week|month)|yesterday)\b", re.I)


class Period(NamedTuple):
    first: date
    last: date

    def nearness(self, day: date) -> float:
        """1 inside the period, and a half in the week after it, when people tell of what happened."""
        return 1.0 if self.first <= day <= self.last else 0.5 if 0 < (day - self.last).days <= 7 else 0.0

    def terms(self) -> list[str]:
        """Finds what was said on these days. A longer period is too broad to be a keyword."""
        days = (self.last - self.first).days + 1
        return [str(self.first + timedelta(n)) for n in range(days)] if days <= 15 else []


def date_terms(day: date) -> list[str]:
    """The keywords that a message gets for when it was said."""
    return [str(day), *terms(f"{_MONTHS[day.month - 1]} {day.year}")]


def period_in(text: str, today: date) -> Period | None:
    try:
        if match := _ISO.search(text):
            day = date(*map(int, match.groups()))
            return Period(day, day)
        for match in _NAMED.finditer(text):
            if match[2] != "may" or match[0] != "may":
                return _named(match, today)
        if match := _LAST_WEEKDAY.search(text):
            day = today - timedelta((today.weekday() - _WEEKDAYS.index(match[1].lower()) - 1) % 7 + 1)
            return Period(day, day)
        if match := _AGO.search(text):
            unit = _DAYS_IN[(match[2] or match[3] or "day").lower()]
            word = (match[1] or "1").lower()
            back = unit * (int(word) if word.isdigit() else max(_COUNTS.index(word), 1))
            return Period(today - timedelta(back + unit // 2), today - timedelta(back - unit // 2))
    except (ValueError, OverflowError):  # No such day.
        pass
    return None


def _named(match: re.Match[str], today: date) -> Period:
    month = _MONTHS.index(match[2].capitalize()) + 1
    year = int(match[4]) if match[4] else today.year - (month > today.month)
    if number := match[1] or match[3]:
        return Period(date(year, month, int(number)), date(year, month, int(number)))
    return Period(date(year, month, 1), date(year + month // 12, month % 12 + 1, 1) - timedelta(1))
