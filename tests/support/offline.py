"""A session without a server, on the stages that the workers run."""

from datetime import UTC, datetime

from fourfold.core.turn import LocalSession, Outside
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.isolation import Finding
from fourfold_schemas.selection import Selection
from fourfold_schemas.turns import Turn

NOW = datetime(2027, 1, 1, tzinfo=UTC)


class Offline(LocalSession):
    """`select(state)` stands in for the selector, and `read(read, session)` for the isolator."""

    def __init__(self, select=None, read=None):
        super().__init__()
        self.messages = []
        self.select = select or (lambda state: Selection())
        self.read = read or (lambda read, session: Finding(status="not_found"))

    @property
    def draft(self):
        return self.proposal and self.proposal.draft

    def commit(self, event):
        self.messages += getattr(event, "messages", ())
        super().commit(event)

    def turn(self, messages=(), *, selection=None, answers=None, **fields):
        """Play one turn, whose `fields` are those of its body."""
        turn = Turn(**{"turn_id": f"t{len(self.events)}", "messages": list(messages), **fields})

        def select(state):
            return selection or (Selection() if turn.mode == "append" else self.select(state))

        before = self.state, len(self.events), len(self.messages)
        try:
            reply = self.play(turn, NOW, Outside(answers or {}, select, lambda read: self.read(read, self)))
        finally:
            if turn.mode == "preview":
                self.state = before[0]
                del self.events[before[1] :], self.messages[before[2] :]
        if isinstance(reply, ErrorReply):
            raise FourfoldError(reply.error)
        return reply
