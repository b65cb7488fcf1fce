"""Fitting what is promised into the room. Promises give way in a fixed order, and pins last of all."""

from collections.abc import Callable, Iterable, Sequence

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.shrink.excerpts import BARE, LEAST
from fourfold.core.compress.shrink.sizing import level
from fourfold.core.compress.steps import WHOLE, Slot, Step, opening_of, promise, size_of, slots_of
from fourfold.core.window.models import budget_of, scaled
from fourfold_schemas.errors import FourfoldError

_OVERSIZED = 0.55
"""Of the room. An old message that kept more would bring a rewrite on nearly every turn."""


def fit_promised(budget: Budget, steps: Sequence[Step], room: int, reserve: int) -> None:
    """Mark the promised steps, and size them to fit `room`, with `reserve` to spare if that breaks no promise."""
    promise(steps, budget.quarter, budget.policy.keep_turns)
    most, opening, latest = int(budget.room * _OVERSIZED), opening_of(steps), opening_of(steps[::-1])
    for step in [step for step in steps if step.promised]:
        if step.is_reply:
            said = [slot for slot in step.slots if slot.part.role == "assistant"]
            level(said, budget.quarter, lambda slot: slot.size if slot.recent or slot.part.pin else LEAST)
        elif step is not steps[-1] and not step.is_pinned:
            answered = step is not latest and any(slot.part.kind not in WHOLE for slot in step.slots)
            own = _whole([step], most)
            level(step.slots, budget.quarter if answered else most, _floor(own))

    def fits(limit: int, keeps: set[Slot], least: int = LEAST) -> bool:
        slots = slots_of(step for step in steps if step.promised)
        sizes = [slot.size for slot in slots]
        if level(slots, limit, _floor(keeps, least)):
            return True
        for slot, size in zip(slots, sizes, strict=True):
            slot.size = size
        return False

    pinned = [step for step in steps if step.is_pinned]
    pins, first, last = _whole(pinned, most), _whole([opening], most), _whole([latest], most)
    recent = {slot for slot in slots_of(steps) if slot.recent}
    wishes = [pins | first | last | recent | _whole(pinned, room), pins | first | last | recent]
    if any(fits(limit, keeps) for keeps in wishes for limit in (room - reserve, room)):
        return
    if fits(room, pins | first | recent) or fits(room, pins | last | recent):
        return
    for slot in recent:
        slot.recent = False
    promise(steps, 0, 0)
    wishes = [pins | first | last, pins | last, pins | first, pins, *([set[Slot]()] if len(pinned) == 1 else [])]
    if not any(fits(room, keeps, least) for keeps in wishes for least in (LEAST, BARE)):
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
