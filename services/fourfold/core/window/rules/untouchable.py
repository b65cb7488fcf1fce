"""Some results are read by a program before any model sees them, so they stay exactly as they were published."""

from fourfold.core.window.content import inner
from fourfold.core.window.rules.review import Mend, Review, repair
from fourfold_schemas.blocks import BrowserStateBlock, ToolReferenceBlock
from fourfold_schemas.window import Part

_ALTERED = ("compact", "excerpt", "finding", "cleared")


def is_untouchable(result: Part, call: Part | None) -> bool:
    """Whether a result may only leave together with its call: never minified, folded, excerpted or cleared.

    Such a result goes to the model's running code, or is the browser's state and nothing else, or loads tools.
    """
    if call is not None and call.as_call.runner:
        return True
    blocks = inner(result.block)
    return any(map(ToolReferenceBlock.matches, blocks)) or (
        bool(blocks) and all(map(BrowserStateBlock.matches, blocks))
    )


def untouched(review: Review) -> Mend | None:
    """Put back any such result that was altered, and any call that running code made."""
    calls = {part.as_call.id: part for part in review.fresh if part.is_call}

    def is_suspect(part: Part) -> bool:
        call = part if part.is_call else calls.get(part.as_result.call_id) if part.is_result else None
        return call is not None and bool(call.as_call.runner or call.block.get("toolset_name"))

    suspects = [at for at, part in enumerate(review.fresh, review.start) if part.kind in _ALTERED and is_suspect(part)]
    if not suspects:
        return None
    originals = {(part.ref, part.type): part for part in review.uncut}
    parts, restored = list(review.parts), []
    for at in suspects:
        original = originals.get((parts[at].ref, parts[at].type))
        if original is None or original == parts[at]:
            continue
        if original.as_call.runner if original.is_call else is_untouchable(original, calls[original.as_result.call_id]):
            parts[at] = original
            restored.append(original)
    return repair("A result that a program reads was put back whole.", parts, restored) if restored else None
