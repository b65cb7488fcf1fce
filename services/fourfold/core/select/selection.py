"""The selection for one turn. Whatever fails, the turn goes on with a warning."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import compress
from typing import Protocol, TypeVar

from fourfold.core.offload import offload
from fourfold.core.ports import IndexUnavailable, Log, Payload, Where
from fourfold.core.select import candidates, indexing
from fourfold.core.select.allowed import Allowed, piled_up, without_copies
from fourfold.core.select.intent import Intent, crosses_sessions, messages_shown, overflows
from fourfold.core.select.memories import UserMemory, select_memories, viewed, with_corrections
from fourfold.core.select.payloads import MessagePayload, PassagePayload
from fourfold.core.select.pieces import embedded
from fourfold.core.select.query import EarlierWords, Query, context_of
from fourfold.core.select.retrieval import Retriever, SearchResult
from fourfold.core.select.tools import ToolMatch
from fourfold.core.select.toolset import Toolset, is_narrowed
from fourfold.core.window.attachments import search_answer
from fourfold.core.window.content import compact_json, published_total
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
_SEARCHED_PASSAGES = 4

BEHIND = "The index is still catching up, so other sessions, or the newest messages or documents, were not searched."
WEAK = "No passage matches the question well."
_NO_QUERY = Answer(content="Give a query.", is_error=True)


def missing(collection: str) -> str:
    return f"The collection {compact_json(collection)} does not exist, or has no documents."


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
    searched: bool = False
    """Whether it searched the history, and found the index up to date."""
    _warnings: list[str] = field(default_factory=list)
    _degraded: bool = False
    _memory: UserMemory | None = None
    _caught_up: dict[str, bool] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._allowed = Allowed(self.key, self.state)
        self._sourced = [part for part in self.state.window.parts if part.sources]

    async def select(self) -> Selection:
        state = self.state
        if self.job.ticket.mode == "append":
            if state.setup.policy.recall != "off":  # An import may run ahead of the index by only one batch.
                await self._guarded(self._history_indexed(), None)
            return Selection(tools=Toolset(state).names(()) if is_narrowed(state) else None)
        if state.setup.user is not None:
            self._memory = await self.search.memory(self.key, state.setup.scope)
            self._allowed = Allowed(self.key, state, self._memory.stored.lines.values())
        intent, calls = Intent(state), [(own, call.as_call) for own, call in own_calls(state)]
        asked = [(own, call.id, str(call.input.get("query") or "").strip()) for own, call in calls]
        asked = [one for one in asked if one[1] not in self.answers]
        for own, id, text in asked:
            if own == "recall":
                failed = Answer(content="Search is unavailable. Try again later.", is_error=True)
                self.answers[id] = await self._guarded(self._recall(text, len(asked)), failed) if text else _NO_QUERY
        for own, call in calls:
            if own == "memory" and self._memory and call.id in self.answers:
                self.answers[call.id] = viewed(self.answers[call.id], call.input, self._memory, state)
        tools = await self._tools(intent, {id: text for own, id, text in asked if own == "find_tools"})
        withdrawn = await self._withdrawn()
        history = await self._guarded(self._history(intent), [])
        passages = (
            await self._guarded(self._passages(intent.query), []) if self._allowed.shelves and intent.words else []
        )
        if passages:
            kept = (id for part in self._sourced if part.kind == "passages" for id in part.sources)
            passages = without_copies(passages, set(kept) - set(withdrawn))
            withdrawn += piled_up(self._sourced, passages)
        remembered = await self._memories(intent, history)
        return Selection(
            history=remembered.history,
            memories=remembered.memories,
            passages=tuple(passages),
            tools=tools,
            withdrawn=tuple(dict.fromkeys([*withdrawn, *remembered.withdrawn])),
            warnings=tuple(dict.fromkeys(self._warnings)),
        )

    @property
    def degraded(self) -> bool:
        """Whether the index was down or behind."""
        return self._degraded

    def _degrade(self, warning: str) -> None:
        self._degraded = True
        self._warnings.append(warning)

    async def _guarded(self, work: Awaitable[T], otherwise: T) -> T:
        try:
            return await work
        except IndexUnavailable as error:
            self._degrade(f"Search was skipped. {error}")
            return otherwise

    async def _memories(self, intent: Intent, history: Sequence[Hit]) -> Selection:
        if self._memory is None:
            return Selection(history=tuple(history))
        session = untoken(self.key.name)
        return await select_memories(
            self._memory, session, self.state, intent, history, lambda search: self._guarded(self._on_index(search), [])
        )

    async def _indexed(self, owner: str, through: int = END) -> bool:
        if owner not in self._caught_up:
            self._caught_up[owner] = await self.search.caught_up(owner, through)
        if not self._caught_up[owner]:
            self._degrade(BEHIND)
        return self._caught_up[owner]

    async def _history_indexed(self) -> bool:
        return await self._indexed(self.key.owner, END if self.job.preview else self.job.seq - 1)

    async def _on_index(self, search: Callable[[Retriever], T]) -> T:
        await self._history_indexed()
        return await self.search.run(search)

    async def _withdrawn(self) -> list[str]:
        """Every turn checks what the window shows. What cannot be checked leaves, since it may have been erased."""
        points = self._allowed.points_shown(self._sourced)
        holding = await self._guarded(self._holding(points), set()) if points else set()
        return [*self._allowed.own_withdrawn(self._sourced), *(id for id in points if id not in holding)]

    async def _holding(self, points: Mapping[str, int]) -> set[str]:
        elsewhere = crosses_sessions(self.state) and any(part.quotes for part in self._sourced)
        current = elsewhere and await self._history_indexed()
        payloads = await self.search.run(lambda retriever: retriever.index.payloads(set(points.values())))
        holding = {id: payloads[at] for id, at in points.items() if self._allowed.still_holds(id, payloads.get(at))}
        changed = await self._changed(payload for payload in holding.values() if "log" in payload)
        return {id for id, one in holding.items() if (one["log"] not in changed if "log" in one else current)}

    async def _changed(self, passages: Iterable[Payload]) -> set[str]:
        """The log has the last word: an index that is behind may still hold a replaced document."""
        entries = list({(payload["log"], payload["seq"]) for payload in passages})
        newer = await asyncio.gather(*(self.log.has_changed(*entry) for entry in entries))
        return {log for log, _ in compress(entries, newer)}

    async def _history(self, intent: Intent) -> list[Hit]:
        state = self.state
        if not intent.words or state.setup.policy.recall == "off" or not (crosses_sessions(state) or overflows(state)):
            return []
        return await self._messages(intent.query, elsewhere=not overflows(state)) if intent.query else []

    async def _recall(self, text: str, calls: int) -> Answer:
        query, shown = Query(text[:2000], looks_back=True, by_model=True), messages_shown(self.state)
        found = [hit for hit in await self._messages(query) if hit.n not in shown]
        if found and self._memory:
            found = await offload(self._memory.size, with_corrections, found, self._memory.view)
        limit = min(ANSWER_TOKENS, room(self.state, self.state.window.frame) // 4 // calls)
        return search_answer(found, await self._passages(query), limit)

    async def _messages(self, query: Query, elsewhere: bool = False) -> list[Hit]:
        """With `elsewhere`, all of this session is in view, and only other sessions can add anything."""
        current = self.searched = await self._history_indexed()
        state, allowed, source = self.state, self._allowed, self._allowed.source
        now, in_view = state.pending[-1].at if state.pending else self.now, messages_shown(state)
        earlier = self.own_messages[-_FRESH_MESSAGES:-1]
        crowded = published_total(earlier) > room(state, state.window.frame) // 2

        def shown(payload: MessagePayload) -> bool:
            return payload["source"] == source and payload["position"] in in_view

        def admits(payload: MessagePayload) -> bool:
            return (not elsewhere if payload["source"] == source else current) and allowed.admits_message(payload)

        def search(retriever: Retriever) -> list[Hit]:
            update = indexing.of_messages(self.key, state.setup.scope, earlier if crowded else (), retriever.index)
            fresh = embedded(update.pieces, "", allowed.shelf, source, update.usual_terms, retriever.embedder)
            found = retriever.history(allowed.history, query, now.date(), HISTORY_HITS, shown, fresh, admits, source)
            return candidates.recalled(found, source, now)

        return await self.search.run(search)

    async def _passages(self, query: Query | None) -> list[Hit]:
        allowed, limit = self._allowed, self.state.setup.policy.max_passages
        if query and query.by_model:  # A caller may turn attachments off, and leave the searching to the model.
            limit = max(limit, _SEARCHED_PASSAGES)
        if not (allowed.shelves and limit):
            return []
        for name in allowed.shelves:
            await self._indexed(collection_owner(name))

        def search(retriever: Retriever) -> tuple[list[SearchResult[PassagePayload]], list[str]]:
            found = retriever.passages(allowed.passages, query, limit) if query else []
            known = {one.payload["shelf"] for one in found}
            unseen = ((name, shelf) for name, shelf in allowed.shelves.items() if shelf not in known)
            return found, [name for name, shelf in unseen if not retriever.holds_any(Where("shelf", (shelf,)))]

        found, empty = await self.search.run(search)
        self._warnings += [missing(name) for name in empty if self._caught_up[collection_owner(name)]]
        changed = await self._changed(one.payload for one in found)
        found = [one for one in found if one.payload["log"] not in changed]
        if query and query.asks and not query.by_model and not any(one.strong for one in found):
            self._warnings.append(WEAK)
        return [candidates.passage(one) for one in found]

    async def _tools(self, intent: Intent, sought: dict[str, str]) -> tuple[str, ...] | None:
        if not is_narrowed(self.state):
            self.answers |= dict.fromkeys(sought, Answer(content="Every tool is available already."))
            return None
        toolset, tools = Toolset(self.state), self.state.prompt.tools
        for id, text in sought.items():
            ranked = await self._guarded(self.search.rank_tools(tools, Query(text[:2000])), []) if text else []
            failed = Answer(content="Tool search is unavailable. Try again later.", is_error=True)
            self.answers[id] = toolset.find(ranked) if ranked else failed if text else _NO_QUERY
        if (
            query := intent.query
        ):  # A task takes several turns, and a reply such as a name or an address says little of it.
            query = Query(query.text, context_of(intent.earlier))
        elif not toolset.offered:
            query = Query(context_of([*intent.earlier, EarlierWords(intent.words, by_person=True)]))
        return toolset.names(await self._guarded(self.search.rank_tools(tools, query), []) if query else ())
