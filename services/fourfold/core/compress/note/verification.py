"""A model's note, checked against what the model read. A line that its sources do not bear out is left out."""

import re
from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from fourfold.core.compress.note.material import ShownText
from fourfold.core.compress.note.showing import shown
from fourfold.core.compress.values import numbers_in, values_in
from fourfold.core.text.credentials import redacted
from fourfold.core.text.tokens import count
from fourfold_schemas.handover import Note, NoteField, NoteLine

_LONGEST = 500
_FAILED = "FAILED: "
_WORD, _RANGE = re.compile(r"\w+"), re.compile(r"\d{1,5}-\d{1,5}")


class Item(BaseModel):
    text: str
    sources: list[int]


class Action(Item):
    failed: bool


class Correction(BaseModel):
    old: Item
    new: Item


class Conflict(BaseModel):
    first: Item
    second: Item


class Written(BaseModel):
    """A handover note."""

    rules: list[Item]
    done: list[Action]
    facts: list[Item]
    commitments: list[Item]
    corrections: list[Correction]
    conflicts: list[Conflict]
    open: list[Item]


def verified(written: Written, before: Note, read: Sequence[ShownText], limit: int) -> Note:
    """The note that covers `read`, within `limit` raw tokens. `before` is the one that the model started from."""
    lines = []
    for line in _Sources(before, read).lines(written):
        if (limit := limit - count(shown(line))) < 0:
            break
        lines.append(line)
    return Note(lines=tuple(lines), through=max(one.n for one in read))


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").casefold().split())


class _Sources:
    """What the model was shown, by message. A call and its result count as one source."""

    def __init__(self, before: Note, read: Sequence[ShownText]) -> None:
        noted = [link for line in before.lines for link in line.chain]
        self.steps = {link.n: link.n for link in noted} | {one.n: one.step for one in read}
        self.texts: dict[int, str] = {}
        for n, text in (*((link.n, link.text) for link in noted), *((one.n, one.text) for one in read)):
            self.texts[self.steps[n]] = f"{self.texts.get(self.steps[n], '')}\n{text}"
        self.values = {step: _figures(text) for step, text in self.texts.items()}
        self.words = {word for text in self.texts.values() for word in _WORD.findall(text)}
        self.own_words = [(link.n, _plain(link.text)) for link in noted if link.quoted]
        self.own_words += [(one.n, _plain(one.text)) for one in read if one.speaker == "user"]
        self.outcomes: dict[int, list[bool]] = {}
        for one in (one for one in read if one.speaker.startswith("tool result")):
            self.outcomes.setdefault(one.step, []).append(one.failed)

    def lines(self, written: Written) -> Iterator[NoteLine]:
        """What would mislead most by its absence comes first."""
        yield from filter(None, map(self._rule, written.rules))
        pairs: list[tuple[NoteField, Item, Item]] = [("Corrections", c.old, c.new) for c in written.corrections]
        for field, first, second in pairs + [("Facts", c.first, c.second) for c in written.conflicts]:
            earlier, later = self._line(field, first), self._line(field, second)
            if earlier and later and (field == "Facts" or earlier.n <= later.n):
                yield later.model_copy(update={"earlier": earlier})
        yield from filter(None, (self._line("Commitments", item) for item in written.commitments))
        yield from filter(None, map(self._action, reversed(written.done)))
        yield from filter(None, (self._line("Open", item) for item in written.open))
        yield from filter(None, (self._line("Facts", item) for item in written.facts))

    def _rule(self, item: Item) -> NoteLine | None:
        """Only whole sentences of the person's own count: a lost "do not" would reverse one."""
        words = " ".join(item.text.strip('"“” ').split())
        for n, text in reversed(self.own_words):
            at = text.find(_plain(words)) if words else -1
            if at == 0 or (at > 0 and text[:at].rstrip()[-1:] in ".!?。！？"):
                return NoteLine(field="Rules", n=n, text=words)
        return None

    def _action(self, item: Action) -> NoteLine | None:
        """An action whose last result was a failure cannot be noted as a success."""
        line = self._line("Done", item)
        results = [self.outcomes[step] for step in sorted(self._cited(item)) if step in self.outcomes]
        if line is None or (results and all(results[-1]) and not item.failed):
            return None
        return line.model_copy(update={"text": _FAILED * item.failed + line.text.removeprefix(_FAILED)})

    def _line(self, field: NoteField, item: Item) -> NoteLine | None:
        """None unless its sources hold every figure in it, and the conversation every name."""
        text = " ".join(item.text.split())
        values, steps = _figures(text), self._cited(item)
        if not text or len(text) > _LONGEST or redacted(text) != text or not _names(text) <= self.words:
            return None
        if steps and values <= set().union(*(self.values[step] for step in steps)):
            return NoteLine(field=field, n=max(n for n in item.sources if n in self.steps), text=text, quoted=False)
        # A wrong message number is put right.
        holder = next((step for step, held in self.values.items() if values and values <= held), None)
        return None if holder is None else NoteLine(field=field, n=holder, text=text, quoted=False)

    def _cited(self, item: Item) -> set[int]:
        return {self.steps[n] for n in item.sources if n in self.steps}


def _figures(text: str) -> set[str]:
    """Every word with a digit, which must be copied exactly. A range is two numbers."""
    return {end for word in numbers_in(text) for end in (word.split("-") if _RANGE.fullmatch(word) else [word])}


def _names(text: str) -> set[str]:
    """The words of names from code, which a model may join or shorten as in `Class.method`."""
    names = (value for value in values_in(text) if value[0].isalpha() and not value.isalpha())
    return {word for name in names for word in _WORD.findall(name)}
