"""Cuts text along its structure, in linear time. A chunk is a pair of offsets, so it can be quoted exactly."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from fourfold.core.text.tokens import count


class Chunk(NamedTuple):
    """`text[start:end]`, with no white space at either end."""

    start: int
    end: int
    heading: str = ""
    """The Markdown headings above it, outermost first, joined by " > "."""


_FENCE_OR_HEADING = re.compile(r"^(?:(```|~~~)|(#{1,6})[ \t]+(\S[^\r\n]*))", re.MULTILINE)
_PARAGRAPH = re.compile(r"\n[ \t\r]*\n")
_SENTENCE = re.compile(
    r"(?<!\b[A-Z])(?<!\b(?:Mr|Ms|Dr|St|No|vs|al))(?<!\b(?:Mrs|Fig|Inc|e\.g|i\.e))(?<!\n\d)"
    r"[.!?][\"'”’)\]]?\s+(?=[^a-z\s])|[。！？।][」』”）]?"
)
_LINE_AFTER_STOP = re.compile(r"(?<=[.!?:;。！？|])[ \t\r]*\n|\n(?=[ \t]*(?:[-*•]|\d{1,3}[.)])\s)")
_BREAKS = (
    _PARAGRAPH,
    _LINE_AFTER_STOP,
    _SENTENCE,  # Before other line ends, which in wrapped prose mean nothing.
    re.compile(r"\n"),
    re.compile(r"[;,]\s|[；，、]|[}\]],"),
    re.compile(r"\s+|,"),
)
_TOKENS_PER_CHARACTER = 4
_HEADING_CHARACTERS = 120


def chunks(text: str, limit: int) -> list[Chunk]:
    """Chunks of about `limit` tokens or fewer that cover all of `text` but its white space.

    Each is cut at the coarsest break that will do, and none crosses a heading.
    """
    return [
        chunk
        for section in _sections(text)
        for start, end, _ in _split(text, section.start, section.end, limit, 0)
        for chunk in _trimmed(text, start, end, section.heading)
    ]


def sentences(text: str, limit: int = 120) -> list[Chunk]:
    """Each sentence, list item or paragraph on its own; one past `limit` tokens comes in parts."""
    return [
        chunk
        for section in _sections(text)
        for first, last in _pieces(text, section.start, section.end, *_BREAKS[:3])
        for start, end, _ in _split(text, first, last, limit, 3)
        for chunk in _trimmed(text, start, end, section.heading)
    ]


def _sections(text: str) -> Iterator[Chunk]:
    """A heading with nothing under it stays with the section that follows."""
    above: dict[int, str] = {}
    start, body, fenced = 0, 0, False
    for match in _FENCE_OR_HEADING.finditer(text):
        if match[1]:
            fenced = not fenced
        elif not fenced:
            if text[body : match.start()].strip():
                yield from _trimmed(text, start, match.start(), " > ".join(above.values()))
                start = match.start()
            body, depth = match.end(), len(match[2])
            above = {level: title for level, title in above.items() if level < depth}
            above[depth] = match[3][:_HEADING_CHARACTERS].strip()
    yield from _trimmed(text, start, len(text), " > ".join(above.values()))


def _pieces(text: str, start: int, end: int, *breaks: re.Pattern[str]) -> Iterator[tuple[int, int]]:
    cuts = {match.end() for pattern in breaks for match in pattern.finditer(text, start, end)}
    return pairwise(sorted({start, end, *cuts}))


def _split(text: str, start: int, end: int, limit: int, level: int) -> Iterator[tuple[int, int, int]]:
    """Spans with their token counts. Neighbours are joined while they fit."""
    if end - start <= limit * 16 and (size := count(text[start:end])) <= limit:
        yield start, end, size
        return
    if level < len(_BREAKS):
        pieces = _pieces(text, start, end, _BREAKS[level])
        parts = (part for first, last in pieces for part in _split(text, first, last, limit, level + 1))
    else:
        step = max(limit // _TOKENS_PER_CHARACTER, 1)
        parts = ((at, min(at + step, end), count(text[at : min(at + step, end)])) for at in range(start, end, step))
    held = 0
    for first, _, size in parts:
        if held and held + size > limit:
            yield start, first, held
            start, held = first, 0
        held += size
    yield start, end, held


def _trimmed(text: str, start: int, end: int, heading: str) -> Iterator[Chunk]:
    piece = text[start:end]
    if stripped := piece.strip():
        start += len(piece) - len(piece.lstrip())
        yield Chunk(start, start + len(stripped), heading)
