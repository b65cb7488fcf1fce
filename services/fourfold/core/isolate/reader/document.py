"""A text prepared for reading. Each part is cut and embedded at most once, when a question first needs it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from fourfold.core.isolate.reader.layout import Span, blocks, layout_of, sample, shape, units
from fourfold.core.ports import Embedder, Floats
from fourfold.core.text.keywords import plain, terms
from fourfold.core.text.scores import Bm25, rarity, standardise
from fourfold.core.text.tables import Tables
from fourfold.core.text.tokens import count

ALARMS = ("error", "fail", "fatal", "exception", "traceback", "panic", "critical")
"""What a reader of machine output wants to see, whatever the question."""

_WHOLE_TOKENS = {"prose": 80_000, "lines": 12_000, "json": 12_000}
"""Past this size only a keyword shortlist is embedded. Vectors cost the same for machine output, but tell less."""

_SHORTLIST_TOKENS = {"prose": 30_000, "lines": 12_000, "json": 12_000}
_MAX_NEEDLES = 64
_RECORD_END = re.compile(r"\n|\},")


@dataclass(frozen=True)
class Unit:
    start: int
    end: int
    tokens: int
    terms: list[str]
    heading: str


class Shortlist:
    """The units that one question is scored against, in the text's order."""

    def __init__(self, document: "PreparedText", found: list[Unit]) -> None:
        text = document.text
        self.units = found
        self.texts = [text[unit.start : unit.end] for unit in found]
        self.tokens = np.array([unit.tokens for unit in found], dtype=np.float32)
        self.middles = np.array([(unit.start + unit.end) / 2 * document.density for unit in found])
        """Each unit's distance from the start of the text, in tokens."""
        self.touches = [
            False,
            *(b.start - a.end < 200 and not text[a.end : b.start].strip() for a, b in pairwise(found)),
        ]
        """Whether only a little white space parts each unit from the one before."""
        breaks = 1 if document.layout == "prose" else 2
        opens = [
            not touches or text.count("\n", a.end, b.start) >= breaks
            for (a, b), touches in zip(pairwise(found), self.touches[1:], strict=True)
        ]
        self.paragraphs = np.cumsum([0, *opens])
        self.vectors: tuple[Floats, Floats] | None = None
        """Of each unit, and of its surroundings. The reader fills this in."""

    @cached_property
    def keywords(self) -> Bm25:
        return Bm25([unit.terms for unit in self.units])

    @cached_property
    def nearby_keywords(self) -> Bm25:
        around = (self.units[max(at - 1, 0) : at + 2] for at in range(len(self.units)))
        nearby = ([term for unit in three for term in unit.terms] for three in around)
        return Bm25([words + terms(unit.heading) for words, unit in zip(nearby, self.units, strict=True)])


class PreparedText:
    """Not safe for two threads at once."""

    def __init__(self, text: str, embedder: Embedder | None) -> None:
        """Without an embedder, it is read by keywords alone."""
        self.text, self.layout, self.embedder = text, layout_of(text), embedder
        seen = sample(text)
        self.density = max(count(seen), 1) / max(len(seen), 1)
        """Tokens per character."""
        self.is_read_whole = len(text) * self.density <= _WHOLE_TOKENS[self.layout]
        self._units: dict[Span, list[Unit]] = {}
        self._vectors: dict[str, Floats] = {}

    @property
    def footprint(self) -> int:
        """Roughly the bytes held."""
        return 4 * len(self.text) + 6500 * sum(map(len, list(self._units.values())))

    def scope(self, question: str) -> Shortlist:
        """It depends on the question alone, never on what is cached, so a preview equals the real turn."""
        if self.is_read_whole:
            return self._whole
        return Shortlist(self, [unit for block in self._shortlist(question) for unit in self._cut(block)])

    def vectors(self, embedder: Embedder, texts: Sequence[str]) -> Floats:
        """In machine output and long texts, units of one shape share a vector: numbers are for keywords to match."""
        keys = (
            texts
            if self.layout == "prose" and self.is_read_whole
            else [re.sub(r"\b\w*\d\w*", "0", text) for text in texts]
        )
        if missing := [key for key in dict.fromkeys(keys) if key not in self._vectors]:
            self._vectors.update(zip(missing, embedder.embed(missing), strict=True))
        return np.array([self._vectors[key] for key in keys])

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.text)

    @cached_property
    def _whole(self) -> Shortlist:
        return Shortlist(self, self._cut((0, len(self.text))))

    def _cut(self, block: Span) -> list[Unit]:
        if block not in self._units:
            offset, text = block[0], self.text[slice(*block)]
            self._units[block] = [
                Unit(offset + start, offset + end, count(text[start:end]), terms(text[start:end]), heading)
                for start, end, heading in units(text, self.layout)
            ]
        return self._units[block]

    @cached_property
    def _blocks(self) -> dict[Span, str]:
        return {block: plain(self.text[slice(*block)]).casefold() for block in blocks(self.text)}

    @cached_property
    def _oddness(self) -> Floats:
        """How far each block stands out from routine machine output."""
        if self.layout == "prose":
            return np.zeros(len(self._blocks), dtype=np.float32)
        seen = Counter(hash(kind) for block in self._blocks.values() for kind in _RECORD_END.split(shape(block)))
        inner = (_RECORD_END.split(shape(block))[:-1] for block in self._blocks.values())
        rarest = [min((seen[hash(kind)] for kind in kinds), default=1) for kinds in inner]
        return standardise(-np.log(rarest)) + standardise(self._matches(ALARMS))

    def _matches(self, needles: Sequence[str]) -> Floats:
        """BM25 by substring search, which needs no index and runs at the speed of memory."""
        total = np.zeros(len(self._blocks), dtype=np.float32)
        for needle in needles:
            counts = np.array([block.count(needle) for block in self._blocks.values()], dtype=np.float32)
            total += rarity(int(np.count_nonzero(counts)), len(counts)) * counts / (counts + 0.5)
        return total

    def _shortlist(self, question: str) -> list[Span]:
        """Both ends, and then by turns the best matches and, one time in four, the oddest blocks."""
        stems = [term.removesuffix("i") or term for term in terms(question)]  # "deliveri" is in no text.
        typed = [word.strip("\"'`.,;:?!()") for word in plain(question).casefold().split() if not word.isalpha()]
        needles = [needle for needle in dict.fromkeys([*typed, *stems]) if needle][:_MAX_NEEDLES]
        matches, spans = self._matches(needles), list(self._blocks)
        by_match = np.argsort(-matches, kind="stable")[: np.count_nonzero(matches)]
        by_oddness = np.argsort(-self._oddness, kind="stable")
        ranked = [(-1.0, 0), (-1.0, len(spans) - 1)]
        ranked += [(rank / 3, int(at)) for rank, at in enumerate(by_match)]
        ranked += [(rank + 0.5, int(at)) for rank, at in enumerate(by_oddness)]
        chosen, room = [], _SHORTLIST_TOKENS[self.layout] / self.density
        for at in dict.fromkeys(at for _, at in sorted(ranked)):
            if room > 0:
                chosen.append(spans[at])
                room -= spans[at][1] - spans[at][0]
        return sorted(chosen)
