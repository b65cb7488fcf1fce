"""Thinking is signed together with all that precedes it, so it cannot follow an edit."""

from collections.abc import Sequence

from fourfold.compressor.steps import Slot
from fourfold_schemas.window import Part


def is_thinking(part: Part) -> bool:
    return part.block.get("type") in ("thinking", "redacted_thinking")


def unvoided(slots: Sequence[Slot], edited: bool) -> list[Slot]:
    """New parts without the thinking that follows an edit. `edited` says whether one precedes them all."""
    kept = []
    for slot in slots:
        part = slot.part
        if not (edited and is_thinking(part)):
            kept.append(slot)
        edited = edited or part.kind != "message" or part.call is not None or slot.size < part.tokens
    return kept


def last_thinking(slots: Sequence[Slot]) -> list[Slot]:
    """The thinking of the latest reply, if that reply's tool calls are still being answered."""
    reply: list[Slot] = []
    for slot in reversed(slots):
        if slot.part.role == "assistant":
            reply.append(slot)
        elif reply:
            break
    calls = any(str(slot.part.type).endswith("tool_use") for slot in reply)
    return [slot for slot in reply[::-1] if is_thinking(slot.part)] if calls else []
