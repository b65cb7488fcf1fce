"""How a text is laid out, and the units in which it is quoted: sentences, lines or JSON records."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

from fourfold.core.text.chunks import Chunk, chunks, sentences
from fourfold.core.text.tokens import count

Layout = Literal["prose", "lines", "json"]
Span = tuple[int, int]

_SAMPLE = 4000
_BLOCK = 2000
_UNIT_CHARACTERS, _UNIT_TOKENS = 480, 120
_SHORT_LINE = 40
_JSON_LEVELS = 8
_NOT_PROSE = re.compile(r"[\d{}\[\]()<>=_/\\|:;\"]")
_MACHINE_LINE = re.compile(r"[{}]\s*$|=|\w\(|\d:\d\d|^\s+\"?[\w-]+\"?:|\S,\S+,|\t\S+\t|(?:^|\s)[\w.]*/\w+/")
_LOG_LINE = re.compile(r"^.{0,60}\d:\d\d:\d\d|^\s*\{")
_JSON_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{},]')
_BLOCK_ENDS = [re.compile(end) for end in (r"\n\s*\n", r"\n", r'\},(?= ?\{")', r"\.\s|。", r"[,\s]")]
_VARIABLE = str.maketrans("", "", "0123456789abcdef")


def sample(text: str) -> str:
    """Evenly spaced parts, so that a preamble does not speak for the whole."""
    return "\n".join(text[at : at + _SAMPLE] for at in range(0, len(text), max(len(text) // 5, _SAMPLE)))


def layout_of(text: str) -> Layout:
    seen = sample(text)
    lines = [line for line in seen.splitlines() if line.strip()] or [""]
    if text[:100].lstrip("\ufeff \t\r\n")[:2] in ('{"', "[{", '["', "[[") and len(seen) > _UNIT_CHARACTERS * len(lines):
        return "json"
    machine = sum(len(line) for line in lines if (_MACHINE_LINE if len(line) < 200 else _LOG_LINE).search(line))
    symbols = len(_NOT_PROSE.findall(seen))
    return "lines" if machine > 0.3 * len(seen) or symbols > 0.2 * len(seen) else "prose"


def shape(unit: str) -> str:
    """What log lines or records of one kind have in common: the text without its numbers and hex ids."""
    return unit.translate(_VARIABLE)


def blocks(text: str) -> list[Span]:
    """Spans of a few thousand characters that cover `text`, found without reading most of it."""
    cuts = [0]
    while (at := cuts[-1] + _BLOCK) < len(text):
        ends = (match.end() for end in _BLOCK_ENDS if (match := end.search(text, at, at + _BLOCK // 2)))
        cuts.append(next(ends, at))
    return list(pairwise(sorted({*cuts, len(text)})))


def parts(text: str, limit: int, total_limit: int) -> list[Span] | None:
    """Spans of about `limit` tokens at most that cover `text`, or None if it has more than `total_limit`."""
    cuts, held, total = [0], 0, 0
    for start, end in blocks(text):
        size = count(text[start:end])
        if held and held + size > limit:
            cuts, held = [*cuts, start], 0
        held, total = held + size, total + size
        if total > total_limit:
            return None
    return list(pairwise([*cuts, len(text)]))


def units(text: str, layout: Layout) -> list[Chunk]:
    if layout == "prose":
        return sentences(text, _UNIT_TOKENS)
    found = []
    for start, end in _joined(_lines(text) if layout == "lines" else _records(text), text):
        piece = text[start:end].rstrip()
        if len(piece) > _UNIT_CHARACTERS:
            found += [Chunk(start + part.start, start + part.end) for part in chunks(piece, _UNIT_TOKENS)]
        elif piece:
            found.append(Chunk(start, start + len(piece)))
    return found


def _lines(text: str) -> Iterator[Span]:
    """With their indentation, which is part of what code means."""
    return (match.span() for match in re.finditer(r"[^\r\n]+", text) if not match[0].isspace())


def _records(text: str) -> list[Span]:
    """Cut at the shallowest commas that make the pieces small enough, so that a record stays whole."""
    depth, commas = 0, []
    for token in _JSON_TOKEN.finditer(text):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if token[0] == ",":
            commas.append((token.end(), depth))

    def split(start: int, end: int, inside: list[tuple[int, int]], level: int) -> Iterator[Span]:
        if end - start <= _UNIT_CHARACTERS or not inside or level == _JSON_LEVELS:
            yield start, end
            return
        shallowest, first = min(depth for _, depth in inside), 0
        for index, (at, depth) in enumerate([*inside, (end, shallowest)]):
            if depth == shallowest:
                yield from split(start, at, inside[first:index], level + 1)
                start, first = at, index + 1

    return list(split(0, len(text), commas, 0))


def _joined(spans: Iterator[Span] | list[Span], text: str) -> Iterator[Span]:
    """A piece too short to mean much alone takes in the next, but never across a blank line."""
    start = end = 0
    for first, last in spans:
        if start == end or end - start >= _SHORT_LINE or text.count("\n", end, first) > 1:
            yield start, end
            start = first
        end = last
    yield start, end
