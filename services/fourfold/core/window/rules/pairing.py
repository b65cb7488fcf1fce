"""Each call is answered at the start of the next message, and each result answers a call that is open."""

from fourfold.core.window.content import block_tokens, recast, text_block
from fourfold.core.window.intake import NO_RESULT, result_for, stray_text
from fourfold.core.window.rules.review import Mend, Review, repair, turns_of
from fourfold_schemas.window import Answer, Part


def paired(review: Review) -> Mend | None:
    earlier, fresh = review.parts[: review.start], review.fresh
    called = {part.as_call.id for part in fresh if part.is_call}
    late = any(part.is_result and part.as_result.call_id not in called for part in fresh)
    latest = {part.as_result.call_id: part for part in earlier if part.is_result} if late else {}
    running = {id for id, part in latest.items() if part.as_result.is_running}
    mended: list[Part] = []
    calls: dict[str, Part] = {}
    for turn in turns_of(fresh):
        if turn[0].role == "assistant":
            calls = {part.as_call.id: part for part in turn if part.is_call}
            mended += turn
            continue
        results, rest = [], []
        for part in turn:
            if not part.is_result:
                rest.append(part)
            elif calls.pop(id := part.as_result.call_id, None) or id in running:
                (running.add if part.as_result.is_running else running.discard)(id)
                results.append(part)
            else:
                rest.append(recast(part, "repair", text_block(stray_text(part))))
        mended += [*results, *(_result(call, NO_RESULT) for call in calls.values()), *rest]
        calls = {}
    mended += (_result(call, NO_RESULT) for call in calls.values())
    if mended == list(fresh):
        return None
    touched = [old for old, new in zip(fresh, mended, strict=False) if old is not new and old.is_result]
    return repair("Tool calls and results were out of step, and were put in order.", [*earlier, *mended], touched)


def endings_shown(review: Review) -> Mend | None:
    """A call that has ended must not seem to run on because its last result left."""
    if review.start or not any(part.is_result and part.as_result.is_running for part in review.parts):
        return None
    shown = {part.as_result.call_id: at for at, part in enumerate(review.parts) if part.is_result}
    last = {part.as_result.call_id: part for part in review.uncut if part.is_result}
    parts, touched = list(review.parts), []
    for id, at in shown.items():
        if parts[at].as_result.is_running and not (end := last.get(id, parts[at])).as_result.is_running:
            status = "failed" if end.as_result.is_error else end.block.get("status", "completed")
            block = parts[at].block | {"status": status, "content": f"[It {status}; the result is stored as {end.ref}]"}
            touched.append(parts[at])
            parts[at] = recast(parts[at], "cleared", block)
    return (
        repair("A call's last result left the window, so its first says how it ended.", parts, touched)
        if touched
        else None
    )


def _result(call: Part, answer: Answer) -> Part:
    block = result_for(call, answer)
    return Part(role="user", kind="repair", n=call.n, block=block, tokens=block_tokens(block))
