"""The isolator's subscriber. It reads, and proposes findings; it never writes."""

import asyncio
from datetime import UTC, datetime

from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import GoneError
from fourfold.core.isolate.agent.subagent import Assignment
from fourfold.core.isolate.brief import brief
from fourfold.core.isolate.material import Material, ReadPdf, material_of, referenced
from fourfold.core.isolate.slots import assignment, by_document, finding_tokens
from fourfold.core.ports import Log, Unreadable
from fourfold.core.turn import after_isolate
from fourfold.core.window.intake import intake
from fourfold.workers.isolator.investigator import Investigator
from fourfold_schemas.isolation import Finding, Read
from fourfold_schemas.work import CommitFinding, IsolateTurn, RunSubtask


class Isolator:
    def __init__(self, bus: Bus, sessions: Sessions, log: Log, read_pdf: ReadPdf, investigator: Investigator) -> None:
        self._sessions, self._bus, self._investigator = sessions, bus, investigator
        self._log, self._read_pdf = log, read_pdf

    async def turn(self, task: IsolateTurn) -> None:
        """Fill all of a draft's slots at once. One that cannot be read in time keeps the compressor's excerpt."""
        state, draft, ticket = await self._sessions.state_of(task.key, task.job), task.draft, task.job.ticket
        caller = brief(draft.parts if draft.rewrite else state.window.parts + draft.parts)

        async def fill(read: Read) -> Finding:
            material = Material(read.text or "")
            try:
                if read.text is None and read.ref:
                    material = await referenced(self._log, self._read_pdf, task.key, state, read.ref)
            except Unreadable as error:
                return Finding(status="failed", detail=str(error))
            work = assignment(draft, read, material, caller)
            finding = await self._investigator.deep_read(task.key.tenant, work, _seconds_until(ticket.deadline))
            if draft.parts[read.part].kind == "passages":
                return by_document(finding, read)
            return finding.model_copy(update={"source": material.title})

        findings = await asyncio.gather(*map(fill, draft.reads))
        await self._bus.send(after_isolate(task, findings), id=str(ticket.attempt))

    async def subtask(self, task: RunSubtask) -> None:
        if task.deadline <= datetime.now(UTC):
            return
        state = (await self._sessions.head(task.key)).state
        turn = state.open
        if not (turn and turn.plan and turn.ticket.attempt == task.attempt):
            raise GoneError
        if turn.joined is not None or task.index in turn.found:
            return  # A repeated delivery costs no model call.
        asked = turn.plan.tasks[task.index]
        try:
            material = await material_of(self._log, self._read_pdf, task.key, state, asked)
        except Unreadable as error:
            finding = Finding(status="failed", detail=str(error))
        else:
            caller = brief([*state.window.parts, *intake(state, final=False).parts])
            work = Assignment(
                material.text, asked.question, caller, asked.answer_schema, finding_tokens(state, turn.plan)
            )
            finding = await self._investigator.find(task.key.tenant, work, _seconds_until(task.deadline))
            finding = finding.model_copy(update={"source": material.title, "edition": material.edition})
        found = CommitFinding(key=task.key, attempt=task.attempt, index=task.index, finding=finding)
        await self._bus.send(found, id=f"{task.attempt}.{task.index}")


def _seconds_until(deadline: datetime) -> float:
    """Less a little, for the result to reach the writer."""
    seconds = (deadline - datetime.now(UTC)).total_seconds()
    return seconds - min(seconds / 10, 2)
