"""A model's note, checked against its source: what it invented or altered goes, and what it dropped comes back."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel

from fourfold.core.compress.note import lines as note
from fourfold.core.compress.note.quotations import quotations
from fourfold.core.compress.values import numbers_in, values_in
from fourfold.core.window.content import block_text
from fourfold.core.window.intake import is_spoken
from fourfold_schemas.handover import Line, Note, NoteField
from fourfold_schemas.log import Prompt
from fourfold_schemas.window import Part

_LONGEST = 400


class Item(BaseModel):
    text: str
    source: int


class Correction(BaseModel):
    old: Item
    new: Item


class Conflict(BaseModel):
    first: Item
    second: Item


class Written(BaseModel):
    """A handover note."""

    goal: list[Item]
    facts: list[Item]
    commitments: list[Item]
    corrections: list[Correction]
    conflicts: list[Conflict]
    open: list[Item]


def verified(written: Written, before: Note, parts: Sequence[Part], prompt: Prompt, limit: int) -> Note:
    """The note that covers `parts`, within `limit` raw tokens. `before` is the one that the model started from."""
    source = _Source(before, parts)
    lines = list(source.lines(written))
    quoted = note.merged(before.lines, quotations(parts, prompt))
    # Only the model can tell that a question was settled, or that a passing wish has changed.
    lasting = [line for line in quoted if line.field != "Open" and line.weight > 1 + (line.field == "Goal")]
    restored = [line for line in lasting if not _is_kept(line, lines)]
    # A quotation says all that the model's line from the same message does, and more.
    lines = [line for line in lines if not any(_is_kept(line, [other]) for other in restored)]
    claims: dict[NoteField, Sequence[object]] = {"Commitments": written.commitments, "Corrections": written.corrections}
    through = max(part.n for part in parts)
    none = tuple(field for field, items in claims.items() if not items)
    result = Note(lines=(*lines, *restored), through=through, unread=before.unread, none=none)
    return note.rolled(result, (), 0, limit)


def _is_kept(line: Line, others: Sequence[Line]) -> bool:
    """Whether `others` say what `line` does. An instruction counts only word for word: a lost "not" reverses it."""
    links = [link for other in others for link in note.chain(other)]
    text = "\n".join(link.text for link in links)
    if line.earlier and not any(other.earlier and other.n == line.n for other in others):
        return False
    if line.field == "Goal":
        firm = "\n".join(link.text for link in links if link.weight >= line.weight)
        return _plain(line.text).strip("….!") in _plain(firm)
    values = {value for link in note.chain(line) for value in values_in(link.text)}
    if not values <= set(values_in(text)):
        return False
    return bool(values and line.field == "Facts") or any((link.n, link.field) == (line.n, line.field) for link in links)


def _plain(text: str) -> str:
    return " ".join(text.replace("’", "'").casefold().split())


class _Source:
    """What the model was shown, by message."""

    def __init__(self, before: Note, parts: Sequence[Part]) -> None:
        self.texts: dict[int, str] = {}
        self.spoken: dict[int, str] = {}
        said = [(link.n, link.text, link.quoted) for line in before.lines for link in note.chain(line)]
        for n, text, spoken in (*said, *((part.n, block_text(part.block), is_spoken(part)) for part in parts)):
            self.texts[n] = f"{self.texts.get(n, '')}\n{text}"
            if spoken:
                self.spoken[n] = f"{self.spoken.get(n, '')}\n{_plain(text)}"
        self.values = {n: _exact(text) for n, text in self.texts.items()}

    def lines(self, written: Written) -> Iterator[Line]:
        for item in written.goal:
            words = _plain(item.text).strip('"“”')
            places = [n for n, text in self.spoken.items() if words and words in text]
            if places and (line := self._line("Goal", Item(text=item.text.strip('"“”'), source=places[0]), 2)):
                yield line.model_copy(update={"quoted": True})
        singles: dict[NoteField, list[Item]] = {
            "Facts": written.facts,
            "Commitments": written.commitments,
            "Open": written.open,
        }
        for field, items in singles.items():
            yield from filter(None, (self._line(field, item, 2 if field == "Open" else 3) for item in items))
        pairs: list[tuple[NoteField, Item, Item]] = [("Corrections", c.old, c.new) for c in written.corrections]
        for field, first, second in pairs + [("Facts", c.first, c.second) for c in written.conflicts]:
            earlier, later = self._line(field, first, 3), self._line(field, second, 3)
            if earlier and later and (field == "Facts" or earlier.n <= later.n):
                yield later.model_copy(update={"earlier": earlier})

    def _line(self, field: NoteField, item: Item, weight: int) -> Line | None:
        """None unless one message holds every value of the item. A wrong message number is put right."""
        text = " ".join(item.text.split())
        values = _exact(text)
        holders = [n for n, held in self.values.items() if values <= held]
        if not text or len(text) > _LONGEST or not holders or (item.source not in holders and not values):
            return None
        n = item.source if item.source in holders else holders[0]
        return Line(field=field, n=n, text=text, quoted=False, weight=weight)


def _exact(text: str) -> set[str]:
    """A figure's unit may be worded freely. Its digits, and every identifier, may not."""
    return numbers_in(text) | {value for value in values_in(text) if value[0].isalpha() and not value.isalpha()}
