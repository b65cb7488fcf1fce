"""The policy that hands clearing and summarising to Anthropic. Fourfold's own rewrite remains, to hold the budget."""

from collections.abc import Sequence

from fourfold.core.compress.steps import Slot, opening_of, slots_of, steps_of
from fourfold.core.window.content import added, recast, text_block
from fourfold.core.window.formats import format_named
from fourfold.core.window.models import budget_of, model_named
from fourfold_schemas.base import Json
from fourfold_schemas.log import Setup
from fourfold_schemas.window import Part

_LEAST_COMPACTION = 50_000
"""The lowest trigger that the API takes."""
_RESTATED = "[The messages that follow were sent before the summary above. They still apply.]"


def is_server_side(setup: Setup) -> bool:
    return setup.policy.compression == "anthropic" and format_named(setup.format).EDITS_CONTEXT


def request_fields(setup: Setup) -> Json | None:
    """The edits and betas for `client.beta.messages.create`. By default both trigger well within the budget."""
    if not is_server_side(setup):
        return None
    clear, note, budget = setup.policy.clear, setup.policy.note, budget_of(setup)
    by_uses = clear.trigger_tool_uses and not clear.trigger
    inputs = clear.clear_tool_inputs
    clearing: Json = {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "tool_uses", "value": clear.trigger_tool_uses}
        if by_uses
        else _tokens(clear.trigger or budget // 2),
        "keep": {"type": "tool_uses", "value": clear.keep},
        "clear_at_least": _tokens(clear.clear_at_least or max(1, budget // 10)),
        "exclude_tools": list(clear.exclude_tools),
        "clear_tool_inputs": inputs if isinstance(inputs, bool) else list(inputs),
    }
    edits, betas = [clearing], ["context-management-2025-06-27"]
    if budget > _LEAST_COMPACTION and model_named(setup.model).compacts:
        trigger = max(_LEAST_COMPACTION, note.trigger or budget * 2 // 3)
        edits.append({"type": "compact_20260112", "trigger": _tokens(trigger)})
        if note.instructions:  # They replace the provider's whole prompt.
            edits[-1]["instructions"] = f"Summarise the conversation so that it can continue. {note.instructions}"
        betas.append("compact-2026-01-12")
    return {"context_management": {"edits": edits}, "betas": betas}


def _tokens(value: int) -> Json:
    return {"type": "input_tokens", "value": value}


def is_summary(part: Part) -> bool:
    """A compaction block without content is a failed one, and changes nothing."""
    return part.block.get("type") == "compaction" and part.role == "assistant" and bool(part.block.get("content"))


def after_summary(slots: Sequence[Slot]) -> tuple[list[Slot], list[Slot]]:
    """The window from its last summary on, and the parts before it, which the provider ignores.

    What must always be present is said again after the summary's reply. Appending voids no thinking.
    """
    at = max(at for at, slot in enumerate(slots) if is_summary(slot.part))
    before, after = steps_of(slots[:at]), steps_of(slots[at:])
    spoken = sorted((step for step in before if step.speaker in ("person", "standing")), key=lambda step: step.n)
    ends = (opening_of(spoken), None if opening_of(after) else opening_of(spoken[::-1]))
    again = [
        slot
        for step in spoken
        if step in ends or step.is_pinned or step.speaker == "standing"
        for slot in step.slots
        if slot.part.ref
    ]
    gone = [slot for slot in slots[:at] if slot not in again]
    for slot in slots[:at]:
        if slot.part.pin and slot.part.role == "assistant" and slot.part.is_text:
            part = slot.part.model_copy(update={"role": "user", "extra": None})
            again.append(
                Slot(part := recast(part, "repair", text_block(f"[You said:] {part.block['text']}")), part.tokens)
            )
    place = len(after) - (len(after) > 1 and after[-1].speaker == "person")
    lead = _lead()
    restated = [Slot(lead, lead.tokens), *again] if again else []
    return [*slots_of(after[:place]), *restated, *slots_of(after[place:])], gone


def without_summaries(slots: Sequence[Slot]) -> list[Slot]:
    """For a rewrite of our own: a summary becomes plain text, since the provider would ignore all that precedes it."""
    if not any(is_summary(slot.part) for slot in slots):
        return list(slots)
    plain = []
    for slot in slots:
        if is_summary(slot.part):
            part = recast(slot.part, "repair", text_block(str(slot.part.block["content"])))
            plain.append(Slot(part.model_copy(update={"pin": False}), part.tokens, slot.new))
        elif slot.part != _lead():
            plain.append(slot)
    return slots_of(sorted(steps_of(plain), key=lambda step: step.n))


def _lead() -> Part:
    return added("repair", 0, _RESTATED)
