"""A rewrite: keep what is promised, then free a lot at once, so that many turns can extend the result."""

from collections.abc import Sequence

from fourfold.compressor import hits
from fourfold.compressor.excerpts import LEAST
from fourfold.compressor.sizing import Cuts, level
from fourfold.compressor.steps import Slot, Step, opening_of, promise, size_of, slots_of, steps_of
from fourfold.compressor.terms import Terms
from fourfold.compressor.thinking import is_thinking
from fourfold.window.attachments import wrapped
from fourfold.window.blocks import added
from fourfold.window.models import budget_of, scaled
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Draft, Part

_DROPPED = ("recalled", "passages", "memories", "note", "scratchpad")


def rewritten(terms: Terms, new: list[Slot], pad: Part | None, cuts: Cuts, reason: str) -> Draft:
    window = terms.state.window
    slots = [Slot(part, part.tokens) for part in window.parts] + new
    steps = steps_of(slot for slot in slots if slot.part.kind not in _DROPPED and not is_thinking(slot.part))
    promise(steps, terms.quarter, terms.policy.keep_turns)
    room = terms.room - (pad.tokens if pad else 0) - LEAST
    kept = [step for step in steps if step.promised]
    _squeeze(terms, kept, room)
    candidates = hits.unseen(terms.selection, (s.part for s in slots_of(kept)), terms.policy.max_passages)
    left = room - size_of(slots_of(kept))
    wanted = hits.price_of(hits.choose(candidates, left, terms.history, strong=True))
    spare = min(left - wanted, room // 2 - size_of(slots_of(kept)))
    for step in reversed(steps):
        if not step.promised and step.is_spoken and step.size <= spare:
            step.promised, spare = True, spare - step.size
    gone = [slot.part for step in steps if not step.promised for slot in step.slots if slot.part.ref]
    made = cuts.apply(slots_of(step for step in steps if step.promised))
    parts = [slot.part for slot in made]
    if gone:
        freed = sum(part.tokens for part in gone)
        cuts.outside += freed
        cuts.edits.append(Edit(move="compress", type="evicted", refs=tuple(str(p.ref) for p in gone), tokens=freed))
    if window.outside + cuts.outside:
        at = next((at for at, slot in enumerate(made) if at and slot.part.role == "assistant"), None)
        if at:
            text = f"Some earlier messages were removed; {terms.pointer('m<number>')}"
            parts.insert(at, added("note", 0, wrapped("note", text)))
    found = hits.Attached()
    if (at := hits.place_for(parts, 0)) is not None:
        n, free = parts[min(at, len(parts) - 1)].n, room - size_of(made)
        candidates = hits.unseen(terms.selection, parts, terms.policy.max_passages)
        found = hits.attached(hits.choose(candidates, free, terms.history), n, free)
        parts[at:at] = [*([pad.model_copy(update={"n": n})] if pad else []), *found.parts]
    return Draft(
        rewrite=reason,
        parts=tuple(parts),
        frame=None if terms.frame == window.frame else terms.frame,
        outside=window.outside + cuts.outside,
        reads=cuts.reads(parts),
        edits=(*cuts.edits, *found.edits),
        passages=tuple(found.passages),
        warnings=tuple(cuts.warnings),
    )


def _squeeze(terms: Terms, steps: Sequence[Step], room: int) -> None:
    slots, opening = slots_of(steps), opening_of(steps)
    if opening and opening is not steps[-1]:
        level(opening.slots, int(terms.room * 0.55))
    first = opening.slots if opening else []
    if level(slots, room, lambda s: s.size if s.recent or s.part.pin or s in first else LEAST):
        return
    if not level(slots, room):
        setup = terms.state.setup
        message = (
            f"The opening request, pins and newest messages take {scaled(setup, size_of(slots))} tokens even as "
            f"excerpts, and the budget of {budget_of(setup)} leaves them {scaled(setup, room)}. Raise it."
        )
        raise FourfoldError.of("over_budget", message, "policy.budget", stored=True)
