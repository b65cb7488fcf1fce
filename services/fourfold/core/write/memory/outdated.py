"""Earlier messages that state a value which no longer holds, and how they are marked."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from datetime import datetime

from fourfold.core.text.keywords import terms
from fourfold.core.write.memory.records import is_live
from fourfold_schemas.memory import Record, Value

RETRACTED = "[retracted]"
EXCERPT_CHARACTERS = 200
_LEAST_QUOTE = 12
"""Shorter words, such as "yes", occur in messages that have nothing to do with the record."""


def day(at: datetime) -> str:
    """The day where it was said, which is the one that "tomorrow" counts from."""
    return at.date().isoformat()


def brief(text: str) -> str:
    text = squeezed(text)
    return text if len(text) <= EXCERPT_CHARACTERS else f"{text[:EXCERPT_CHARACTERS]}…"


def squeezed(text: str) -> str:
    return " ".join(text.split())


@dataclass(frozen=True, slots=True)
class Outdated:
    """A value that was superseded, has expired or was retracted."""

    record: Record
    ended: datetime
    note: str
    quotes: tuple[str, ...]
    hidden: bool
    """It was retracted, so its quotes are taken out."""
    own: frozenset[str]
    """Its terms that the current value lacks. The current value's are `newer`, and `shared` are in both or the key."""
    newer: frozenset[str]
    shared: frozenset[str]

    def stated_in(self, text: str, words: Set[str]) -> bool:
        """`text` is squeezed, and `words` are its terms. One that also gives the new value needs no mark."""
        evidence = len(self.own & words) + bool(self.shared & words)
        says = (evidence >= 2 and _mostly(self.own, words)) or any(quote in text for quote in self.quotes)
        return says and not _mostly(self.newer, words)


def outdated_in(records: Iterable[Record], now: datetime) -> Iterator[Outdated]:
    for record in records:
        current = record.values[-1] if is_live(record, now) else None
        past = record.values[:-1] if current else record.values
        if not past:
            continue
        kept, true = frozenset(terms(current.text) if current else ()), _quotes(current) if current else set()
        for value in past:
            if current:
                ended, note = current.confirmed, f"[Corrected on {day(current.sources[0].at)}: {brief(current.text)}]"
            else:
                last = record.values[-1]
                ended = last.retracted_at or last.expires_at or now
                note = f"[No longer true since {day(ended)}.]"
            words = frozenset(terms(value.text))
            quotes = tuple(sorted((quote for quote in _quotes(value) if not any(quote in t for t in true)), key=len))
            shared = (words & kept | set(terms(record.key))) - (words - kept)
            yield Outdated(
                record, ended, note, quotes[::-1], bool(value.retracted_at), words - kept, kept - words, shared
            )


def marked(text: str, at: datetime | None, outdated: Sequence[Outdated]) -> str:
    """A message written `at`, less what was retracted, and followed by the corrections that came after it."""
    flat, words = squeezed(text), set(terms(text))
    notes = (one.note for one in outdated if (at is None or at <= one.ended) and one.stated_in(flat, words))
    text = " ".join([text, *list(dict.fromkeys(notes))[:3]])
    flat = squeezed(text)
    for quote in (quote for one in outdated if one.hidden for quote in one.quotes if quote in flat):
        text = re.sub(r"\s+".join(map(re.escape, quote.split())), RETRACTED, text)
    return text


def _quotes(value: Value) -> set[str]:
    said = (squeezed(text) for text in (value.text, *(source.quote or "" for source in value.sources)))
    return {text for text in said if len(text) >= _LEAST_QUOTE}


def _mostly(wanted: Set[str], words: Set[str]) -> bool:
    return bool(wanted) and 3 * len(wanted & words) >= 2 * len(wanted)
