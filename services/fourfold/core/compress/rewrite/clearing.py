"""Context editing: old tool results give way to their verdicts, under the controls of `clear_tool_uses_20250919`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.record.record import Recorder
from fourfold.core.compress.record.rendering import outcome
from fourfold.core.compress.record.units import given_by
from fourfold.core.compress.rewrite.promises import promise
from fourfold.core.compress.shrink.minify import loads_tools
from fourfold.core.compress.steps import Slot, steps_of
from fourfold.core.compress.values import is_identifier
from fourfold.core.window.content import recast, reworded
from fourfold.core.window.rules import is_untouchable
from fourfold_schemas.policy import Clearing
from fourfold_schemas.window import Part

PLACEHOLDER = 32
"""About the raw tokens of a placeholder. A result that is no larger stays."""
_VALUES_SHARE, _VALUES_TOKENS = 8, 120
"""Lines with identifiers may keep an eighth of a result's tokens, up to this many."""


@dataclass(eq=False, slots=True)
class Use:
    """A tool call and its result."""

    call: Slot
    result: Slot
    excluded: bool


def uses_of(slots: Iterable[Slot], policy: Clearing) -> list[Use]:
    """Oldest first."""
    calls: dict[str, Slot] = {}
    uses = []
    for slot in slots:
        if slot.part.is_call:
            calls[slot.part.as_call.id] = slot
        elif slot.part.is_result and (call := calls.get(slot.part.as_result.call_id)):
            excluded = call.part.as_call.name in policy.exclude_tools or slot.part.pin or call.part.pin
            uses.append(Use(call, slot, excluded or loads_tools(slot.part) or is_untouchable(slot.part, call.part)))
    return uses


def clearable(uses: Sequence[Use], keep: int) -> list[Use]:
    """All but the newest `keep`, those that are excluded, and those that the model has not seen or is promised."""
    older = uses[: max(0, len(uses) - keep)]
    newest = uses[-1].call.part.n if uses and uses[-1].result.new else None
    return [
        use
        for use in older
        if not (use.excluded or use.result.recent or use.result.part.kind == "cleared" or use.call.part.n == newest)
        and use.result.size > PLACEHOLDER
    ]


def clear_old_results(budget: Budget, slots: Sequence[Slot], record: Recorder, editor: Editor) -> list[Slot]:
    """The same steps, with placeholders for old results, and for their inputs if the policy says so."""
    policy, steps = budget.policy.clear, steps_of(slots)
    promise(steps, budget.quarter, budget.policy.keep_turns)
    changed: dict[Slot, Part] = {}
    for use in clearable(uses_of(slots, policy), policy.keep):
        call, inputs = use.call.part, policy.clear_tool_inputs
        changed[use.result] = placeholder(use, budget)
        if (inputs if isinstance(inputs, bool) else call.as_call.name in inputs) and not use.call.recent:
            changed[use.call] = recast(call, "cleared", call.block | {"input": {"_cleared": budget.pointer(call.ref)}})
    changed = {slot: part for slot, part in changed.items() if part.tokens < slot.size}
    record.write(step for step in steps if not changed.keys().isdisjoint(step.slots))
    freed = [(part.is_result, (str(part.ref), slot.part.tokens - part.tokens)) for slot, part in changed.items()]
    editor.record("cleared", [item for is_result, item in freed if is_result])
    editor.record("evicted", [item for is_result, item in freed if not is_result])
    return [Slot(changed[slot], changed[slot].tokens) if slot in changed else slot for slot in slots]


def placeholder(use: Use, budget: Budget) -> Part:
    result = use.result.part
    text = f"[Cleared {result.tokens} tokens; {budget.pointer(result.ref)}; {_verdict(use.call.part, result)}]"
    return reworded(result, "cleared", text).model_copy(update={"sources": (), "quotes": ()})


def _verdict(call: Part, result: Part) -> str:
    item, kept = given_by(call, result).items[0], []
    spare = min(result.tokens // _VALUES_SHARE, _VALUES_TOKENS)
    for one in item.fragments:
        if one.is_core or (any(map(is_identifier, one.values)) and (spare := spare - one.tokens) >= 0):
            kept.append(one)
    return outcome(item, kept)
