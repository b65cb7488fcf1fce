"""The rule book. Every window passes through it before it is committed, whatever was proposed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from fourfold.core.window.rules.call_ids import valid_ids
from fourfold.core.window.rules.citations import renumbered
from fourfold.core.window.rules.context import newest_context
from fourfold.core.window.rules.limits import size_of_parts
from fourfold.core.window.rules.media_limits import within_media_limits
from fourfold.core.window.rules.offered_tools import offered
from fourfold.core.window.rules.omissions import unnamed
from fourfold.core.window.rules.pairing import endings_shown, paired
from fourfold.core.window.rules.request_size import within_size
from fourfold.core.window.rules.response_items import in_shape, reasoning_tied
from fourfold.core.window.rules.review import Mend, Review, Rule, reply_start
from fourfold.core.window.rules.system_messages import placed
from fourfold.core.window.rules.thinking import unvoided
from fourfold.core.window.rules.tool_references import declared_and_alone
from fourfold.core.window.rules.untouchable import untouched
from fourfold.core.window.rules.waiting import only_results, running_kept, server_calls_paired
from fourfold_schemas.log import State
from fourfold_schemas.window import Answer, Draft, Part

RULES: tuple[Rule, ...] = (
    newest_context,
    untouched,
    declared_and_alone,
    running_kept,
    endings_shown,
    paired,
    server_calls_paired,
    within_media_limits,
    within_size,
    only_results,
    placed,
    valid_ids,
    in_shape,
    reasoning_tied,
    in_shape,
    renumbered,
    offered,
)
"""In an order in which no mend breaks a rule before it, but for the one that therefore comes twice."""

_WITHOUT_REQUEST: tuple[Rule, ...] = (newest_context, untouched, running_kept, endings_shown, renumbered, offered)
"""For an append. These need what it replaces, and the others can wait for the next request."""


def conformed(state: State, answers: Mapping[str, Answer], draft: Draft) -> Draft:
    """`draft` as the provider takes it. A mend of what was sent before makes it a rewrite."""
    window, final = state.window, state.open is None or state.open.ticket.mode != "append"
    frame, proposed = draft.frame or window.frame, draft.parts if draft.rewrite else window.parts + draft.parts
    same_rules = (frame.layout, frame.model) == (window.frame.layout, window.frame.model)
    sent = 0 if draft.rewrite or window.stale else window.handed
    size = (window.size if sent else 0) + size_of_parts(proposed[sent:])
    start = reply_start(proposed, sent) if same_rules else 0
    review = Review(
        state, answers, frame, proposed, start, draft.outside, size, rewritten=bool(draft.rewrite or window.stale)
    )
    reason, edits, warnings = draft.rewrite, list(draft.edits), list(draft.warnings)
    last: Rule = partial(unvoided, proposed=proposed, rewritten=bool(draft.rewrite))
    for rule in (*(RULES if final else _WITHOUT_REQUEST), last):
        if mend := rule(review):
            review = _after(review, mend)
            edits += mend.edits
            warnings += filter(None, [mend.warning])
            if not reason and window.parts and (mend.frame or _shared(window.parts, mend.parts) < len(window.parts)):
                reason = mend.reason
    return draft.model_copy(
        update={
            "rewrite": reason,
            "parts": tuple(review.parts if reason else review.parts[len(window.parts) :]),
            "frame": None if review.frame == window.frame else review.frame,
            "outside": review.outside,
            "edits": (*edits, *unnamed(review, edits, bool(reason))),
            "warnings": tuple(warnings),
            "size": review.size,
            "settled": record_end(review.parts) if reason else sent,
        }
    )


def record_end(parts: Sequence[Part]) -> int:
    """How many parts there are up to the end of the record. Most rewrites leave those as they are."""
    return next((at for at in range(len(parts), 0, -1) if parts[at - 1].kind == "note"), 0)


def _after(review: Review, mend: Mend) -> Review:
    same = _shared(review.parts, mend.parts)
    size = review.size - size_of_parts(review.parts[same:]) + size_of_parts(mend.parts[same:])
    start = min(review.start, reply_start(mend.parts, same + 1 if same < len(mend.parts) else same))
    frame, outside = mend.frame or review.frame, review.outside + mend.outside
    return replace(review, parts=mend.parts, frame=frame, start=start, size=size, outside=outside)


def _shared(before: Sequence[Part], after: Sequence[Part]) -> int:
    pairs = enumerate(zip(before, after, strict=False))
    return next((at for at, (old, new) in pairs if old is not new and old != new), min(len(before), len(after)))
