"""From an assignment to a finding: the model if there is one, and the extractive reader otherwise."""

import asyncio
import hashlib
import logging
from dataclasses import astuple, replace
from functools import partial

from cachetools import LRUCache

from fourfold import telemetry
from fourfold.core.isolate.agent.report import answer_fault, schema_fault
from fourfold.core.isolate.agent.subagent import Assignment, Checked, Limits, SubAgent
from fourfold.core.isolate.reader.layout import layout_of
from fourfold.core.isolate.reader.reading import quotes_at
from fourfold.core.offload import offload
from fourfold.core.ports import Model, ModelError
from fourfold.core.text.tokens import count, head
from fourfold.core.window.content import compact_json
from fourfold.core.window.findings import quoted
from fourfold.workers.isolator.library import Library
from fourfold_schemas.isolation import Finding

logger = logging.getLogger(__name__)

_PATIENCE = 2
"""Seconds that a turn waits behind other calls to the model, before the reader stands in."""

_FALLBACK_SECONDS = 10
"""Held back from the model, or a quarter of the time if that is less, so that the reader can still stand in."""


class Investigator:
    def __init__(self, library: Library, model: Model | None, limits: Limits) -> None:
        self._library, self._model, self._limits = library, model, limits
        self._read: LRUCache[tuple[str, bytes], Finding | None] = LRUCache(256)

    async def deep_read(self, tenant: str, task: Assignment, seconds: float) -> Finding:
        """A finding for a window. A model's is remembered, so that the turn after a preview gets the same one."""
        if self._model is None:
            return await self.find(tenant, task, seconds)
        key = tenant, await offload(len(task.material), _digest, task)
        finding = self._read.setdefault(key, None) or await self.find(tenant, task, seconds, _PATIENCE)
        if finding.method != "model":
            return finding
        if key in self._read:  # Unless it was erased meanwhile.
            self._read[key] = finding
        if finding.status == "not_found":  # The window shows the nearest parts, in case the model missed something.
            room = task.allowance - count("\nAssumed: ".join(["", *finding.assumptions]))
            nearest = await self._extract(tenant, replace(task, allowance=room))
            return finding.model_copy(update={"quotes": nearest.quotes})
        return finding

    def forget(self, tenant: str) -> None:
        for key in [key for key in self._read if key[0] == tenant]:
            del self._read[key]

    async def find(self, tenant: str, task: Assignment, seconds: float, patience: float | None = None) -> Finding:
        """Always a finding, and within `seconds`."""
        if task.answer_schema is not None and (fault := await asyncio.to_thread(schema_fault, task.answer_schema)):
            return Finding(status="failed", detail=f"answer_schema is not a JSON Schema: {fault[:300]}")
        if not task.material or task.material.isspace():
            return Finding(status="not_found", detail="The material has no text.")
        try:
            async with asyncio.timeout(seconds):
                if self._model is None:
                    return await self._extract(tenant, task)
                search, limits = partial(self._search, tenant, task.material), replace(self._limits, patience=patience)
                agent = SubAgent(self._model, task, search, limits)
                return await self._ask(agent, tenant, task, seconds - min(seconds / 4, _FALLBACK_SECONDS))
        except TimeoutError:
            return Finding(status="timed_out", detail="The material was not read by the deadline.")

    async def _ask(self, agent: SubAgent, tenant: str, task: Assignment, seconds: float) -> Finding:
        try:
            async with asyncio.timeout(seconds):
                checked = await agent.run()
        except (ModelError, TimeoutError) as error:
            why = str(error) or "timeout"
            logger.warning("The extractive reader stands in for the model (%s)", why)
            telemetry.record_fallback("subtask")
            return await self._extract(tenant, task, f"The model gave no result ({why}).")
        return await asyncio.to_thread(_finding, task, checked)

    async def _search(self, tenant: str, material: str, query: str, allowance: int) -> str:
        return (await self._library.read(tenant, material, query, allowance)).text

    async def _extract(self, tenant: str, task: Assignment, detail: str = "") -> Finding:
        reading = await self._library.read(tenant, task.material, task.question, task.allowance, task.brief)
        notes = f"{detail} {reading.warning}".strip()
        nearest = Finding(status="not_found", quotes=tuple(reading.excerpts), method="extractive", detail=notes)
        if not reading.matched:
            return nearest
        if task.answer_schema is None:
            return nearest.model_copy(update={"status": "answered", "answer": reading.best})
        if await asyncio.to_thread(answer_fault, reading.best, task.answer_schema) is None:
            return nearest.model_copy(update={"status": "answered", "answer": reading.best, "data": reading.best})
        why = detail or "FOURFOLD_MODEL is not set."
        return nearest.model_copy(update={"status": "failed", "detail": f"{why} Only a model can fill answer_schema."})


def _digest(task: Assignment) -> bytes:
    return hashlib.sha256(repr(astuple(task)).encode()).digest()


def _finding(task: Assignment, checked: Checked) -> Finding:
    """Quotes are kept in the model's order of importance while they fit, and the last is cut short."""
    answer = "" if checked.answer is None else checked.answer
    answer = answer if isinstance(answer, str) else compact_json(answer)
    room = task.allowance - count("\nAssumed: ".join([f"Answer: {answer}\n", *checked.assumptions]))
    layout, spans = layout_of(task.material), []
    for start, end in checked.quotes:
        room -= count(quoted(quotes_at(task.material, layout, [(start, start)], {}))) + 2
        if kept := head(task.material[start:end], room):
            spans.append((start, start + len(kept)))
        room -= count(task.material[start:end])
    return Finding(
        status=checked.status,
        answer=answer,
        data=None if task.answer_schema is None else checked.answer,
        quotes=tuple(quotes_at(task.material, layout, spans, {})),
        assumptions=tuple(checked.assumptions),
        method="model",
    )
