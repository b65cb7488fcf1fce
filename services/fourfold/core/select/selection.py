"""The selection for one turn. Whatever fails, the turn goes on with a warning."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol, TypeVar

from fourfold.core.offload import offload
from fourfold.core.ports import IndexUnavailable, Log, Where
from fourfold.core.select import candidates, indexing, labels
from fourfold.core.select.facets import facets_wanted
from fourfold.core.select.intent import Intent, crosses_sessions, intent_of, messages_shown, overflows
from fourfold.core.select.memories import UserMemory, select_memories, with_corrections
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.pieces import embedded
from fourfold.core.select.query import Query, context_of
from fourfold.core.select.removal import branches_to_search, is_withdrawn
from fourfold.core.select.retrieval import Retriever, SearchResult
from fourfold.core.select.tools import ToolMatch
from fourfold.core.select.toolset import Toolset, is_narrowed
from fourfold.core.window.attachments import fitting, quoted
from fourfold.core.window.content import published_total
from fourfold.core.window.frame import room
from fourfold.core.window.own_tools import own_calls
from fourfold_schemas.base import Json
from fourfold_schemas.log import State
from fourfold_schemas.messages import Message
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.subjects import Key, collection_owner, untoken
from fourfold_schemas.window import Answer
from fourfold_schemas.work import Job

T = TypeVar("T")

END = 1 << 63
"""A sequence past every entry."""
HISTORY_HITS = 80
ANSWER_TOKENS = 2000
_FRESH_MESSAGES = 2000

BEHIND = "The index is still catching up, so the newest messages or documents were not searched."
WEAK = "No passage matches the question well."
_NO_QUERY = Answer(content="Give a query.", is_error=True)


class Search(Protocol):
    """Searches for one turn, within the time that it has. Those that use the index may raise `IndexUnavailable`."""

    async def caught_up(self, owner: str, through: int) -> bool:
        """Whether the index came to hold an owner's entries up to sequence `through` in time."""

    async def run(self, search: Callable[[Retriever], T]) -> T: ...

    async def rank_tools(self, tools: Sequence[Json], query: Query) -> list[ToolMatch]: ...

    async def memory(self, session: Key, scope: str | None) -> UserMemory: ...


