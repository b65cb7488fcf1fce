"""Recognising a text where something repeats it: by runs of its words, and by its values, names and rare words."""

import json
import re
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from fourfold.core.text.tokens import count
from fourfold.core.window.content import compact_json
from fourfold_schemas.blocks import CallBlock, ResultBlock

MASK = "[erased]"
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_NOT_SAID = frozenset(("role", "id", "call_id", "tool_call_id", "tool_use_id", "at", "signature", "media_type"))
_BLOCKS = (CallBlock.TYPE, ResultBlock.TYPE, "thinking", "function", "base64")

# Chosen by reading, and not tuned.
_RUN = 6
"""This many words in a row are a quotation."""
_LEAST_VALUE = 3
_LEAST_RARE, _RARE_TOKENS = 6, 3
"""The tokenizer has common words whole, so one that it cuts into this many pieces is rare."""


@dataclass(frozen=True)
class Wording:
    values: frozenset[str] = frozenset()
    runs: frozenset[tuple[str, ...]] = frozenset()
    lengths: frozenset[int] = frozenset()

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Wording":
        values: set[str] = set()
        runs: set[tuple[str, ...]] = set()
        for text in texts:
            found = list(_WORD.finditer(text))
            values |= {word[0].casefold() for word in found if _stands_out(word, text)}
            if len(words := [word[0].casefold() for word in found]) > 1:
                runs.update(_runs(words, min(_RUN, len(words))))
        return cls(frozenset(values), frozenset(runs), frozenset(map(len, runs)))

    @property
    def is_telling(self) -> bool:
        """Whether a quotation of it is unlikely to be chance, as one of "thank you" would be."""
        return bool(self.values) or _RUN in self.lengths

    def values_in(self, value: Any) -> set[str]:
        return (
            {word for text in texts_in(value) for word in _words(text) if word in self.values} if self.values else set()
        )

    def is_quoted(self, value: Any) -> bool:
        spoken = map(_words, texts_in(value)) if self.runs else ()
        return any(not self.runs.isdisjoint(_runs(words, length)) for words in spoken for length in self.lengths)

    def is_stated(self, value: Any) -> bool:
        """Whether it is quoted, or most of its values are there. One name in common is not enough."""
        return self.is_quoted(value) or 2 * len(self.values_in(value)) > len(self.values)

    def masked(self, value: Any, values: Set[str], runs: bool = True) -> Any:
        """A JSON value with `values`, and any `runs`, masked. What has neither stays equal to itself."""
        if isinstance(value, dict):
            return value | {
                name: self._field(name, value[name], values, runs) for name in value if not _is_structure(value, name)
            }
        if isinstance(value, list | tuple):
            return type(value)(self.masked(item, values, runs) for item in value)
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            return value
        text = self._text(str(value), values, runs)
        return value if text == str(value) else text

    def _field(self, name: str, item: Any, values: Set[str], runs: bool) -> Any:
        said = _parsed(name, item)
        masked = self.masked(said, values, runs)
        return item if masked == said else masked if said is item else compact_json(masked)

    def _text(self, text: str, values: Set[str], runs: bool) -> str:
        found = list(_WORD.finditer(text))
        words = [word[0].casefold() for word in found]
        hidden = {at for at, word in enumerate(words) if word in values}
        for length in self.lengths if runs else ():
            starts = (at for at, run in enumerate(_runs(words, length)) if run in self.runs)
            hidden.update(at + step for at in starts for step in range(length))
        pieces, done = [], 0
        for at in sorted(hidden):
            gap = text[done : found[at].start()]
            pieces += [] if at - 1 in hidden and len(gap) <= 1 else [gap, MASK]
            done = found[at].end()
        return "".join(pieces) + text[done:]


def texts_in(value: Any) -> Iterator[str]:
    """What a message, a block or any other JSON value says."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from () if _is_structure(value, name) else texts_in(_parsed(name, item))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def _is_structure(item: dict[str, Any], name: str) -> bool:
    """Whether a field holds a message or a block together. A tool's input may use the same names for what it says."""
    if name == "name":
        return "input" in item or "arguments" in item
    if name == "data":
        return item.get("type") in ("base64", "redacted_thinking")
    return name == "type" or (name in _NOT_SAID and ("role" in item or str(item.get("type")).endswith(_BLOCKS)))


def _parsed(name: str, item: Any) -> Any:
    """Chat Completions has a call's arguments as JSON text, which must still be JSON afterwards."""
    if name == "arguments" and isinstance(item, str):
        with suppress(ValueError):
            return json.loads(item)
    return item


def _words(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def _runs(words: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(length)), strict=False)


def _stands_out(found: re.Match[str], text: str) -> bool:
    word, before = found[0], text[max(found.start() - 4, 0) : found.start()].rstrip(" \"'“‘(*-")
    if len(word) < _LEAST_VALUE:
        return False
    is_name = word[0].isupper() and (word.isupper() or (before and before[-1] not in ".!?\n"))
    in_address = "@" in (text[found.start() - 1 : found.start()], text[found.end() : found.end() + 1])
    is_rare = len(word) >= _LEAST_RARE and count(f" {word.lower()}") >= _RARE_TOKENS
    return bool(is_name or in_address or is_rare or any(map(str.isdigit, word)))
