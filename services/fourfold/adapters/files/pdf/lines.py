"""Words as lines of text, in the order that the file draws them, which is nearly always the order for reading."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

from fourfold.adapters.files.markup import link, lowered, raised
from fourfold.adapters.files.pdf.page import Field, Word

Span = tuple[float, float]

LIST_MARK = re.compile(r"[-–•◦▪●○■*☐☒\ue000-\uf8ff]|\(?(?:\d{1,2}(?:\.\d{1,2})*|[a-z]|[ivx]+)[.)]")
_BREAK_IN_UNSPACED_TEXT = re.compile(r"(?<=[\u3041-\u9fff])\n(?=[\u3041-\u9fff])")

_MOST_LINES = 1000
"""A page with more is a map or a drawing."""

# In units of the font's size, set by judgement.
_SAME_LINE = 0.6
_SHIFT = 0.12
"""Off the baseline by this much, smaller text is raised or lowered."""
_SPACE = 0.17
_GUTTER = 0.85


@dataclass
class PdfLine:
    words: list[Word]

    @cached_property
    def main(self) -> Word:
        """The word that gives the line its size and baseline."""
        return max(self.words, key=lambda word: (round(word.size), len(word.text)))

    @cached_property
    def left(self) -> float:
        return min(word.left for word in self.words)

    @cached_property
    def right(self) -> float:
        return max(word.right for word in self.words)

    @cached_property
    def head(self) -> float:
        return min(word.baseline for word in self.words)

    @cached_property
    def foot(self) -> float:
        return max(word.baseline for word in self.words)

    @cached_property
    def text(self) -> str:
        spelt, words = [], self.words
        for at, word in enumerate(words):
            before = words[max(at - 1, 0)]
            gap = max(word.left - before.right, before.left - word.right) / self.main.size
            is_mark = self._shift(word) or self._shift(before)
            spaced = at and (gap > _SPACE or (word.spaced and not is_mark))
            spelt.append((word.target, self._shift(word), " " * bool(spaced) + word.text))
        linked = []
        for target, group in groupby(spelt, lambda one: one[0]):
            runs = ((shift, "".join(one[2] for one in run)) for shift, run in groupby(group, lambda one: one[1]))
            linked.append(link("".join((str, raised, lowered)[shift](text) for shift, text in runs), target))
        return "".join(linked).replace("~~ ~~", " ")

    @cached_property
    def fragments(self) -> list["PdfLine"]:
        """Its parts between gaps that are wide enough to divide columns."""
        parts = [[self.words[0]]]
        for before, word in pairwise(self.words):
            opens_item = before is self.words[0] and LIST_MARK.fullmatch(before.text)
            if not opens_item and max(word.left - before.right, before.left - word.right) > _GUTTER * self.main.size:
                parts.append([])
            parts[-1].append(word)
        return [PdfLine(part) for part in parts]

    def _shift(self, word: Word) -> int:
        """1 if it is raised, and -1 if it is lowered. An initial that spans several lines sets no baseline."""
        rise = (self.main.baseline - word.baseline) / self.main.size
        if not 0.45 < word.size / self.main.size < 1.01 or abs(rise) < _SHIFT:
            return 0
        return 1 if rise > 0 and (rise > 2 * _SHIFT or word.size < self.main.size) else -(word.size < self.main.size)


def lines_of(words: Iterable[Word]) -> list[PdfLine]:
    lines: list[list[Word]] = []
    largest = None
    for word in words:
        if largest is None or abs(word.baseline - largest.baseline) > _SAME_LINE * max(word.size, largest.size):
            lines.append([])
            largest = word
        largest = word if word.size > largest.size else largest
        lines[-1].append(word)
    return [PdfLine(line) for line in lines]


def in_order(lines: Sequence[PdfLine]) -> list[PdfLine]:
    """As drawn, but a line goes ahead of those right below it: forms and footnotes are drawn in any order."""
    if len(lines) > _MOST_LINES:
        return list(lines)
    ordered: list[PdfLine] = []
    lowest = -math.inf
    for line in lines:
        foot, at = line.main.baseline + line.main.size / 2, len(ordered)
        if foot < lowest:
            below = (one.main.baseline > foot and one.left < line.right and line.left < one.right for one in ordered)
            at = next((place for place, is_below in enumerate(below) if is_below), at)
        ordered.insert(at, line)
        lowest = max(lowest, line.main.baseline)
    return ordered


def with_fields(lines: Sequence[PdfLine], fields: Iterable[Field]) -> list[PdfLine]:
    """A field's value stands beside its label, where it is seen. With no label on its line, it follows its name."""
    lines, alone = list(lines), []
    for name, value, box in fields:
        level = [at for at, line in enumerate(lines) if box.top <= line.main.middle[1] <= box.bottom]
        if level:
            at = min(level, key=lambda at: max(lines[at].left - box.right, box.left - lines[at].right))
            word = Word(value, box.left, box.right, lines[at].main.baseline, lines[at].main.size)
            lines[at] = PdfLine(sorted([*lines[at].words, word], key=lambda word: word.left))
        elif value != "[]":
            alone.append(PdfLine([Word(f"{name}: {value}", box.left, box.right, box.bottom, 1)]))
    return [*lines, *alone]


def columns_of(parts: Sequence[PdfLine], known: Sequence[Span] = ()) -> list[Span]:
    columns: list[Span] = []
    for left, right in sorted([*known, *((part.left, part.right) for part in parts)]):
        if columns and left <= columns[-1][1]:
            columns[-1] = columns[-1][0], max(right, columns[-1][1])
        else:
            columns.append((left, right))
    return columns


def joined(lines: Iterable[PdfLine]) -> str:
    """A word that was broken at a line's end is whole again. A capital or a digit after the break keeps its hyphen."""
    text = _BREAK_IN_UNSPACED_TEXT.sub("", "\n".join(line.text for line in lines))
    return re.sub(r"\xad\n?", "-", re.sub(r"(?<=[^\W\dA-Z])\xad\n?(?=[^\W\dA-Z])", "", text))
