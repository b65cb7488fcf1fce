"""The fold from commits to state. Every worker, and replay, reads a log through it."""

from typing import Any, assert_never

from fourfold.core.window.calibration import repriced
from fourfold.core.window.withdrawal import FORGOTTEN, after_withdrawal, blanked, is_reply
from fourfold_schemas.log import (
    Accepted,
    Erased,
    Event,
    Failed,
    Found,
    Joined,
    Noted,
    OpenTurn,
    Outcome,
    Revised,
    State,
    Ticket,
    Windowed,
    Withdrawn,
)
from fourfold_schemas.window import Window

RECENT = 16
"""Outcomes that the state keeps. Older ones are in the keys stream."""


def evolve(state: State, event: Event, seq: int) -> State:
    """The state after `event`, which was committed at `seq`."""
    if isinstance(event, Erased):
        return State(cursor=event.cursor)
    if isinstance(event, Noted):
        costs = (*state.note_costs, event.cost) if event.cost else state.note_costs
        return state.model_copy(update={"ahead": event.note, "note_costs": costs})
    if isinstance(event, Withdrawn):
        return after_withdrawal(state, event)
    if isinstance(event, Revised):
        window = state.window.model_copy(update={"stale": "a message was erased"})
        return state.model_copy(update={"window": window, "ahead": None}) if event.done else state
    if isinstance(event, Accepted):
        return _accepted(state, event, seq)
    turn = state.open
    if turn is None:
        raise ValueError(f"Commit {seq} continues a turn that is not open.")
    changes: dict[str, Any]
    match event:
        case Found():
            changes = {"open": turn.model_copy(update={"found": turn.found | {event.index: event.finding}})}
        case Joined() if turn.ticket.mode == "delegate":
            changes = _closed(state, turn.ticket, seq)
        case Joined():
            ticket = turn.ticket.model_copy(update={"deadline": event.deadline})
            changes = {"open": OpenTurn(ticket=ticket, plan=turn.plan, joined=event.findings)}
        case Windowed():
            window = _windowed(state.window, event, handed_out=turn.ticket.mode != "append")
            changes = _closed(state, turn.ticket, seq) | {"pending": (), "window": window}
            changes |= {"note_costs": ()} if event.receipt.note_costs else {}
        case Failed():
            changes = _closed(state, turn.ticket, seq, retry=event.error.transient)
        case _:
            assert_never(event)
    return state.model_copy(update=changes)


def _accepted(state: State, event: Accepted, seq: int) -> State:
    if restart := event.restart:
        state = state.model_copy(update={"window": restart.window, "pending": restart.pending, "ahead": None})
    setup, window, messages = event.setup or state.setup, state.window, event.messages
    if gone := event.withdrawn:
        state = state.model_copy(update={"withdrawn": state.withdrawn | gone})
        messages = tuple(blanked(one, FORGOTTEN) if gone.has(one.n) else one for one in messages)
    if state.forgetting and any(map(is_reply, event.messages)):
        state = state.model_copy(update={"forgetting": False})
    if event.prices:
        window = repriced(window, event.prices)
    if window.parts and ((event.prompt and not event.reads_the_same) or setup.format != state.setup.format):
        window = window.model_copy(update={"stale": "the system prompt, tools or format changed"})
    changes: dict[str, Any] = {
        "cursor": event.ticket.attempt,
        "turns": state.turns + 1,
        "messages": state.messages + len(event.messages),
        "setup": setup,
        "prompt": event.prompt or state.prompt,
        "pending": state.pending + messages,
        "window": window,
        "context": event.context or state.context,
        "open": OpenTurn(ticket=event.ticket, plan=event.plan),
    }
    return state.model_copy(update=changes | (_closed(state, event.ticket, seq) if event.done else {}))


def _windowed(window: Window, event: Windowed, handed_out: bool) -> Window:
    draft = event.draft
    parts = draft.parts if draft.rewrite else window.parts + draft.parts
    return Window(
        frame=draft.frame or window.frame,
        parts=parts,
        carry=draft.carry or window.carry,
        outside=draft.outside,
        stale=None if handed_out else draft.rewrite or window.stale,
        sent=event.sent if handed_out else window.sent,
        handed=(len(parts) if handed_out else 0 if draft.rewrite else window.handed) if draft.size else 0,
        size=draft.size if handed_out else window.size,
        settled=draft.settled,
    )


def _closed(state: State, ticket: Ticket, seq: int, retry: bool = False) -> dict[str, Any]:
    outcome = Outcome(turn_id=ticket.turn_id, digest=ticket.digest, mode=ticket.mode, seq=seq, retry=retry)
    return {"open": None, "recent": (*state.recent[1 - RECENT :], outcome)}
