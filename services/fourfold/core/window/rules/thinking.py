"""Thinking is signed together with the tools and all that precedes it, so none may follow an edit."""

from collections.abc import Sequence

from fourfold.core.window.rules.review import Mend, Review
from fourfold_schemas.window import Frame, Part


def unvoided(review: Review, proposed: Sequence[Part], rewritten: bool) -> Mend | None:
    """`proposed` is the window before any mend. Dropping the newest thinking leaves no gap, so the rest stays valid."""
    window, parts = review.state.window, review.parts
    reframed = _tools(review.frame) != _tools(window.frame)
    if not (review.model.binds_thinking and (rewritten or reframed or window.stale or parts is not proposed)):
        return None
    edited = 0 if reframed else _intact(proposed, parts)
    if parts and parts[0].type != "compaction":  # Thinking after the provider's summary is bound to that alone.
        edited = 0 if window.stale else min(edited, _intact(window.parts, parts))
    while 0 < edited < len(parts) and parts[edited - 1].is_thinking and parts[edited].role != "assistant":
        edited -= 1  # A reply may not end with thinking.
    kept = [*parts[:edited], *(part for part in parts[edited:] if not part.is_thinking)]
    return Mend(window.stale or "the tools on offer changed", kept) if len(kept) < len(parts) else None


def _intact(before: Sequence[Part], after: Sequence[Part]) -> int:
    """How many parts of `after` precede its first difference from `before`. Thinking may have left in between."""
    seen = (part for part in before if not part.is_thinking)
    for at, part in enumerate(after):
        if not part.is_thinking and (old := next(seen, part)) is not part and _sent(old) != _sent(part):
            return at
    return len(after)


def _sent(part: Part) -> object:
    return part.role, part.block, part.extra


def _tools(frame: Frame) -> object:
    return frame.tools, frame.deferred, frame.own_tools
