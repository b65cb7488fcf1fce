"""When a window cannot simply be extended, and how much its rewrite must free."""

from collections.abc import Sequence
from dataclasses import dataclass

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.rewrite.clearing import clearable, placeholder, uses_of
from fourfold.core.compress.rewrite.promises import promise
from fourfold.core.compress.rewrite.server_side import is_server_side
from fourfold.core.compress.rewrite.thinking import last_reply
from fourfold.core.compress.steps import Slot, size_of, slots_of, steps_of
from fourfold.core.window.content import reworded
from fourfold_schemas.window import Part

_WITHDRAWN = "[Withdrawn: its source was erased, has changed or is no longer allowed.]"
_NEARLY_FULL = 0.85
_WORTH_IT = 0.2
"""Unless the caller says otherwise, a trigger waits until it frees this share of the messages."""


@dataclass(frozen=True)
class Trigger:
    reason: str
    ceiling: int | None
    """The raw tokens of messages to stay well under. None asks only for old tool results to be cleared."""
    is_edited: bool = False
    """The window has changed already, so none of it is cached."""
    is_gentle: bool = False
    """It frees nothing for later turns."""


def broken(budget: Budget) -> str | None:
    """Why the window is out of date, however much room is left."""
    window, withdrawn = budget.state.window, budget.selection.withdrawn
    if window.parts and budget.reframed:
        return "the tools on offer changed"
    if window.stale and budget.final:
        return window.stale
    if withdrawn and any(source in withdrawn for part in window.parts for source in part.sources):
        return "retrieved text in the window is no longer true, wanted or allowed"
    return None


def mended(budget: Budget, slots: Sequence[Slot]) -> list[Slot]:
    """An out-of-date window with the least change: no withdrawn hit, and no voided thinking."""
    edited, kept = budget.reframed or bool(budget.state.window.stale), []
    for slot in slots:
        part = slot.part
        if any(source in budget.selection.withdrawn for source in part.sources):
            notice = reworded(part, "cleared", _WITHDRAWN).model_copy(update={"sources": (), "quotes": ()})
            kept += [Slot(notice, notice.tokens, slot.new)] * part.is_result  # Its call needs an answer.
            edited = True
        elif not (edited and budget.binds_thinking and part.is_thinking):
            kept.append(slot)
    return kept


def trigger_for(budget: Budget, old: Sequence[Part], new: Sequence[Slot], free: int, wanted: int) -> Trigger | None:
    """Why room must be freed, if it must. `wanted` is what strong hits need."""
    if free < 0:
        return Trigger("the window would pass the budget", budget.room)
    used, clear, note = budget.room - free, budget.policy.clear, budget.policy.note
    triggers = (clear.trigger or clear.trigger_tool_uses or note.trigger) and not is_server_side(budget.state.setup)
    if not (triggers or wanted > free or (used > _NEARLY_FULL * budget.room and not budget.is_chat)):
        return None
    thinks = budget.binds_thinking and (
        any(part.is_thinking for part in old) or any(slot.part.is_thinking for slot in new)
    )
    if not (triggers or wanted > free or thinks):
        return None
    slots = [*(Slot(part, part.tokens) for part in old), *(Slot(slot.part, slot.size, new=True) for slot in new)]
    if thinks and last_reply(slots):
        return None  # A rewrite inside an open tool turn would cost the model its reasoning, and this one can wait.
    if wanted > free and len(slots) > 1:
        return Trigger("strong search hits needed room", budget.room)
    if thinks and not budget.is_chat and old and used > _NEARLY_FULL * budget.room and _frees(budget, slots, used):
        return Trigger("the window was nearly full before a tool turn", budget.room)
    if triggers and note.trigger and used > budget.room_under(note.trigger) and _frees(budget, slots, used):
        return Trigger("the window passed the note's trigger", min(budget.room, budget.room_under(note.trigger)))
    return _clearing(budget, slots, used) if triggers else None


def _frees(budget: Budget, slots: Sequence[Slot], used: int) -> bool:
    steps = steps_of(slots)
    promise(steps, budget.quarter, budget.policy.keep_turns)
    return size_of(slots_of(step for step in steps if not step.promised)) > _WORTH_IT * used


def _clearing(budget: Budget, slots: Sequence[Slot], used: int) -> Trigger | None:
    policy = budget.policy.clear
    uses = uses_of(slots, policy)
    many = sum(use.result.part.kind != "cleared" for use in uses) > (policy.trigger_tool_uses or len(uses))
    if not many and (not policy.trigger or used <= budget.room_under(policy.trigger)):
        return None
    promise(steps_of(slots), budget.quarter, budget.policy.keep_turns)
    least = budget.raw(policy.clear_at_least) if policy.clear_at_least else 0 if many else _WORTH_IT * used
    old = clearable(uses, policy.keep)
    if sum(use.result.size for use in old) < least:  # Before the work of writing placeholders.
        return None
    freed = sum(max(0, use.result.size - placeholder(use, budget).tokens) for use in old)
    return Trigger("the window passed the clearing trigger", None) if freed and freed >= least else None
