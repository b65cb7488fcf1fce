"""A model's note as lines, and as a unit of the record."""

from fourfold.core.compress.record.fragments import copyable, fragment
from fourfold_schemas.handover import Note, NoteField, NoteLine, RecordItem, RecordUnit
from fourfold_schemas.log import State

_LABELS: dict[NoteField, str] = {
    "Goal": "The user had said",
    "Rules": "The user's rule",
    "Done": "Done",
    "Facts": "Fact",
    "Commitments": "You promised",
    "Corrections": "Corrected",
    "Open": "Still open then",
}
_WORTH = 8.0
"""A model has read the whole of what it notes, so its line outranks any sentence that we pick."""


def latest_note(state: State) -> Note:
    notes = [note for note in (state.window.carry.note, state.ahead) if note and note.through]
    return max(notes, key=lambda note: note.through, default=Note())


def shown(line: NoteLine) -> str:
    said = [f'"{link.text}" (m{link.n})' if link.quoted else f"{link.text} (m{link.n})" for link in line.chain]
    if len(said) > 1 and line.field != "Corrections":
        return f"CONFLICT: {' versus '.join(said)}"
    return f"{_LABELS[line.field]}: {', then '.join(said)}"


def note_unit(note: Note) -> list[RecordUnit]:
    """It stands where the model stopped reading, so that what was said later reads as later."""
    lines = sorted(note.lines, key=lambda line: line.n)
    said = tuple(fragment(at, "\n", copyable(shown(line)), _WORTH) for at, line in enumerate(lines))
    item = RecordItem(kind="notes", n=note.through, fragments=said, size=len(said))
    return [RecordUnit(n=note.through, last=note.through, items=(item,), is_note=True)] if said else []
