"""The selection for one turn. Whatever fails, the turn goes on with a warning."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from fourfold.adapters.log import Log
from fourfold.search.index import IndexUnavailable, Payload, Where
from fourfold.selector import changes, hits
from fourfold.selector.engine import Engine
from fourfold.selector.memories import Recollection
from fourfold.selector.pieces import embedded
from fourfold.selector.projection import END, Projection
from fourfold.selector.query import Query, context_of
from fourfold.selector.registries import Registries
from fourfold.selector.retrieval import Found, Retriever
from fourfold.selector.step import Intent, crosses_sessions, intent_of, messages_shown, overflows
from fourfold.selector.tools import ToolMatch
from fourfold.selector.toolset import Toolset, is_narrowed
from fourfold.window.attachments import fitting, quoted
from fourfold.window.blocks import published_total
from fourfold.window.frame import room
from fourfold.window.own_tools import own_calls
from fourfold_schemas.log import State
from fourfold_schemas.messages import Message
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.subjects import Key, collection_owner
from fourfold_schemas.window import Answer
from fourfold_schemas.work import Job

T = TypeVar("T")

WAIT_SECONDS = 20
"""The longest that a turn waits for the index, and never more than half of the time that it has left."""
HISTORY_HITS = 80
ANSWER_TOKENS = 2000
_FRESH_MESSAGES = 2000

BEHIND = "The index is still catching up, so the newest messages or documents were not searched."
WEAK = "No passage matches the question well."
_NO_QUERY = Answer(content="Give a query.", is_error=True)


@dataclass(frozen=True)
class Services:
    log: Log
    engine: Engine
    projection: Projection
    registries: Registries
    recollection: Recollection


@dataclass
class TurnSelector:
    services: Services
    key: Key
    job: Job
    state: State
    own_messages: Sequence[Message]
    """Those that came with this turn. They stay out of the index until it is over, so its preview scores the same."""
    answers: dict[str, Answer] = field(default_factory=dict)
    _warnings: list[str] = field(default_factory=list)
    _withdrawn: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        left = (self.job.ticket.deadline - datetime.now(UTC)).total_seconds()
        self._until = asyncio.get_running_loop().time() + min(WAIT_SECONDS, left / 2)
        self._source = changes.source_label(self.key)
        self._crosses = crosses_sessions(self.state)

    async def select(self) -> Selection:
        state = self.state
        if self.job.ticket.mode == "append":
            if state.setup.policy.recall != "off":  # An import may run ahead of the index by only one batch.
                await self._guarded(self._history_indexed(), None)
            return Selection(tools=Toolset(state).names(()) if is_narrowed(state) else None)
        intent = intent_of(state)
        query = intent.query
        calls = [(own, call.block) for own, call in own_calls(state) if call.block["id"] not in self.answers]
        asked = [(own, block["id"], str(block["input"].get("query") or "").strip()) for own, block in calls]
        for own, id, text in asked:
            if own == "recall":
                failed = Answer(content="Search is unavailable. Try again later.", is_error=True)
                self.answers[id] = await self._guarded(self._recall(text, len(asked)), failed) if text else _NO_QUERY
        tools = await self._tools(intent, query, {id: text for own, id, text in asked if own == "find_tools"})
        history = await self._guarded(self._history(query), [])
        passages = await self._guarded(self._passages(query), [])
        remembered = await self.services.recollection.select(
            self.key, state, intent, history, lambda search: self._guarded(self._on_index(search), [])
        )
        return Selection(
            history=remembered.history,
            memories=remembered.memories,
            passages=tuple(passages),
            tools=tools,
            withdrawn=(*self._withdrawn, *remembered.withdrawn),
            warnings=tuple(dict.fromkeys(self._warnings)),
        )

    @property
    def degraded(self) -> bool:
        """Whether the index was down or behind."""
        return any(warning != WEAK for warning in self._warnings)

    async def _guarded(self, work: Awaitable[T], otherwise: T) -> T:
        try:
            return await work
        except IndexUnavailable as error:
            self._warnings.append(f"Search was skipped. {error}")
            return otherwise

    async def _retriever(self) -> Retriever:
        try:
            async with asyncio.timeout_at(self._until):
                return await self.services.engine.retriever()
        except TimeoutError:
            raise IndexUnavailable("The embedding model is still loading.") from None

    async def _indexed(self, owner: str, through: int = END) -> None:
        seconds = max(self._until - asyncio.get_running_loop().time(), 0.05)
        if not await self.services.projection.caught_up(self.key.tenant, owner, through, seconds):
            self._warnings.append(BEHIND)

    async def _history_indexed(self) -> None:
        await self._indexed(self.key.owner, END if self.job.preview else self.job.seq - 1)

    async def _on_index(self, search: Callable[[Retriever], T]) -> T:
        await self._history_indexed()
        return await self.services.engine.ask(search, await self._retriever())

    async def _withdraw(self, kind: str) -> None:
        if shown := hits.points_shown(self.state.window.parts, kind):
            payloads = await self.services.engine.ask((await self._retriever()).index.payloads, set(shown.values()))
            self._withdrawn += hits.withdrawn(shown, payloads) if BEHIND not in self._warnings else []

    async def _history(self, query: Query | None) -> list[Hit]:
        setup = self.state.setup
        if query is None or setup.policy.recall == "off" or not (self._crosses or overflows(self.state)):
            return []
        found = await self._search(query, elsewhere=not overflows(self.state))
        if self._crosses:  # Another session may have been erased.
            await self._withdraw("recalled")
        return hits.recalled(found, self._source)

    async def _recall(self, text: str, calls: int) -> Answer:
        shown = messages_shown(self.state)
        found = hits.recalled(await self._search(Query(text[:2000], looks_back=True)), self._source)
        found = await self.services.recollection.marked(self.key, self.state, found)
        limit = min(ANSWER_TOKENS, room(self.state, self.state.window.frame) // 4 // calls)
        chosen = fitting("recalled", (hit for hit in found if hit.n not in shown), limit)
        return Answer(content=quoted("recalled", chosen) if chosen else "Nothing outside this window matches.")

    async def _search(self, query: Query, elsewhere: bool = False) -> list[Found]:
        """With `elsewhere`, all of this session is in view, and only other sessions can add anything."""
        await self._history_indexed()
        retriever, state, source = await self._retriever(), self.state, self._source
        shelf, in_view = changes.history_shelf(self.key, state.setup.scope), messages_shown(state)
        where = Where("shelf", (shelf,), (changes.family_label(self.key), source))
        if not self._crosses:
            where = Where("source", (source,))
        today = (state.pending[-1].at if state.pending else datetime.now(UTC)).astimezone(UTC).date()
        earlier = self.own_messages[-_FRESH_MESSAGES:-1]
        crowded = published_total(earlier) > room(state, state.window.frame) // 2

        def shown(payload: Payload) -> bool:
            return payload["source"] == source and (elsewhere or payload["position"] in in_view)

        def search() -> list[Found]:
            change = changes.of_messages(self.key, state.setup.scope, earlier if crowded else (), retriever.index)
            fresh = [embedded(one, "", shelf, source, change.usual_terms, retriever.embedder) for one in change.pieces]
            found = retriever.history(where, query, today, HISTORY_HITS, shown, fresh)
            return [one for one in found if one.payload["shelf"] == shelf and not (elsewhere and shown(one.payload))]

        return await self.services.engine.ask(search)

    async def _passages(self, query: Query | None) -> list[Hit]:
        policy, tenant = self.state.setup.policy, self.key.tenant
        searches = query is not None and policy.max_passages > 0
        if not policy.collections or not (searches or hits.points_shown(self.state.window.parts, "passages")):
            return []
        owners = [collection_owner(name) for name in dict.fromkeys(policy.collections)]
        for owner in owners:
            await self._indexed(owner)
        await self._withdraw("passages")
        if query is None or not searches:
            return []
        where = Where("shelf", tuple(changes.collection_shelf(tenant, owner) for owner in owners))
        found = await self.services.engine.ask((await self._retriever()).passages, where, query, policy.max_passages)
        # The log has the last word: an index that is behind may still hold a replaced document.
        newer = await asyncio.gather(*(self.services.log.next(one.payload["log"], one.payload["seq"]) for one in found))
        found = [one for one, entry in zip(found, newer, strict=True) if entry is None]
        if not any(one.strong for one in found):
            self._warnings.append(WEAK)
        return [hits.passage(one) for one in found]

    async def _tools(self, intent: Intent, query: Query | None, sought: dict[str, str]) -> tuple[str, ...] | None:
        if not is_narrowed(self.state):
            self.answers |= dict.fromkeys(sought, Answer(content="Every tool is available already."))
            return None
        toolset = Toolset(self.state)
        for id, text in sought.items():
            ranked = await self._guarded(self._ranked(Query(text[:2000])), []) if text else []
            failed = Answer(content="Tool search is unavailable. Try again later.", is_error=True)
            self.answers[id] = toolset.find(ranked) if ranked else failed if text else _NO_QUERY
        if query:  # A task takes several turns, and a reply such as a name or an address says little of it.
            query = Query(query.text, context_of(intent.earlier))
        elif not toolset.offered:
            query = Query(context_of([*intent.earlier, intent.words]))
        return toolset.names(await self._guarded(self._ranked(query), []) if query else ())

    async def _ranked(self, query: Query) -> list[ToolMatch]:
        try:
            async with asyncio.timeout_at(self._until):
                return await self.services.registries.rank(self.state.prompt.tools, query)
        except TimeoutError:
            raise IndexUnavailable("The tools are still being indexed.") from None
