"""Chat Completions takes any call id, and the Messages API few. A session that changes format may hold the others."""

import hashlib

from fourfold.core.window.rules.review import Mend, Review, repair


def valid_ids(review: Review) -> Mend | None:
    refused = review.format.NOT_IN_CALL_ID
    if review.start or refused is None:
        return None
    calls = [part for part in review.parts if part.is_call and refused.search(part.as_call.id)]
    if not calls:
        return None
    ids = {call.as_call.id: f"call_{hashlib.sha256(call.as_call.id.encode()).hexdigest()[:24]}" for call in calls}
    parts = []
    for part in review.parts:
        if part.is_call and (old := part.as_call.id) in ids:
            changes = {"block": part.block | {"id": ids[old]}, "call": part.call or old, "altered": bool(part.native)}
            part = part.model_copy(update=changes)
        elif part.is_result and (old := part.as_result.call_id) in ids:
            part = part.model_copy(update={"block": part.as_result.answering(ids[old])})
        parts.append(part)
    return repair("A tool call's id was invalid in this format, and was changed.", parts, calls)
