"""Context editing: old tool results give way to placeholders, under the controls of `clear_tool_uses_20250919`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fourfold.core.compress.shrink.excerpts import Pointer
from fourfold.core.compress.shrink.minify import loads_tools
from fourfold.core.compress.steps import Slot
from fourfold.core.text.tokens import head
from fourfold.core.window.content import block_text, compact_json, recast, reworded
from fourfold_schemas.policy import Clearing
from fourfold_schemas.window import Part

PLACEHOLDER = 32
"""About the raw tokens of a placeholder. A result that is no larger stays."""
_GLIMPSE = 8


@dataclass(eq=False, slots=True)
class Use:
    """A tool call and its result."""

    call: Slot
    result: Slot
    excluded: bool
    repeated_by: str | None = None
    """The reference of a later result of the very same call."""


def uses_of(slots: Iterable[Slot], policy: Clearing) -> list[Use]:
    """Oldest first."""
    calls: dict[str, Slot] = {}
    uses = []
    for slot in slots:
        if slot.part.is_call:
            calls[slot.part.as_call.id] = slot
        elif slot.part.is_result and (call := calls.get(slot.part.as_result.call_id)):
            excluded = call.part.as_call.name in policy.exclude_tools or loads_tools(slot.part)
            uses.append(Use(call, slot, excluded or slot.part.pin or call.part.pin))
    return uses


def mark_repeats(uses: Sequence[Use]) -> None:
    """A call that was made again, and did not fail then, is superseded."""
    latest: dict[str, str | None] = {}
    for use in reversed(uses):
        call, result = use.call.part, use.result.part
        if call.kind == "message":
            same = compact_json([call.as_call.name, call.as_call.input])
            use.repeated_by = latest.get(same)
            if not result.as_result.is_error:
                latest.setdefault(same, result.ref)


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


def cleared(use: Use, policy: Clearing, pointer: Pointer) -> dict[Slot, Part]:
    """What takes the place of a use's result, and of its input if the policy says so."""
    call, result = use.call.part, use.result.part
    glimpse = " ".join(head(block_text(result.block), _GLIMPSE).split())
    what = f"superseded by {use.repeated_by}" if use.repeated_by else f"began: {glimpse}…" if glimpse else "media"
    changes = {
        use.result: reworded(result, "cleared", f"[Cleared {result.tokens} tokens; {pointer(result.ref)}; {what}]")
    }
    inputs = policy.clear_tool_inputs
    if (inputs if isinstance(inputs, bool) else call.as_call.name in inputs) and not use.call.recent:
        changes[use.call] = recast(call, "cleared", call.block | {"input": {"_cleared": pointer(call.ref)}})
    return {slot: part for slot, part in changes.items() if part.tokens < slot.size}
