"""The compressor's subscriber. It proposes windows and notes, and never writes."""

import logging
import math

from cachetools import TTLCache

from fourfold import telemetry
from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.core.compress.budget import Budget, budget_for
from fourfold.core.compress.note.summariser import is_due, summarise
from fourfold.core.offload import offload
from fourfold.core.ports import Model, ModelError
from fourfold.core.turn import compressed
from fourfold.core.window.content import published_total
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key
from fourfold_schemas.work import CommitNote, CompressTurn

logger = logging.getLogger(__name__)

_NOTES_AT_ONCE = 64
_PAUSE_SECONDS = 30
"""How long a session asks for no other note after one has failed, or while one is on its way to the log."""


class Compressor:
    def __init__(self, bus: Bus, sessions: Sessions, model: Model | None, model_window: int, spawn: Spawn) -> None:
        self._bus, self._sessions, self._spawn = bus, sessions, spawn
        self._model, self._model_window = model, model_window
        self._noting: set[Key] = set()
        self._awaited: TTLCache[Key, float] = TTLCache(10_000, _PAUSE_SECONDS)

    async def turn(self, task: CompressTurn) -> None:
        key = task.key
        state = await self._sessions.state_of(key, task.job)
        size = 4 * (state.window.sent + published_total(state.pending))
        onward = await offload(size, compressed, task, state)
        await self._bus.send(onward, id=str(task.job.ticket.attempt))
        if self._model and not task.job.preview and self._may_note(key, state):
            self._noting.add(key)
            self._spawn(self._note(self._model, task, budget_for(state, task.selection), size))

    def _may_note(self, key: Key, state: State) -> bool:
        """One at a time, and each from the one before, or the earlier one's lines would be lost."""
        behind = (state.ahead.through if state.ahead else 0) < self._awaited.get(key, 0)
        return not (behind or key in self._noting or len(self._noting) >= _NOTES_AT_ONCE)

    async def _note(self, model: Model, task: CompressTurn, budget: Budget, size: int) -> None:
        """No turn waits for this. If it fails or is lost, the record serves."""
        key = task.key
        try:
            if await offload(size, is_due, budget) and (note := await summarise(model, budget, self._model_window)):
                self._awaited[key] = note.through
                await self._bus.send(CommitNote(key=key, seq=task.job.seq, note=note), id=str(task.job.seq))
        except ModelError as error:
            self._awaited[key] = math.inf
            telemetry.record_fallback("note")
            logger.warning("The model wrote no note, so the record serves: %s", error)
        finally:
            self._noting.discard(key)
