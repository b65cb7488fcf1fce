"""The isolator's subscriber. It reads, and proposes findings; it never writes."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

from fourfold.adapters.delivery import Route
from fourfold.adapters.embedder import shared_embedder
from fourfold.adapters.store import GoneError
from fourfold.documents.formats import Unreadable
from fourfold.isolator.brief import brief
from fourfold.isolator.extraction import routes
from fourfold.isolator.investigator import Investigator
from fourfold.isolator.library import Library
from fourfold.isolator.material import Material, material_of, referenced
from fourfold.isolator.slots import assignment, by_document
from fourfold.isolator.subagent import Assignment, Limits
from fourfold.runtime import Runtime
from fourfold.search.scores import Floats
from fourfold.search.terms import forget_words
from fourfold.window.intake import intake
from fourfold.window.models import raw_budget
from fourfold_schemas.isolation import Finding, Read
from fourfold_schemas.log import Plan, State
from fourfold_schemas.work import CommitFinding, CommitTurn, IsolateTurn, RunSubtask

FINDING_TOKENS = 600
_LEAST_FINDING_TOKENS = 80


@asynccontextmanager
async def worker(runtime: Runtime) -> AsyncIterator[list[Route[Any]]]:
    settings = runtime.settings

    def embed(texts: Sequence[str]) -> Floats:
        return shared_embedder(settings.embedding_model).embed(texts)

    def forget(tenant: str, owner: str) -> None:
        library.forget(tenant)
        investigator.forget(tenant)
        forget_words()

    library = Library(embed)
    limits = Limits(settings.subtask_steps, settings.subtask_tokens, settings.model_window)
    investigator = Investigator(library, runtime.claude, limits)
    isolator = Isolator(runtime, investigator)
    runtime.on_forget.append(forget)
    runtime.spawn(runtime.claude.connect() if runtime.claude else asyncio.to_thread(embed, []))
    try:
        yield [Route(IsolateTurn, isolator.turn), Route(RunSubtask, isolator.subtask, slow=True), *routes(runtime)]
    finally:
        library.close()


class Isolator:
    def __init__(self, runtime: Runtime, investigator: Investigator) -> None:
        self._sessions, self._bus, self._investigator = runtime.sessions, runtime.bus, investigator

    async def turn(self, task: IsolateTurn) -> None:
        """Fill all of a draft's slots at once. One that cannot be read in time keeps the compressor's excerpt."""
        state, draft, ticket = await self._sessions.state_of(task.key, task.job), task.draft, task.job.ticket
        caller = brief(draft.parts if draft.rewrite else state.window.parts + draft.parts)

        async def fill(read: Read) -> Finding:
            material = Material(read.text or "")
            try:
                if read.text is None and read.ref:
                    material = await referenced(self._sessions, task.key, state, read.ref)
            except Unreadable as error:
                return Finding(status="failed", detail=str(error))
            work = assignment(draft, read, material, caller)
            finding = await self._investigator.deep_read(task.key.tenant, work, _seconds_until(ticket.deadline))
            if draft.parts[read.part].kind == "passages":
                return by_document(finding, material.text)
            return finding.model_copy(update={"source": material.title})

        findings = tuple(await asyncio.gather(*map(fill, draft.reads)))
        fields = {name: getattr(task, name) for name in ("key", "job", "answers", "selection", "draft")}
        await self._bus.send(CommitTurn(**fields, findings=findings), id=str(ticket.attempt))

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
            material = await material_of(self._sessions, task.key, state, asked)
        except Unreadable as error:
            finding = Finding(status="failed", detail=str(error))
        else:
            caller = brief([*state.window.parts, *intake(state, final=False).parts])
            work = Assignment(material.text, asked.question, caller, asked.answer_schema, _share(state, turn.plan))
            finding = await self._investigator.find(task.key.tenant, work, _seconds_until(task.deadline))
            finding = finding.model_copy(update={"source": material.title})
        found = CommitFinding(key=task.key, attempt=task.attempt, index=task.index, finding=finding)
        await self._bus.send(found, id=f"{task.attempt}.{task.index}")


def _seconds_until(deadline: datetime) -> float:
    """Less a little, for the result to reach the writer."""
    seconds = (deadline - datetime.now(UTC)).total_seconds()
    return seconds - min(seconds / 10, 2)


def _share(state: State, plan: Plan) -> int:
    """Findings that go to the model take a quarter of its budget between them."""
    if not plan.calls:
        return FINDING_TOKENS
    quarter = raw_budget(state.setup) // 4
    return max(_LEAST_FINDING_TOKENS, min(FINDING_TOKENS, quarter // len(plan.tasks)))
