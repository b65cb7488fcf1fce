"""Finding a text in a request or a block, as a whole value or as a part of a longer one."""

import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from fourfold.core.window.content import compact_json
from fourfold_schemas.errors import FourfoldError

_CONTEXT = 50
_LONGEST_VALUE = 80
_CALLERS_JSON = ("input", "input_schema", "parameters", "input_examples")
"""Fields whose keys the model reads too. A request's `input` is none, since it is searched item by item."""
_FRAMING = ("type", "role", "cache_control", "media_type")
_OPAQUE = ("signature", "file_data", "encrypted_content", "encrypted_index")
_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')
_THOUSANDS = re.compile(r"(?<![\d,\[])\d{1,3}(?:,\d{3})+(?![\d\]]|,\S)")
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""Scripts in which a word may touch the next, or its own particle."""


@dataclass(frozen=True, slots=True)
class Sighting:
    excerpt: str
    inside: str | None = None
    """The longer value that it is only a part of."""


class Opaque(str):
    """Encoded media or a seal. Its letters spell things by chance, so only all of it matches."""


def texts_of(value: Any) -> Iterator[str]:
    """All that a message, block or tool says, without the provider's framing."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from texts_of(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in _CALLERS_JSON and isinstance(item, dict | list):
                yield f"{value.get('name', '')}({compact_json(item)})"
                yield from _scalars(item)
            elif isinstance(item, str) and _is_opaque(key, item, value):
                yield Opaque(item)
            elif key not in _FRAMING:
                yield from texts_of(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _is_opaque(key: str, text: str, holder: dict[str, Any]) -> bool:
    return key in _OPAQUE or (key == "data" and holder.get("type") != "text") or ";base64," in text[:80]


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _scalars(item)
    else:
        yield value if isinstance(value, str) else compact_json(value)


class Needle:
    """Case and spacing do not count, since a window may indent or compact what it shows."""

    def __init__(self, text: str) -> None:
        self._text = _plain(text).lower()
        if not self._text:
            raise FourfoldError.of("invalid_request", "Give some text to look for.", "text")
        self._joiners = ".-" if any(letter.isdigit() for letter in self._text) else "."
        """A hyphen joins the pieces of an id or a date, but parts two words."""

    def among(self, texts: Iterable[str]) -> Sighting | None:
        """The first whole match, or else the first partial one."""
        partial = None
        for text in texts:
            if isinstance(text, Opaque):
                if text.lower() == self._text:
                    return Sighting(text[:_CONTEXT] + "…" * (len(text) > _CONTEXT))
                continue
            for reading in _readings(text):
                if (found := self._within(_plain(reading))) and found.inside is None:
                    return found
                partial = partial or found
        return partial

    def _within(self, text: str) -> Sighting | None:
        lower, size = text.lower(), len(self._text)
        text = text if len(text) == len(lower) else lower
        first = at = lower.find(self._text)
        while at >= 0:
            if not (self._joined(lower, at) or self._joined(lower, at + size)):
                return Sighting(_excerpt(text, at, at + size))
            at = lower.find(self._text, at + 1)
        if first < 0:
            return None
        start, end = first, first + size
        while first - start < _LONGEST_VALUE and self._joined(lower, start):
            start -= 1
        while end - first - size < _LONGEST_VALUE and self._joined(lower, end):
            end += 1
        return Sighting(_excerpt(text, first, first + size), text[start:end])

    def _joined(self, text: str, at: int) -> bool:
        """Whether the characters on either side of `at` belong to one value."""
        if not 0 < at < len(text):
            return False
        if _is_letter(text[at - 1]) and _is_letter(text[at]):
            return True
        for mark in (at - 1, at):
            if 0 < mark < len(text) - 1 and _is_letter(text[mark - 1]) and _is_letter(text[mark + 1]):
                if text[mark] in self._joiners:
                    return True
                if text[mark] == ",":
                    numbers = _THOUSANDS.finditer(text, max(0, mark - _CONTEXT), mark + _CONTEXT)
                    return any(number.start() < mark < number.end() for number in numbers)
        return False


def _is_letter(character: str) -> bool:
    wordy = character == "_" or unicodedata.category(character)[0] in "LNM"
    return wordy and not _UNSPACED.match(character)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def _readings(text: str) -> Iterator[str]:
    """Arguments and results are often JSON within a string, and a model reads through its escapes."""
    yield text
    for _ in range(2):
        if "\\" not in text:
            return
        text = _ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"').encode(errors="replace").decode(), text)
        yield text


def _excerpt(text: str, start: int, end: int) -> str:
    start, end = max(0, start - _CONTEXT), end + _CONTEXT
    return "…" * bool(start) + text[start:end] + "…" * (end < len(text))
