"""The compressor's subscriber. It proposes windows and notes, and never writes."""

from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.note_queue import NoteQueue
from fourfold.adapters.read_ahead import ReadAhead
from fourfold.core.compress.budget import Budget, budget_for
from fourfold.core.compress.decision import NotQuick
from fourfold.core.compress.note.summariser import is_due, summarise
from fourfold.core.offload import LARGE_BYTES, offload
from fourfold.core.ports import Model
from fourfold.core.turn import compressed
from fourfold.core.window.content import published_total
from fourfold_schemas.work import CommitNote, CompressTurn


class Compressor:
    def __init__(self, bus: Bus, sessions: Sessions, model: Model | None, model_window: int, spawn: Spawn) -> None:
        self._bus, self._sessions, self._spawn = bus, sessions, spawn
        self._model, self._model_window = model, model_window
        self._notes, self.ahead = NoteQueue(), ReadAhead(spawn)

    async def turn(self, task: CompressTurn) -> None:
        key = task.key
        state = await self._sessions.state_of(key, task.job)
        new = 4 * published_total(state.pending)
        size = new + 4 * state.window.sent
        try:  # Most turns only extend the window, and a thread would cost them more than the work.
            onward = await offload(new, compressed, task, state, quick=new <= LARGE_BYTES < size)
        except NotQuick:
            onward = await offload(size, compressed, task, state)
        await self._bus.send(onward, id=str(task.job.ticket.attempt))
        if not task.job.preview:
            self.ahead.notice(key, state, rewritten=bool(onward.draft.rewrite))
        is_ours = state.setup.policy.note.by == "service" and not task.job.preview
        if self._model and is_ours and self._notes.take(key, state):
            self._spawn(self._note(self._model, task, budget_for(state, task.selection), size))

    async def _note(self, model: Model, task: CompressTurn, budget: Budget, size: int) -> None:
        key = task.key
        with self._notes.writing(key):
            if await offload(size, is_due, budget) and (note := await summarise(model, budget, self._model_window)):
                self._notes.sent(key, note.through)
                await self._bus.send(CommitNote(key=key, seq=task.job.seq, note=note), id=str(task.job.seq))
