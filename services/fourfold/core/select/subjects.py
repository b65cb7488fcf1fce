"""The named thing that a conversation is about, such as a product, and which passages are about it or about another.

A name counts only if the collection knows it, so "It is Kim" does not change the subject.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import accumulate, groupby
from operator import or_

from fourfold.core.select.cues import names_in
from fourfold.core.select.languages import topic_terms
from fourfold.core.select.payloads import PassagePayload
from fourfold.core.select.query import Query
from fourfold.core.text.keywords import terms

_MESSAGES = 8
"""Earlier messages that are tried, each at the cost of a keyword search."""
_OWN_SUBJECT_TERMS = 8
"""A longer message stands alone."""
_OPENING = 100
"""The characters that stand in for a missing title."""
_LEADING = 6
_HEADING_LINE = re.compile(r"^#.*", re.MULTILINE)
_WORD_OR_BREAK = re.compile(r"\w[\w'’-]*|[^\w\s]")
_COMPARES = re.compile(r"\b(?:others?|another|better|best|cheaper|cheapest|compare\w*|alternatives?|which)\b", re.I)

Name = tuple[str, ...]
"""Its terms."""
Lookup = Callable[[Name], Sequence[PassagePayload]]
"""The best few passages for some terms."""


@dataclass(frozen=True)
class Subject:
    name: Name
    lookup: Lookup

    def is_in(self, passage: PassagePayload) -> bool:
        """A "Light Blue Account" is not the "Blue Account"."""
        heading = passage["title"] or _title(passage)
        if not _holds(terms(heading), self.name):
            return self.name in _written(passage) and self._thing_of(passage) in ((), self.name)
        runs = [run for run in _capitalised(heading) if _holds(run, self.name)]
        return not runs or any(run[: len(self.name)] == self.name for run in runs)

    def rivals(self, others: Sequence[PassagePayload], question: str) -> list[bool]:
        """Which of the passages that are not about it, best first, would answer for something else in its place.

        Those are about a thing with a like name. If several things have their own answer, they are all from the first
        of those on, since a passage does not always say which it is about.
        """
        if _COMPARES.search(question):
            return [False] * len(others)
        asked = set(terms(question))
        things = [self._thing_of(passage) for passage in others]
        things = [() if asked.issuperset(thing[:-1]) else thing for thing in things]
        if len(set(things[:_LEADING]) - {()}) > 1:
            return list(accumulate(map(bool, things), or_))
        return [not set(thing).isdisjoint(self.name) for thing in things]

    def _thing_of(self, passage: PassagePayload) -> Name:
        """The name that a passage is filed under. Titles in title case are full of capitals that name nothing."""
        for run in _capitalised(_title(passage)):
            if self.name[-1] in run[1:3] and len(self.name) > 1:
                return run[: run.index(self.name[-1], 1) + 1]
            if len(run) > 1:
                filed = {other["document"] for other in self.lookup(run) if run in _capitalised(_title(other))}
                if len(filed) > 1 or run in _written(passage):
                    return run
        alike = {name for name in _written(passage) if name[-1:] == self.name[-1:] and len(name) > 1}
        return alike.pop() if len(alike) == 1 else ()


def subject_of(query: Query, lookup: Lookup) -> Subject | None:
    """The one that the question names, or else the one that was named last."""
    if len(topic_terms(query.text)) > _OWN_SUBJECT_TERMS:
        return None
    names = (_named_in(said, lookup) for said in (query.text, *query.earlier[:_MESSAGES]))
    return next((Subject(name, lookup) for name in names if name), None)


def _named_in(text: str, lookup: Lookup) -> Name:
    """The longest run of the text's words that is in a title, and that the speaker or the documents treat as a name.

    One word alone must open a title, and be no acronym: "ATM" or "Monday" is a detail of a subject.
    """
    if not topic_terms(text):
        return ()
    words = terms(text)
    typed = {tuple(terms(name)) for name in names_in(text) if not (name.isalpha() and name.isupper())}
    passages = [one for name in [*sorted(typed)[:3], tuple(words)] for one in lookup(name)]
    written = {name for passage in passages for name in _written(passage) if len(name) > 1}
    found, filed = typed & written, dict[Name, set[str]]()
    for passage in passages:
        title = _title(passage)
        start, place, size = SequenceMatcher(None, words, terms(title), autojunk=False).find_longest_match()
        run = tuple(words[start : start + size])
        if run in _capitalised(title) and (size > 1 or run == tuple(terms(title.partition(":")[0]))):
            filed.setdefault(run, set()).add(passage["document"])
        if (run in typed and (size > 1 or not place)) or run in written or len(filed.get(run, ())) > ("?" in text):
            found.add(run)
    return max(sorted(found), key=len, default=())


def _title(passage: PassagePayload) -> str:
    return passage["title"].partition(" > ")[0] or passage["text"][:_OPENING]


def _written(passage: PassagePayload) -> set[Name]:
    """The names in its running text."""
    return {tuple(terms(name)) for name in names_in(_HEADING_LINE.sub("", passage["text"]))}


def _capitalised(title: str) -> list[Name]:
    """Runs of capitalised words. "Your" or "Opening" is no part of one."""

    def counts(word: str) -> bool:
        return not word[0].islower() and not word.endswith("ing") and bool(terms(word))

    runs = groupby(_WORD_OR_BREAK.findall(title), counts)
    return [tuple(terms(" ".join(words))) for counted, words in runs if counted]


def _holds(words: Sequence[str], run: Sequence[str]) -> bool:
    return f" {' '.join(run)} " in f" {' '.join(words)} "
