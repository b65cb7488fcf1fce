"""Most of a rewrite's work is reading each old step. That is kept once done, so it can be done before it is needed."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import takewhile

from fourfold.core.compress.record.sheets import sheet_of
from fourfold.core.compress.record.units import mention_of, unit_of
from fourfold.core.compress.steps import Slot, Step, steps_of
from fourfold.core.window.content import total
from fourfold.core.window.models import raw_budget
from fourfold_schemas.log import State

_LEAST_FILL, _LEAST_TOKENS = 0.5, 30_000
"""Many sessions end before they are half full, and a small window is quick to rewrite as it is."""
_BATCH_TOKENS = 4000


def fill_of(state: State) -> float:
    return state.window.sent / max(raw_budget(state.setup), 1)


def is_worth_reading(state: State, after: int) -> bool:
    """The window has been read up to message `after`."""
    if state.window.sent < _LEAST_TOKENS or fill_of(state) < _LEAST_FILL:
        return False
    return total(takewhile(lambda part: part.n > after, reversed(state.window.parts))) >= _BATCH_TOKENS


def readings(state: State, after: int) -> Iterator[tuple[int, Callable[[], object]]]:
    """The work in small pieces, each with the raw tokens that it reads."""
    for unit in () if after else state.window.carry.record:
        yield 0, partial(sheet_of, unit)
    for step in steps_of(Slot(part, part.tokens) for part in state.window.parts):
        if step.is_published and step.last > after:
            yield step.size, partial(_read, step)


def _read(step: Step) -> None:
    sheet_of(unit_of(step, {}))
    for part in step.parts:
        mention_of(part)
