"""Fitting what is promised into the room. Promises give way in a fixed order, and pins last of all."""

from collections.abc import Sequence

from fourfold.compressor.excerpts import LEAST
from fourfold.compressor.sizing import level
from fourfold.compressor.steps import Slot, Step, opening_of, promise, size_of, slots_of
from fourfold.compressor.terms import Terms
from fourfold.window.models import budget_of, scaled
from fourfold_schemas.errors import FourfoldError

REPLY = 0.25
_OVERSIZED = 0.55
"""Of the room. An old message that kept more would bring a rewrite on nearly every turn."""


def squeeze(terms: Terms, steps: Sequence[Step], room: int, reserve: int) -> None:
    """Mark the promised steps, and size them to fit `room`, with `reserve` to spare if that breaks no promise."""
    promise(steps, terms.quarter, terms.policy.keep_turns)
    most, opening = int(terms.room * _OVERSIZED), opening_of(steps)
    whole: set[Slot] = set()
    for step in [step for step in steps if step.promised]:
        if step.is_reply:
            said = [slot for slot in step.slots if slot.part.role == "assistant"]
            level(
                said,
                max(terms.quarter, int(REPLY * terms.room)),
                lambda slot: slot.size if slot.recent or slot.part.pin else LEAST,
            )
        elif step is not steps[-1] and not step.is_pinned:
            level(step.slots, most)
        if step.size <= most and (step is opening or step.is_pinned):
            whole.update(slot for slot in step.slots if slot.part.ref)

    def fits(limit: int, keeps: set[Slot]) -> bool:
        slots = slots_of(step for step in steps if step.promised)
        sizes = [slot.size for slot in slots]
        if level(slots, limit, lambda slot: slot.size if slot in keeps else LEAST):
            return True
        for slot, size in zip(slots, sizes, strict=True):
            slot.size = size
        return False

    slots = slots_of(step for step in steps if step.promised)
    pins, recent = {slot for slot in slots if slot.part.pin}, {slot for slot in slots if slot.recent}
    if any(fits(limit, whole | recent | more) for more in (pins, set[Slot]()) for limit in (room - reserve, room)):
        return
    pins &= whole
    if fits(room, pins | recent):
        return
    for slot in recent:
        slot.recent = False
    promise(steps, 0, 0)
    if not fits(room, pins) and not (len(pins) == 1 and fits(room, set())):
        raise _too_much(terms, [step for step in steps if step.promised], pins, room)


def _too_much(terms: Terms, steps: Sequence[Step], pins: set[Slot], room: int) -> FourfoldError:
    setup, slots = terms.state.setup, slots_of(steps)
    level(slots, 0, lambda slot: slot.size if slot in pins else LEAST)
    largest = max(slots, key=lambda slot: slot.size, default=None)
    if room < LEAST or largest is None:
        what = f"The system prompt and tools take {scaled(setup, terms.prompt)} tokens"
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
