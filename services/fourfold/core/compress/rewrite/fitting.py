"""Fitting what is promised into the room. Promises give way in a fixed order, and pins last of all."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.rewrite.promises import answered_by, latest_aside, promise
from fourfold.core.compress.shrink.excerpts import BARE, LEAST
from fourfold.core.compress.shrink.sizing import level
from fourfold.core.compress.steps import WHOLE, Slot, Step, opening_of, size_of, slots_of
from fourfold.core.window.models import budget_of, scaled
from fourfold_schemas.errors import FourfoldError

_OVERSIZED = 0.55
"""Of the room. An old message that kept more would bring a rewrite on nearly every turn."""


def fit_promised(budget: Budget, steps: Sequence[Step], room: int, reserve: int, mark: int) -> None:
    """Mark the promised steps, and size them to fit `room`.

    Each gap between them gets `mark` tokens, and the record gets `reserve` if that breaks no promise.
    """
    promise(steps, budget.quarter, budget.policy.keep_turns)
    most, opening, latest = int(budget.room * _OVERSIZED), opening_of(steps), opening_of(steps[::-1])
    answered = answered_by(latest, steps)
    for step in [step for step in steps if step.promised]:
        if step.is_reply:
            said = [slot for slot in step.slots if slot.part.role == "assistant"]
            share = budget.quarter // 2 if step is answered and latest is not steps[-1] else budget.quarter
            level(said, max(share, LEAST), lambda slot: slot.size if slot.recent or slot.part.pin else LEAST)
        elif step is not steps[-1] and not step.is_pinned:
            was_read = step is not latest and any(slot.part.kind not in WHOLE for slot in step.slots)
            level(step.slots, budget.quarter if was_read else most, _floor(_whole([step], most)))

    def gaps() -> int:
        published = [step for step in steps if step.is_published and step.promised]
        return sum(after.n > before.last + 1 for before, after in pairwise(published))

    def fits(limit: int, keeps: set[Slot], least: int = LEAST) -> bool:
        slots = slots_of(step for step in steps if step.promised)
        sizes = [slot.size for slot in slots]
        if level(slots, limit, _floor(keeps, least)):
            return True
        for slot, size in zip(slots, sizes, strict=True):
            slot.size = size
        return False

    pinned = [step for step in steps if step.is_pinned]
    pins, first, last = _whole(pinned, most), _whole([opening], most), _whole([latest, latest_aside(steps)], most)
    recent = {slot for slot in slots_of(steps) if slot.recent}
    standing = _whole((step for step in steps if step.promised and step.speaker == "standing"), most)
    usual, marks = pins | first | last | recent, mark * gaps()
    limits = (room - marks - reserve * bool(marks), room - marks)
    if any(fits(limit, keeps) for keeps in (usual | standing | _whole(pinned, room), usual) for limit in limits):
        return
    if all(size_of(request) <= budget.quarter for request in (first, last)):
        # Before a short request is cut, excerpts shrink further, and then what is only wished for leaves.
        if fits(room - marks, usual, BARE):
            return
        promise(steps, 0, 0)
        if fits(room - mark * gaps(), usual, BARE):
            return
        promise(steps, budget.quarter, budget.policy.keep_turns)
    if any(fits(room - marks, pins | end | recent) for end in (first, last)):
        return
    for slot in recent:
        slot.recent = False
    promise(steps, 0, 0)
    wishes = [pins | first | last, pins | last, pins | first, pins, *([set[Slot]()] if len(pinned) == 1 else [])]
    if not any(fits(room - mark * gaps(), keeps, least) for keeps in wishes for least in (LEAST, BARE)):
        raise _too_much(budget, [step for step in steps if step.promised], pins, room)


def _floor(whole: set[Slot], least: int = LEAST) -> Callable[[Slot], int]:
    return lambda slot: slot.size if slot in whole else least


def _whole(steps: Iterable[Step | None], most: int) -> set[Slot]:
    """The published parts of these steps, but for those that are oversized or cut already."""
    slots = [[slot for slot in step.slots if slot.part.ref] for step in steps if step]
    intact = ([slot for slot in some if slot.part.kind in WHOLE and slot.size == slot.part.tokens] for some in slots)
    return {slot for some in intact if size_of(some) <= most for slot in some}


def _too_much(budget: Budget, steps: Sequence[Step], pins: set[Slot], room: int) -> FourfoldError:
    setup, slots = budget.state.setup, slots_of(steps)
    level(slots, 0, _floor(pins, BARE))
    largest = max(slots, key=lambda slot: slot.size, default=None)
    if room < LEAST or largest is None:
        what = f"The system prompt and tools take {scaled(setup, budget.prompt)} tokens"
    elif 2 * size_of(pins) > size_of(slots):
        what = f"Pinned messages take {scaled(setup, size_of(pins))} tokens, and the newest messages need room too"
    else:
        part = largest.part
        what = (
            f"The opening request and the newest messages take {scaled(setup, size_of(slots))} tokens even as "
            f"excerpts (the largest is {part.ref or part.kind}, a {part.type} block)"
        )
    left = f"The budget of {budget_of(setup)} leaves {scaled(setup, max(0, room))} for messages."
    return FourfoldError.of("over_budget", f"{what}. {left} Raise it.", "policy.budget", stored=True)
