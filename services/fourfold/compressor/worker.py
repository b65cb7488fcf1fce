"""The compressor's subscriber. It proposes windows and notes, and never writes."""

import logging
import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from cachetools import TTLCache

from fourfold import telemetry
from fourfold.adapters.claude import Claude, ModelError
from fourfold.adapters.delivery import Route
from fourfold.adapters.offload import offload
from fourfold.compressor.decision import compress
from fourfold.compressor.summariser import is_due, summarise
from fourfold.compressor.terms import Terms, terms_for
from fourfold.runtime import Runtime
from fourfold.search.terms import forget_words
from fourfold.window.blocks import published_total
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key
from fourfold_schemas.work import CommitNote, CommitTurn, CompressTurn, IsolateTurn

logger = logging.getLogger(__name__)

_NOTES_AT_ONCE = 64
_PAUSE_SECONDS = 30
"""How long a session asks for no other note after one has failed, or while one is on its way to the log."""


@asynccontextmanager
async def worker(runtime: Runtime) -> AsyncIterator[list[Route[Any]]]:
    runtime.on_forget.append(lambda tenant, owner: forget_words())
    yield [Route(CompressTurn, Compressor(runtime).turn)]


class Compressor:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._noting: set[Key] = set()
        self._awaited: TTLCache[Key, float] = TTLCache(10_000, _PAUSE_SECONDS)

    async def turn(self, task: CompressTurn) -> None:
        runtime, key = self._runtime, task.key
        state = await runtime.sessions.state_of(key, task.job)
        size = 4 * (state.window.sent + published_total(state.pending))
        draft = await offload(size, compress, state, task.selection, task.answers)
        step = IsolateTurn if draft.reads else CommitTurn
        onward = step(key=key, job=task.job, answers=task.answers, selection=task.selection, draft=draft)
        await runtime.bus.send(onward, id=str(task.job.ticket.attempt))
        if runtime.claude and not task.job.preview and self._may_note(key, state):
            self._noting.add(key)
            runtime.spawn(self._note(runtime.claude, task, terms_for(state, task.selection), size))

    def _may_note(self, key: Key, state: State) -> bool:
        """One at a time, and each from the one before, or the earlier one's lines would be lost."""
        behind = (state.ahead.through if state.ahead else 0) < self._awaited.get(key, 0)
        return not (behind or key in self._noting or len(self._noting) >= _NOTES_AT_ONCE)

    async def _note(self, claude: Claude, task: CompressTurn, terms: Terms, size: int) -> None:
        """No turn waits for this. If it fails or is lost, quotations serve."""
        runtime, key = self._runtime, task.key
        try:
            if await offload(size, is_due, terms) and (
                note := await summarise(claude, terms, runtime.settings.model_window)
            ):
                self._awaited[key] = note.through
                await runtime.bus.send(CommitNote(key=key, seq=task.job.seq, note=note), id=str(task.job.seq))
        except ModelError as error:
            self._awaited[key] = math.inf
            telemetry.record_fallback("note")
            logger.warning("The model wrote no note, so quotations serve: %s", error)
        finally:
            self._noting.discard(key)
