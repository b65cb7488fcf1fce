"""Write's reading of facts about a user. It runs beside the isolator, as the writer never waits for a model."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from weakref import WeakValueDictionary

from fourfold import telemetry
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import TYPE
from fourfold.adapters.jetstream.memories import MemoryLog
from fourfold.adapters.jetstream.sessions import MESSAGES, Sessions
from fourfold.core.offload import offload
from fourfold.core.ports import Model, ModelError
from fourfold.core.text.credentials import redacted, redacted_reply
from fourfold.core.window.speakers import said_in
from fourfold.core.write.memory.extraction import (
    SYSTEM,
    ProposedFacts,
    UserMessage,
    batches,
    ends_of,
    prompt_for,
    requests_to_forget,
    verified,
)
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Accepted
from fourfold_schemas.memory import CommitFacts, ExtractFacts, Fact, MemoryList, Source
from fourfold_schemas.subjects import Key, untoken

logger = logging.getLogger(__name__)


_LEAD_CHARACTERS = 400


_REREADS = 2


class Extractor:
    def __init__(self, bus: Bus, sessions: Sessions, memory: MemoryLog, model: Model | None) -> None:
        self._bus, self._sessions, self._memory, self._model = bus, sessions, memory, model
        self._locks: WeakValueDictionary[Key, asyncio.Lock] = WeakValueDictionary()
        self._waiting: dict[Key, list[ExtractFacts]] = {}

    async def extract(self, task: ExtractFacts) -> None:
        """One user's tasks run in turn, so that each sees the keys of the last. Those that queue up share a call."""
        if (model := self._model) is None:
            return
        self._waiting.setdefault(task.key, []).append(task)
        async with self._locks.setdefault(task.key.owners_memory, asyncio.Lock()):
            if not (tasks := self._waiting.pop(task.key, [])):
                return
            try:
                for batch in batches(await self._said(task.key, tasks)):
                    await self._learn(model, task.key, batch)
            except Exception:
                # This task will be delivered again. The others are still waiting here, and take over.
                if others := [other for other in tasks if other is not task]:
                    self._waiting.setdefault(task.key, []).extend(others)
                raise

    async def _said(self, key: Key, tasks: Sequence[ExtractFacts]) -> list[UserMessage]:
        log, said, lead = self._sessions.log, [], ""
        gone = (await self._sessions.head(key)).state.withdrawn
        entry = await log.first_reaching(key, MESSAGES, max(min(task.after for task in tasks), 1))
        while entry:
            event = (await self._sessions.parse(entry)).event if entry.headers[TYPE] == "accepted" else None
            for message in event.news if isinstance(event, Accepted) else ():
                if gone.has(message.n):
                    lead = ""
                elif message.role == "assistant":
                    lead = redacted(ends_of(said_in(message)))[-_LEAD_CHARACTERS:]
                elif any(task.after < message.n <= task.through for task in tasks) and (text := said_in(message)):
                    assert isinstance(event, Accepted)
                    turn_id = event.ticket.turn_id
                    source = Source(at=message.at, session=untoken(key.name), turn_id=turn_id, message=message.n)
                    said.append(UserMessage(entry.seq, event.scope, source, ends_of(redacted_reply(lead, text)), lead))
                    lead = ""
            if int(entry.headers.get(MESSAGES, 0)) >= max(task.through for task in tasks):
                break
            entry = await log.next(key.path, entry.seq)
        return said

    async def _learn(self, model: Model, key: Key, batch: Sequence[UserMessage]) -> None:
        """If another replica changes the records meanwhile, read again, so that one fact does not get two keys."""
        for rereads_left in reversed(range(_REREADS + 1)):
            head, now = await self._memory.head(key.owners_memory), datetime.now(UTC)
            if not await self._sessions.log.get(key, batch[0].seq):  # Erased words are not sent to a model.
                if (await self._sessions.head(key)).state.turns:
                    raise FourfoldError.of("unavailable", "A message was erased, so the others are read again.")
                return
            if not (prompt := await offload(head.size, prompt_for, head.stored.records, batch, now)):
                return
            try:
                candidates = await model.structured(ProposedFacts, system=SYSTEM, prompt=prompt, max_tokens=8192)
            except ModelError as failure:
                if failure.reason in ("rate_limited", "unavailable", "timeout"):
                    raise FourfoldError.of("unavailable", f"The model did not answer: {failure}.") from None
                logger.warning("No facts were extracted (%s). Recall covers for them.", str(failure))
                telemetry.record_fallback("extraction")
                return
            facts = verified(candidates.facts, batch)
            if facts and not await self._commit(key, batch, facts, head.stored.revision if rereads_left else None):
                continue
            if candidates.requests or any(fact.retracts for fact in facts):
                records = (await self._memory.head(key.owners_memory)).stored.records
                for task in requests_to_forget(key, candidates.requests, facts, batch, records):
                    await self._bus.send(task)
            return

    async def _commit(
        self, key: Key, batch: Sequence[UserMessage], facts: tuple[Fact, ...], revision: int | None
    ) -> bool:
        """False if the records, or the log, are no longer those that the model saw."""
        try:
            await self._bus.call(CommitFacts(key=key, seq=batch[0].seq, facts=facts, revision=revision), MemoryList)
        except FourfoldError as refusal:
            if refusal.error.type not in ("conflict", "not_found"):
                raise FourfoldError.of("unavailable", "The writer did not take the facts.") from refusal
            return False
        return True
