"""A session without a server: the same pure steps that the workers run, one after another."""

from datetime import UTC, datetime

from fourfold.compressor.decision import compress
from fourfold.window.assembly import assemble
from fourfold.window.sealing import seal
from fourfold.window.state import evolve
from fourfold.writer.admission import admit, ticket_for
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import Failed, State
from fourfold_schemas.selection import Selection
from fourfold_schemas.turns import Reply, Turn

NOW = datetime(2027, 1, 1, tzinfo=UTC)


class Offline:
    """`select(state)` stands in for the selector, and `read(read, session)` for the isolator."""

    def __init__(self, select=None, read=None):
        self.state, self.events, self.messages, self.draft = State(), [], [], None
        self.select = select or (lambda state: Selection())
        self.read = read or (lambda read, session: Finding(status="not_found"))

    def commit(self, event):
        self.events.append(event)
        self.messages += getattr(event, "messages", ())
        self.state = evolve(self.state, event, len(self.events))

    def turn(self, messages=(), *, selection=None, answers=None, **fields):
        """Play one turn, whose `fields` are those of its body."""
        turn = Turn(**{"turn_id": f"t{len(self.events)}", "messages": list(messages), **fields})
        before = self.state, len(self.events), len(self.messages)
        try:
            return self._play(turn, selection, answers or {})
        finally:
            if turn.mode == "preview":
                self.state = before[0]
                del self.events[before[1] :], self.messages[before[2] :]

    def _play(self, turn, selection, answers):
        accepted = admit(self.state, turn, ticket_for(turn, len(self.events) + 1, NOW, 60), NOW)
        self.commit(accepted)
        if accepted.done:
            return Reply(turn_id=turn.turn_id)
        selection = selection or (Selection() if turn.mode == "append" else self.select(self.state))
        try:
            self.draft = compress(self.state, selection, answers)
            findings = [self.read(read, self) for read in self.draft.reads]
            windowed = seal(self.state, len(self.events), answers, selection, self.draft, findings)
        except FourfoldError as failure:
            self.commit(Failed(error=failure.error))
            raise
        self.commit(windowed)
        if turn.mode == "append":
            return Reply(turn_id=turn.turn_id)
        tokens = sum(size for claim, size in windowed.receipt.claims.items() if claim != "reply")
        return Reply(turn_id=turn.turn_id, tokens=tokens, request=assemble(self.state), receipt=windowed.receipt)
