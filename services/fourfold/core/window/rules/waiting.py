"""Calls that have not ended: a result said `running`, or a server tool has yet to answer."""

from collections.abc import Sequence

from fourfold_schemas.blocks import ServerCallBlock, ServerResultBlock
from fourfold_schemas.window import Part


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
