"""Thinking is signed together with all that precedes it, so it cannot follow an edit."""

from collections.abc import Sequence

from fourfold.core.compress.steps import Slot
from fourfold_schemas.blocks import CallBlock


def unvoided(slots: Sequence[Slot], edited: bool) -> list[Slot]:
    """New parts without the thinking that follows an edit. `edited` says whether one precedes them all."""
    kept = []
    for slot in slots:
        part = slot.part
        if not (edited and part.is_thinking):
            kept.append(slot)
        edited = edited or part.kind != "message" or part.call is not None or slot.size < part.tokens
    return kept


def last_reply(slots: Sequence[Slot]) -> list[Slot]:
    """The latest reply, if it called tools: the turn is then still open, and the provider wants its thinking back."""
    reply: list[Slot] = []
    for slot in reversed(slots):
        if slot.part.role == "assistant":
            reply.append(slot)
        elif reply:
            break
    return reply[::-1] if any(str(slot.part.type).endswith(CallBlock.TYPE) for slot in reply) else []


def with_intact_thinking(made: list[Slot], before: Sequence[Slot], free: int) -> list[Slot]:
    """`made` with an open turn's thinking back in place, if only thinking was taken from what precedes it."""
    reply = last_reply(before)
    thoughts = [slot for slot in reply if slot.part.is_thinking]
    if not thoughts or sum(slot.size for slot in thoughts) > free:
        return made
    head = [slot for slot in before[: before.index(thoughts[-1]) + 1] if slot in thoughts or not slot.part.is_thinking]
    spoken = [slot.part for slot in head if slot not in thoughts]
    return head + made[len(spoken) :] if spoken == [slot.part for slot in made[: len(spoken)]] else made
