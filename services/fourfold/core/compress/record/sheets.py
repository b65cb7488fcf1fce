"""What ranking needs to know of a unit, as far as that depends on neither its age nor its neighbours.

An option is a unit's least form, which has number 0, or one more fragment of it.
"""

from typing import NamedTuple

from fourfold.core.compress.record.ledger import Entries, entries_of
from fourfold.core.compress.record.links import CORE, Remark, leanings_in, statements_in
from fourfold.core.text.memo import kept_for
from fourfold_schemas.handover import ItemKind, RecordUnit

_FULL_SENTENCE = 10
"""Tokens below which a fragment says too little for all of its worth."""
_UNIT_TOKENS, _ITEM_TOKENS = 3, 4
"""About what labels, and the mark of a gap, add."""
_DIGITS = str.maketrans("", "", "0123456789")


class Phrasing(NamedTuple):
    """A fragment that is worth something for its words."""

    option: int
    kind: ItemKind
    worth: float
    text: str
    shape: str
    """The text without its digits."""


class Sheet(NamedTuple):
    options: list[list[int]]
    """The option of each fragment, by item."""
    places: list[tuple[int, int]]
    """The item and the place of each option."""
    tokens: list[float]
    needs: list[tuple[int, int]]
    """Each option that would read wrongly without another."""
    wordings: list[Phrasing]
    entries: Entries
    statements: list[Remark]


def sheet_of(unit: RecordUnit) -> Sheet:
    return kept_for(unit, lambda: unit.model_dump_json(exclude={"shown"}).encode(), lambda: _sheet(unit), growth=6)


def _sheet(unit: RecordUnit) -> Sheet:
    options: list[list[int]] = [[] for _ in unit.items]
    places, tokens, wordings = [(CORE, CORE)], [float(_UNIT_TOKENS)], []
    for at, item in enumerate(unit.items):
        is_shown = item.kind in ("call", "result", "rows", "pasted") or any(one.is_core for one in item.fragments)
        tokens[0] += (_ITEM_TOKENS + len(item.label) // 5) * is_shown
        for one in item.fragments:
            options[at].append(option := 0 if one.is_core else len(places))
            if option:
                places.append((at, one.place))
                tokens.append(len(one.table) / 4 / min(item.tables.get(one.table, 1), 3) + (not is_shown))
            tokens[option] += one.tokens
            if one.worth:
                worth = one.worth * min(1, one.tokens / _FULL_SENTENCE)
                wordings.append(Phrasing(option, item.kind, worth, one.text, one.text.translate(_DIGITS)))
    needs = [(options[at][one], options[at][other]) for at, one, other in leanings_in(unit)]
    return Sheet(options, places, tokens, needs, wordings, entries_of(unit, options), list(statements_in(unit)))
