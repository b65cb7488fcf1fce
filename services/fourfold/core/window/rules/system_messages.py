"""A system message stands after the user's turn and before the assistant's. Only a model without them gets text."""

from collections.abc import Iterable

from fourfold.core.window.content import added, text_block
from fourfold.core.window.intake import is_pause
from fourfold.core.window.rules.review import Mend, Review, edit, repair, turns_of
from fourfold_schemas.blocks import ServerResultBlock
from fourfold_schemas.window import Part


def without_system_role(parts: Iterable[Part]) -> list[Part]:
    """The user says them, and bare settings are left out. Assembly calls this, so what it gives may never change."""
    return [_as_user(part) if part.role == "system" else part for part in parts if part.block or part.role != "system"]


def _as_user(part: Part) -> Part:
    block = part.block if part.is_text else text_block(f"[Not applied: {part.type}]")
    return part.model_copy(update={"role": "user", "block": block, "extra": None})


def placed(review: Review) -> Mend | None:
    system = [part for part in review.fresh if part.role == "system"]
    if system and not review.frame.system_role:
        new = [part for part in system if review.state.pending and part.n >= review.state.pending[0].n]
        detail = "This model takes no system message within a conversation, so it is sent as the user's text."
        return Mend("", review.parts, [edit("repaired", detail, new)]) if new else None
    if not (system and review.format.PLACES_SYSTEM):
        return None
    turns = turns_of(review.parts)
    for at, turn in enumerate(turns):
        section = [part for part in turn if part.role == "system"]
        if not any(part.block for part in section):
            continue  # One that only has settings may stand anywhere.
        others = [part for part in turn if part.role != "system"]
        last = turns[at - 1][-1] if at else None
        if others or (last and ServerResultBlock.matches(last.block) and all(part.is_text for part in section)):
            turn[:] = [*others, *section]
        elif last and is_pause(last) and at > 1:
            turns[at - 2] += section
            turn.clear()
        else:
            turn.insert(0, added("repair", section[0].n, "[Continue.]" if at else "[The conversation starts.]"))
    parts = [part for turn in turns for part in turn]
    if parts == list(review.parts):
        return None
    return repair("A system message was put after the user's turn, where the provider takes it.", parts, system)