@dataclass
class TurnSelector:
    search: Search
    log: Log
    now: datetime
    key: Key
    job: Job
    state: State
    own_messages: Sequence[Message]
    """Those that came with this turn. They stay out of the index until it is over, so its preview scores the same."""
    answers: dict[str, Answer] = field(default_factory=dict)
    _warnings: list[str] = field(default_factory=list)
    _withdrawn: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._source = labels.source_label(self.key)
        self._crosses = crosses_sessions(self.state)

    async def select(self) -> Selection:
        state = self.state
        if self.job.ticket.mode == "append":
            if state.setup.policy.recall != "off":  # An import may run ahead of the index by only one batch.
                await self._guarded(self._history_indexed(), None)
            return Selection(tools=Toolset(state).names(()) if is_narrowed(state) else None)
        intent = intent_of(state)
        query = intent.query
        calls = [(own, call.as_call) for own, call in own_calls(state) if call.as_call.id not in self.answers]
        asked = [(own, call.id, str(call.input.get("query") or "").strip()) for own, call in calls]
        for own, id, text in asked:
            if own == "recall":
                failed = Answer(content="Search is unavailable. Try again later.", is_error=True)
                self.answers[id] = await self._guarded(self._recall(text, len(asked)), failed) if text else _NO_QUERY
        tools = await self._tools(intent, query, {id: text for own, id, text in asked if own == "find_tools"})
        history = await self._guarded(self._history(query), [])
        passages = await self._guarded(self._passages(query), [])
        remembered = await self._memories(intent, history)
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

    async def _memories(self, intent: Intent, history: Sequence[Hit]) -> Selection:
        state = self.state
        if state.setup.user is None:
            return Selection(history=tuple(history))
        memory, session = await self.search.memory(self.key, state.setup.scope), untoken(self.key.name)
        return await select_memories(
            memory, session, state, intent, history, lambda search: self._guarded(self._on_index(search), [])
        )

    async def _indexed(self, owner: str, through: int = END) -> None:
        if not await self.search.caught_up(owner, through):
            self._warnings.append(BEHIND)

    async def _history_indexed(self) -> None:
        await self._indexed(self.key.owner, END if self.job.preview else self.job.seq - 1)

    async def _on_index(self, search: Callable[[Retriever], T]) -> T:
        await self._history_indexed()
        return await self.search.run(search)

    async def _withdraw(self, kind: str) -> None:
        if shown := candidates.points_shown(self.state.window.parts, kind):
            payloads = await self.search.run(lambda retriever: retriever.index.payloads(set(shown.values())))
            self._withdrawn += candidates.withdrawn(shown, payloads) if BEHIND not in self._warnings else []

    async def _history(self, query: Query | None) -> list[Hit]:
        setup = self.state.setup
        if query is None or setup.policy.recall == "off" or not (self._crosses or overflows(self.state)):
            return []
        found = await self._search(query, elsewhere=not overflows(self.state))
        if self._crosses:  # Another session may have been erased.
            await self._withdraw("recalled")
        return candidates.recalled(found, self._source)

    async def _recall(self, text: str, calls: int) -> Answer:
        shown = messages_shown(self.state)
        found = candidates.recalled(await self._search(Query(text[:2000], looks_back=True)), self._source)
        if found and self.state.setup.user is not None:
            memory = await self.search.memory(self.key, self.state.setup.scope)
            found = await offload(memory.size, with_corrections, found, memory.view)
        limit = min(ANSWER_TOKENS, room(self.state, self.state.window.frame) // 4 // calls)
        chosen = fitting("recalled", (hit for hit in found if hit.n not in shown), limit)
        return Answer(content=quoted("recalled", chosen) if chosen else "Nothing outside this window matches.")

    async def _search(self, query: Query, elsewhere: bool = False) -> list[SearchResult[MessagePayload]]:
        """With `elsewhere`, all of this session is in view, and only other sessions can add anything."""
        await self._history_indexed()
        state, source = self.state, self._source
        shelf, in_view = labels.history_shelf(self.key, state.setup.scope), messages_shown(state)
        where = Where("source", (source,))
        if self._crosses:
            lines = (await self.search.memory(self.key, state.setup.scope)).stored.lines
            where = Where("shelf", (shelf,), branches_to_search(self.key, lines.values()))
        today = (state.pending[-1].at if state.pending else self.now).astimezone(UTC).date()
        earlier = self.own_messages[-_FRESH_MESSAGES:-1]
        crowded = published_total(earlier) > room(state, state.window.frame) // 2

        def shown(payload: MessagePayload) -> bool:
            return payload["source"] == source and (elsewhere or payload["position"] in in_view)

        def search(retriever: Retriever) -> list[SearchResult[MessagePayload]]:
            update = indexing.of_messages(self.key, state.setup.scope, earlier if crowded else (), retriever.index)
            fresh = embedded(update.pieces, "", shelf, source, update.usual_terms, retriever.embedder)
            found = retriever.history(where, query, today, HISTORY_HITS, shown, fresh)
            found = [one for one in found if not is_withdrawn(one.payload, source, state)]
            return [one for one in found if one.payload["shelf"] == shelf and not (elsewhere and shown(one.payload))]

        return await self.search.run(search)

    async def _passages(self, query: Query | None) -> list[Hit]:
        policy, tenant = self.state.setup.policy, self.key.tenant
        searches = query is not None and policy.max_passages > 0
        if not policy.collections or not (searches or candidates.points_shown(self.state.window.parts, "passages")):
            return []
        owners = [collection_owner(name) for name in dict.fromkeys(policy.collections)]
        for owner in owners:
            await self._indexed(owner)
        await self._withdraw("passages")
        if query is None or not searches:
            return []
        shelves = tuple(labels.collection_shelf(tenant, owner) for owner in owners)
        where = Where("shelf", shelves, facets=facets_wanted(policy.filter))
        found = await self.search.run(lambda retriever: retriever.passages(where, query, policy.max_passages))
        # The log has the last word: an index that is behind may still hold a replaced document.
        newer = await asyncio.gather(*(self.log.has_changed(one.payload["log"], one.payload["seq"]) for one in found))
        found = [one for one, changed in zip(found, newer, strict=True) if not changed]
        if not any(one.strong for one in found):
            self._warnings.append(WEAK)
        return [candidates.passage(one) for one in found]

    async def _tools(self, intent: Intent, query: Query | None, sought: dict[str, str]) -> tuple[str, ...] | None:
        if not is_narrowed(self.state):
            self.answers |= dict.fromkeys(sought, Answer(content="Every tool is available already."))
            return None
        toolset, tools = Toolset(self.state), self.state.prompt.tools
        for id, text in sought.items():
            ranked = await self._guarded(self.search.rank_tools(tools, Query(text[:2000])), []) if text else []
            failed = Answer(content="Tool search is unavailable. Try again later.", is_error=True)
            self.answers[id] = toolset.find(ranked) if ranked else failed if text else _NO_QUERY
        if query:  # A task takes several turns, and a reply such as a name or an address says little of it.
            query = Query(query.text, context_of(intent.earlier))
        elif not toolset.offered:
            query = Query(context_of([*intent.earlier, intent.words]))
        return toolset.names(await self._guarded(self.search.rank_tools(tools, query), []) if query else ())
