"""Each move's plain fallback, as the delivery layer calls it."""

from collections.abc import Awaitable, Callable

from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.dispatch import Fallback
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.core.offload import offload
from fourfold.core.turn import plainly_compressed, plainly_isolated, plainly_selected
from fourfold_schemas.work import CommitTurn, CompressTurn, IsolateTurn, SelectTurn, TurnTask

SELECT_SHARE, COMPRESS_SHARE = 0.6, 0.5
"""Of the time that a turn has left. The selector may spend half of it waiting for the index."""


class Fallbacks:
    def __init__(self, bus: Bus, sessions: Sessions) -> None:
        self._bus, self._sessions = bus, sessions

    def select(self) -> Fallback[SelectTurn]:
        async def handle(task: SelectTurn) -> None:
            await self._send(plainly_selected(task, await self._sessions.state_of(task.key, task.job)))

        return Fallback(handle, lambda left: left * SELECT_SHARE)

    def compress(self) -> Fallback[CompressTurn]:
        async def handle(task: CompressTurn) -> None:
            await self._send(await self._plain(task))

        return Fallback(handle, lambda left: left * COMPRESS_SHARE)

    def isolate(self) -> Fallback[IsolateTurn]:
        """The isolator keeps its own time, and stops just before this."""
        return Fallback(lambda task: self._send(plainly_isolated(task)), lambda left: left - min(left / 15, 1.5))

    def write(self, commit: Callable[[CommitTurn], Awaitable[None]]) -> Fallback[CommitTurn]:
        """For a proposal that cannot be made into a request."""

        async def handle(task: CommitTurn) -> None:
            await commit(await self._plain(task))

        return Fallback(handle)

    async def _plain(self, task: CompressTurn | CommitTurn) -> CommitTurn:
        state = await self._sessions.state_of(task.key, task.job)
        return await offload(task.job.weight, plainly_compressed, task, state)

    async def _send(self, task: TurnTask) -> None:
        await self._bus.send(task, id=str(task.job.ticket.attempt))
