"""Calls that have not ended: a result said `running`, or a server tool has yet to answer.

While a server call waits, the user's side may hold nothing but results.
"""

from collections.abc import Sequence

from fourfold.core.window.content import added, compact_json, recast, reworded, text_block
from fourfold.core.window.rules.review import Mend, Review, edit, repair, turns_of
from fourfold_schemas.blocks import ServerCallBlock, ServerResultBlock
from fourfold_schemas.window import Part

_RENEWED = ("scratchpad", "context")
_MEANWHILE = "[What follows arrived while the next reply's tools were running.]"


def open_calls(parts: Sequence[Part]) -> set[str]:
    """The ids of the calls that are still running or paused. Their steps must stay.

    They are those of client calls and server calls. A call that paused code has made is open for as long as that code.
    """
    running: set[str] = set()
    paused: dict[str, list[str]] = {}
    replied = False
    for part in parts:
        if part.is_result:
            (running.add if part.as_result.is_running else running.discard)(part.as_result.call_id)
        elif part.is_call:
            paused.get(part.as_call.runner or "", []).append(part.as_call.id)
        elif part.role == "user":
            if replied and part.ref:  # The provider resumes a call only for results, so this one was given up.
                paused.clear()
        elif ServerCallBlock.matches(part.block):
            paused[ServerCallBlock(part.block).id] = []
        elif paused and ServerResultBlock.matches(part.block):
            paused.pop(ServerResultBlock(part.block).call_id, None)
        replied = part.role == "assistant" or (replied and not part.is_result)
    return running.union(paused, *paused.values())


def running_kept(review: Review) -> Mend | None:
    """A running call that left comes back with a short result, since its later results must have a call to answer."""
    if review.start or not any(part.is_result and part.as_result.is_running for part in review.uncut):
        return None
    gone = open_calls(review.uncut) - {part.as_call.id for part in review.parts if part.is_call}
    first = {part.as_result.call_id: part for part in reversed(review.uncut) if part.is_result}
    calls = [part for part in review.uncut if part.is_call and part.as_call.id in gone and not part.as_call.runner]
    parts = list(review.parts)
    for call in calls:
        result = first[call.as_call.id]
        replies = (at for at, part in enumerate(parts) if part.role == "assistant" and part.n > call.n)
        at = next(replies, len(parts))
        parts[at:at] = [call, reworded(result, "cleared", f"[Running; this result is stored as {result.ref}]")]
    return Mend("a call is still running", parts) if calls else None


def server_calls_paired(review: Review) -> Mend | None:
    """A server call that was given up, or a server result without its call, is told as text."""
    if not _involves_server(review):
        return None
    parts = review.parts
    called = {ServerCallBlock(part.block).id for part in parts if ServerCallBlock.matches(part.block)}
    answered = {ServerResultBlock(part.block).call_id for part in parts if ServerResultBlock.matches(part.block)}
    sound = called & (answered | open_calls(parts))
    lost = {part.as_call.id for part in parts if part.is_call and part.as_call.runner not in (None, *sound)}
    mended, touched = [], []
    for part in parts:
        block = part.block
        if (part.is_call and part.as_call.id in lost) or (part.is_result and part.as_result.call_id in lost):
            touched.append(part)
        elif ServerCallBlock.matches(block) and ServerCallBlock(block).id not in sound:
            text = f"[Interrupted, with no result: {ServerCallBlock(block).name} {compact_json(block.get('input'))}]"
            mended.append(recast(part, "repair", text_block(text)))
            touched.append(part)
        elif ServerResultBlock.matches(block) and ServerResultBlock(block).call_id not in sound:
            mended.append(recast(part, "repair", text_block(f"[A server tool's result is stored as {part.ref}.]")))
            touched.append(part)
        else:
            mended.append(part)
    if not touched:
        return None
    if mended[-1].role == "assistant" and mended[-1].is_text:
        mended.append(added("repair", review.state.messages, "[Continue.]"))
    return repair("A server tool's call or result had lost its other half, so it is shown as text.", mended, touched)


def only_results(review: Review) -> Mend | None:
    """Words that arrive while a server call waits go before the reply that made it. Retrieved text is left out."""
    if not _involves_server(review):
        return None
    turns, since = turns_of(review.parts), 0
    moved: list[Part] = []
    dropped: list[Part] = []
    waiting: set[str] = set()
    for at, turn in enumerate(turns):
        if turn[0].role == "assistant":
            since = since if waiting else at
            waiting.update(call.id for call in ServerCallBlock.among(part.block for part in turn))
            waiting.difference_update(result.call_id for result in ServerResultBlock.among(p.block for p in turn))
        elif waiting and since and (words := [part for part in turn if _interrupts(part, review)]):
            turn[:] = [part for part in turn if not _interrupts(part, review)]
            # In a window that only grows, these would cost a rewrite, and the next turn brings them again.
            spared = [part for part in words if review.start and (part.sources or part.kind in _RENEWED)]
            words = [part for part in words if part not in spared]
            lead = [added("repair", words[0].n, _MEANWHILE)] if any(part.ref for part in words) else []
            turns[since - 1] += [*lead, *words]
            moved, dropped = moved + words, dropped + spared
    parts = [part for turn in turns for part in turn]
    if moved:
        return repair("Text arrived while a server tool was waiting, so it was put before that reply.", parts, moved)
    kinds = dict.fromkeys(part.kind for part in dropped)
    return (
        Mend("", parts, [edit("dropped", f"{kind}, as a server tool waits", ()) for kind in kinds]) if kinds else None
    )


def _interrupts(part: Part, review: Review) -> bool:
    return not part.is_result and (part.role == "user" or not review.frame.system_role)


def _involves_server(review: Review) -> bool:
    return any(
        ServerCallBlock.matches(part.block) or ServerResultBlock.matches(part.block) or "caller" in part.block
        for part in review.fresh
    )
