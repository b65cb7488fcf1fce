"""What the other workers propose. A proposal for a turn that is no longer open changes nothing."""

from collections.abc import Awaitable, Callable

from fourfold.adapters.jetstream.inbox import Address
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.core.turn import sealed
from fourfold.core.window.replies import reply_for
from fourfold.core.window.state import evolve
from fourfold.workers.writer.progress import Progress
from fourfold.workers.writer.sequencer import Sequencer
from fourfold_schemas.errors import ErrorReply
from fourfold_schemas.handover import Note
from fourfold_schemas.log import Failed, Found, Noted, OpenTurn
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import Reply
from fourfold_schemas.work import CommitFinding, CommitNote, CommitTurn, FailTurn, Job


class Proposals:
    def __init__(self, sessions: Sessions, sequencer: Sequencer, progress: Progress) -> None:
        self._sessions, self._sequencer, self._progress = sessions, sequencer, progress

    async def window(self, task: CommitTurn) -> None:
        job = task.job
        if job.preview:
            state = await self._sessions.state_of(task.key, job)
            event = sealed(task, state)
            await self._previewed(task.key, job, reply_for(evolve(state, event, 0), event))
            return
        await self._if_open(
            task.key,
            job.ticket.attempt,
            lambda head, turn: self._progress.close(head, turn.ticket, sealed(task, head.state), job.ack),
        )

    async def failure(self, task: FailTurn) -> None:
        job = task.job
        error = task.error.model_copy(update={"stored": not job.preview})
        if job.preview:
            await self._previewed(task.key, job, ErrorReply(turn_id=job.ticket.turn_id, error=error))
            return
        await self._if_open(
            task.key,
            job.ticket.attempt,
            lambda head, turn: self._progress.close(head, turn.ticket, Failed(error=error), job.ack),
        )

    async def finding(self, task: CommitFinding) -> None:
        async def record(head: Head, turn: OpenTurn) -> None:
            if turn.plan is None or turn.joined is not None:
                return
            if task.index not in turn.found:
                head = await self._sessions.commit(head, Found(index=task.index, finding=task.finding))
            if len(turn.found.keys() | {task.index}) == len(turn.plan.tasks):
                await self._progress.advance(head)

        await self._if_open(task.key, task.attempt, record)

    async def note(self, task: CommitNote) -> None:
        async def record() -> None:
            head = await self._sessions.head(task.key)
            # The commit that it was written from is gone if the session was erased meanwhile.
            if not (head.state.turns and await self._sessions.log.get(task.key, task.seq)):
                return
            latest, then = head.state.ahead or Note(), (await self._sessions.at(task.key, task.seq)).state
            is_kept = latest.through < task.note.through and then.withdrawn == head.state.withdrawn
            if is_kept or task.cost:
                await self._sessions.commit(head, Noted(note=task.note if is_kept else latest, cost=task.cost))

        await self._sequencer.exclusively(Address(task.key.tenant, task.key.name), record)

    async def _previewed(self, key: Key, job: Job, reply: Reply | ErrorReply) -> None:
        await self._progress.reply(key.tenant, key.name, reply, job.ticket.digest, job.ticket.attempt, job.ack)

    async def _if_open(self, key: Key, attempt: int, act: Callable[[Head, OpenTurn], Awaitable[None]]) -> None:
        """Act on the turn if it is still the open one, and then start whichever turn waited behind it."""
        address = Address(key.tenant, key.name)

        def is_open(head: Head | None) -> bool:
            return bool(head and head.state.open and head.state.open.ticket.attempt == attempt)

        async def step() -> None:
            head = self._sessions.cached(key)
            head = head if head and is_open(head) else await self._sessions.head(key)
            if head.state.open and is_open(head):
                await act(head, head.state.open)
            head = self._sessions.cached(key) or await self._sessions.head(key)
            if head.state.turns:  # An erased log may no longer be the session's.
                await self._sequencer.drain(address, head)

        await self._sequencer.exclusively(address, step)
