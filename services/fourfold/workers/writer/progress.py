"""Moving an open turn on: dispatch, fan-out, deadlines and the reply.

Every step follows from the committed state and goes out under a fixed id, so any replica may repeat any of them.
"""

from datetime import UTC, datetime, timedelta

from cachetools import LRUCache

from fourfold import telemetry
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.failures import going_on
from fourfold.adapters.jetstream.inbox import Inbox
from fourfold.adapters.jetstream.responses import Response
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.core.isolate.join import joined
from fourfold.core.ports import Log
from fourfold.core.turn import after_write
from fourfold.core.window.replies import reply_for
from fourfold.core.window.state import RECENT, evolve
from fourfold.core.write.answers import answers_for
from fourfold.workers.writer.memory import Memories
from fourfold_schemas import subjects
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.log import Accepted, Event, Failed, Joined, OpenTurn, State, Ticket
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import Reply
from fourfold_schemas.window import Answer
from fourfold_schemas.work import Job, RunSubtask


def overdue(ticket: Ticket) -> bool:
    return ticket.deadline <= datetime.now(UTC)


def too_late(stored: bool) -> FourfoldError:
    message = "The workers did not finish the turn in time. Send the same turn_id to try again."
    return FourfoldError.of("deadline_exceeded", message, stored=stored)


class Progress:
    def __init__(
        self, bus: Bus, sessions: Sessions, log: Log, inbox: Inbox, memories: Memories, turn_timeout: float
    ) -> None:
        self._bus, self._sessions, self._log, self._inbox = bus, sessions, log, inbox
        self._memories, self._turn_timeout = memories, turn_timeout
        self._remembered: LRUCache[int, bool] = LRUCache(4096)
        self._sent: LRUCache[tuple[int, bool], bool] = LRUCache(20_000)
        """Attempts whose subtasks (True) or job (False) are queued. A slow turn outlasts the queue's own deduping."""

    async def accepted(self, head: Head, ticket: Ticket) -> None:
        """Do what a turn that was just stored calls for."""
        await self.notice(head)
        if head.state.open:
            await self.advance(head)
            await self.remember(head)
        else:
            await self._announce(head, reply_for(head.state, head.event), ticket)

    async def notice(self, head: Head) -> None:
        if isinstance(head.event, Accepted) and head.event.withdrawn:
            await self._memories.withdraw(head, head.event.withdrawn)
        with going_on("writer", "No facts are extracted from a turn.", sequence=head.seq):
            await self._memories.notice(head.key, head.state)

    async def advance(self, head: Head) -> None:
        """Take the open turn's next step."""
        if (turn := head.state.open) is None:
            return
        ticket = turn.ticket
        if turn.plan and turn.joined is None:
            await self._fan_out(head, turn, len(turn.plan.tasks))
        elif overdue(ticket):
            await self.close(head, ticket, Failed(error=too_late(stored=True).error))
        elif (ticket.attempt, False) not in self._sent or not await self._bus.has_hop(head.key):
            job = Job(ticket=ticket, seq=head.seq, ack=self._inbox.ack_of(ticket.attempt), weight=head.size)
            await self.dispatch(head.key, head.state, job)
            self._sent[ticket.attempt, False] = True

    async def dispatch(self, key: Key, state: State, job: Job) -> None:
        answers: dict[str, Answer] = {}
        with going_on("writer", "A turn's calls of own tools get no results.", sequence=job.seq):
            answers = await answers_for(self._log, self._memories.answer, key, state)
        await self._bus.send(after_write(key, job, answers), id=str(job.ticket.attempt))

    async def close(self, head: Head, ticket: Ticket, event: Event, ack: str | None = None) -> None:
        reply = reply_for(evolve(head.state, event, 0), event)  # A window that cannot be sent must not be committed.
        await self._announce(await self._sessions.commit(head, event), reply, ticket, ack)

    async def reply(
        self, tenant: str, session: str, reply: Reply | ErrorReply, digest: str, seq: int, ack: str | None = None
    ) -> None:
        """Answer the inbox message at `seq`, and only then let go of it."""
        turn = subjects.token(reply.turn_id) if reply.turn_id else subjects.UNNAMED_TURN
        await self._bus.reply(subjects.windows(tenant, session, turn), Response.of(reply), digest)
        await self._inbox.done(seq, ack)
        telemetry.record_turn(reply.error.type if isinstance(reply, ErrorReply) else "ok")

    async def remember(self, head: Head) -> None:
        """Index the outcome that is halfway out of the state. This must come before the session's next turn.

        While a turn is open, it is the one that will be due at its end, so that no reply or next turn waits for it.
        """
        back, recent = RECENT // 2 - bool(head.state.open), head.state.recent
        if len(recent) >= back and (due := recent[-back]).seq not in self._remembered:
            await self._sessions.remember(head.key, due)
            self._remembered[due.seq] = True

    async def _announce(self, head: Head, reply: Reply | ErrorReply, ticket: Ticket, ack: str | None = None) -> None:
        await self.reply(head.key.tenant, head.key.name, reply, ticket.digest, ticket.attempt, ack)
        if isinstance(reply, Reply) and reply.receipt:
            telemetry.record_receipt(reply.receipt)
        await self.remember(head)

    async def _fan_out(self, head: Head, turn: OpenTurn, count: int) -> None:
        ticket = turn.ticket
        missing = [index for index in range(count) if index not in turn.found]
        if missing and not overdue(ticket):
            for index in missing if (ticket.attempt, True) not in self._sent else ():
                task = RunSubtask(
                    key=head.key, seq=head.seq, attempt=ticket.attempt, index=index, deadline=ticket.deadline
                )
                await self._bus.send(task, id=f"{ticket.attempt}.{index}")
            self._sent[ticket.attempt, True] = True
            return
        deadline = datetime.now(UTC) + timedelta(seconds=self._turn_timeout)
        event = Joined(findings=joined(turn.plan.tasks if turn.plan else (), turn.found), deadline=deadline)
        if ticket.mode == "delegate":
            await self.close(head, ticket, event)
        else:
            await self.advance(await self._sessions.commit(head, event))
