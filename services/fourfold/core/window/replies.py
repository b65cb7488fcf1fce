"""The reply that a turn's last commit stands for. The first reply and every repeat are built here."""

from fourfold.core.window.assembly import assemble
from fourfold_schemas.errors import ErrorReply
from fourfold_schemas.log import Event, Failed, Joined, State, Windowed
from fourfold_schemas.turns import Reply


def reply_for(state: State, event: Event | None) -> Reply | ErrorReply:
    """`state` is the one after `event`, which ended a turn."""
    outcome = state.recent[-1]
    match event:
        case Failed(error=error):
            return ErrorReply(turn_id=outcome.turn_id, error=error)
        case Joined(findings=findings):
            return Reply(turn_id=outcome.turn_id, findings=findings)
        case Windowed(receipt=receipt) if outcome.mode != "append":
            return Reply(turn_id=outcome.turn_id, tokens=receipt.tokens, request=assemble(state), receipt=receipt)
    return Reply(turn_id=outcome.turn_id)
