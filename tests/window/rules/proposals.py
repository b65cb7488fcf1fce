"""A session whose compressor may propose anything."""

from fourfold.core.turn import Outside, propose, sealed
from fourfold.core.window.replies import reply_for
from fourfold.core.write.admission import admit, ticket_for
from fourfold_schemas.turns import Turn
from tests.support.offline import NOW


def rewritten(session, change, messages=()):
    """Play a turn whose draft is a rewrite into `change(parts)`."""
    turn = Turn(turn_id="rewritten", messages=list(messages))
    session.commit(admit(session.state, turn, ticket_for(turn, 0, NOW, 0), NOW))
    task = propose(session.state, len(session.events), Outside())
    parts = task.draft.parts if task.draft.rewrite else session.state.window.parts + task.draft.parts
    draft = task.draft.model_copy(update={"rewrite": "a test", "parts": tuple(change(list(parts)))})
    session.commit(sealed(task.model_copy(update={"draft": draft}), session.state))
    return reply_for(session.state, session.events[-1])


def without(*refs):
    return lambda parts: [part for part in parts if part.ref not in refs]
