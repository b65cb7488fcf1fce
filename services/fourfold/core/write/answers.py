"""Results for the own tools that the writer serves. The selector answers searches."""

from collections.abc import Awaitable, Callable, Sequence

from fourfold.core.ports import Log
from fourfold.core.window.findings import delegate_answer
from fourfold.core.window.frame import room
from fourfold.core.window.own_tools import own_calls
from fourfold.core.window.references import page
from fourfold.core.write.admission import scratchpad_text, subtasks
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.isolation import MAX_SUBTASKS
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import MAX_SCRATCHPAD
from fourfold_schemas.window import Answer, Part

MAX_PAGE = 8000
"""Raw tokens of one page of a reference."""

RunMemory = Callable[[Key, State, Sequence[Part], bool], Awaitable[dict[str, Answer]]]
"""Runs calls of the memory tool, and writes nothing if it is told that this is a preview."""


async def answers_for(log: Log, run_memory: RunMemory, key: Key, state: State) -> dict[str, Answer]:
    turn = state.open
    if turn is None or turn.ticket.mode == "append" or not (calls := own_calls(state)):
        return {}
    answers: dict[str, Answer] = {}
    # The pages of one step share a quarter of the room, so that they arrive whole.
    limit = min(MAX_PAGE, room(state, state.window.frame) // 4 // len(calls))
    for own, call in calls:
        id = call.as_call.id
        if own == "recall" and call.as_call.input.get("ref"):
            answers[id] = await _recall(log, key, state, call, limit)
        elif own == "scratchpad":
            refusal = Answer(content=f"Give text, of up to {MAX_SCRATCHPAD} characters.", is_error=True)
            answers[id] = refusal if scratchpad_text(call) is None else Answer(content="Saved.")
        elif own == "delegate":
            answers[id] = _delegated(state, call)
    if commands := [call for own, call in calls if own == "memory"]:
        answers |= await run_memory(key, state, commands, turn.ticket.mode == "preview")
    return answers


async def _recall(log: Log, key: Key, state: State, call: Part, limit: int) -> Answer:
    ref, offset = str(call.as_call.input["ref"])[:40], str(call.as_call.input.get("offset") or 0)
    blocks = await log.reference(key, state, ref)
    if blocks is None:
        return Answer(content="This conversation has no such ref. Try a query.", is_error=True)
    if not (offset.isdecimal() and len(offset) < 12):
        return Answer(content="offset is a whole number from 0.", is_error=True)
    return page(ref.strip(), blocks, int(offset), limit)


def _delegated(state: State, call: Part) -> Answer:
    try:
        tasks = subtasks(call)
    except FourfoldError as refusal:
        return Answer(content=refusal.error.message, is_error=True)
    turn = state.open
    if turn and turn.plan and turn.joined and call.as_call.id in turn.plan.calls:
        mine = [found for id, found in zip(turn.plan.calls, turn.joined, strict=True) if id == call.as_call.id]
        return delegate_answer(tasks, mine)
    if turn and turn.ticket.mode == "preview":
        return Answer(content="Subtasks do not run in a preview.", is_error=True)
    return Answer(content=f"One step may start up to {MAX_SUBTASKS} subtasks. Ask again.", is_error=True)
