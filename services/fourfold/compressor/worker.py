"""The compressor's subscriber. It proposes a window, and never writes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fourfold.adapters.delivery import Route
from fourfold.adapters.offload import offload
from fourfold.compressor.decision import compress
from fourfold.runtime import Runtime
from fourfold_schemas.work import CommitTurn, CompressTurn, IsolateTurn


@asynccontextmanager
async def worker(runtime: Runtime) -> AsyncIterator[list[Route[Any]]]:
    async def turn(task: CompressTurn) -> None:
        state = await runtime.sessions.state_of(task.key, task.job)
        size = 4 * (state.window.sent + sum(sum(message.tokens) for message in state.pending))
        draft = await offload(size, compress, state, task.selection, task.answers)
        step = IsolateTurn if draft.reads else CommitTurn
        onward = step(key=task.key, job=task.job, answers=task.answers, selection=task.selection, draft=draft)
        await runtime.bus.send(onward, id=str(task.job.ticket.attempt))

    yield [Route(CompressTurn, turn)]
