"""In the Responses format, a reasoning item and the items that came of it are refused without each other.

The tie is the `id` of those items, so one that has lost its reasoning is sent without its `id`.
"""

from collections.abc import Sequence

from fourfold.core.window.formats.responses_items import CUSTOM, FUNCTION
from fourfold.core.window.rules.review import Mend, Review
from fourfold_schemas.blocks import ItemBlock
from fourfold_schemas.window import Part

_REASON = "the provider would have refused the window"


def in_shape(review: Review) -> Mend | None:
    """A built-in tool's call and output have fixed shapes. If either was cut, both are sent as a function's.

    In another format every call is, and the other items leave.
    """
    if review.state.setup.format != "responses":
        if review.start or not any(part.fields("responses") for part in review.parts):
            return None
        return Mend(_REASON, [_plain(part) for part in review.parts if not ItemBlock.matches(part.block)])
    results = {part.as_result.call_id: part for part in review.fresh if part.is_result}
    cut = set()
    for call in (part for part in review.fresh if part.is_call and part.as_call.id in results):
        built_in = call.fields("responses").get("type", FUNCTION) not in (FUNCTION, CUSTOM)
        result = results[call.as_call.id]
        if built_in != bool(result.native) or (built_in and call.altered):
            cut.add(call.as_call.id)
    if not cut:
        return None
    return Mend(_REASON, [_plain(part) if _call_id(part) in cut else part for part in review.parts])


def reasoning_tied(review: Review) -> Mend | None:
    if review.state.setup.format != "responses":
        return None
    fresh, mended = review.fresh, []
    led = lost = False
    for at, part in enumerate(fresh):
        if part.role != "assistant" or (at and part.n > fresh[at - 1].n + 1):
            led = lost = False
        if review.rewritten and not led and review.state.withdrawn.has(part.n - 1):
            lost = True  # What was erased just before it may have been its reasoning.
        if _is_reasoning(part):
            led = _leads(fresh, at)
            lost = not led
            mended += [part] * led
        elif part.role == "assistant" and lost and _needs_id(part):
            mended += [_plain(part)] * part.is_call
        elif part.role == "assistant" and not led and (lost or review.rewritten):
            mended.append(_without_id(part))
        else:
            mended.append(part)
    return None if mended == list(fresh) else Mend(_REASON, [*review.parts[: review.start], *mended])


def _is_reasoning(part: Part) -> bool:
    return ItemBlock.matches(part.block) and ItemBlock(part.block).is_reasoning


def _leads(parts: Sequence[Part], at: int) -> bool:
    """Whether the reasoning was admitted, and the item that came next still follows as that item."""
    part = parts[at]
    following = parts[at + 1] if at + 1 < len(parts) else part
    if not part.tokens or (following.role, following.n) != ("assistant", part.n + 1):
        return False
    return _leads(parts, at + 1) if _is_reasoning(following) else bool(following.fields("responses"))


def _needs_id(part: Part) -> bool:
    """A built-in tool's item. `in_shape` makes a function's of a call, and the provider's own calls leave."""
    kind = str(part.fields("responses").get("type"))
    return kind.endswith("_call") and kind not in (FUNCTION, CUSTOM)


def _without_id(part: Part) -> Part:
    fields = part.fields("responses")
    if part.is_call and fields.get("type") in (FUNCTION, CUSTOM) and "id" in (part.native or ()):
        return part.model_copy(update={"native": {k: v for k, v in (part.native or {}).items() if k != "id"}})
    if part.is_text and ("id" in fields or part.native):
        kept = {key: value for key, value in fields.items() if key not in ("id", "status")}
        return part.model_copy(update={"native": None, "extra": {"responses": kept} if kept else None})
    return part


def _plain(part: Part) -> Part:
    return part.model_copy(update={"native": None, "extra": None}) if part.fields("responses") else part


def _call_id(part: Part) -> str | None:
    return part.as_call.id if part.is_call else part.as_result.call_id if part.is_result else None
