"""The memories that a step is offered, and what in its window is no longer true."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache, partial

from cachetools import LRUCache

from fourfold.adapters.offload import offload
from fourfold.memory.log import Head, MemoryLog, memory_key
from fourfold.memory.outdated import day, marked, squeezed
from fourfold.memory.paths import ROOT
from fourfold.memory.view import RECORD, View, within
from fourfold.runtime import Runtime
from fourfold.search.terms import terms
from fourfold.selector import memory_points
from fourfold.selector.memory_points import Match
from fourfold.selector.query import Query
from fourfold.selector.retrieval import Retriever
from fourfold.selector.step import Intent
from fourfold.window.attachments import sized
from fourfold.window.frame import room
from fourfold_schemas.log import State
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.subjects import Key, digest, untoken

STANDING_TOKENS = 600
"""Records that take no more than this, and an eighth of the room, are all offered, with no search."""
FOUND_TOKENS = 1000
STRONG_HITS, WEAK_HITS = 8, 2

_FILE = "file:"
"""A hit's id goes on with the digest of its passage, and the file's path."""
_CACHED_RECORDS = 50_000

OnIndex = Callable[[Callable[[Retriever], list[Hit]]], Awaitable[list[Hit]]]
"""Runs a search once the index has caught up. It finds nothing if the index is down."""


class Recollection:
    def __init__(self, runtime: Runtime) -> None:
        self._log = MemoryLog.of(runtime)
        self._views: LRUCache[tuple[Key, str | None, str | None], tuple[tuple[int, int], View]] = LRUCache(
            _CACHED_RECORDS, lambda kept: min(8 + len(kept[1].live) + len(kept[1].outdated), _CACHED_RECORDS)
        )
        runtime.on_forget.append(self._forget)

    async def select(
        self, key: Key, state: State, intent: Intent, history: Sequence[Hit], on_index: OnIndex
    ) -> Selection:
        """`memories`, `withdrawn`, and `history` with its corrections. A tool loop costs one read and no search."""
        if state.setup.user is None:
            return Selection(history=tuple(history))
        head = await self._log.head(memory_key(key))
        step = _Step(
            head, await self._view(head, state.setup.scope, key.name), state, untoken(key.name), bool(intent.words)
        )
        standing, complete = step.view.standing(min(STANDING_TOKENS, step.room // 8), step.room // 4)
        searches = (query := intent.query) and (head.stored.files or not complete)
        found = await on_index(partial(step.search, query)) if query and searches else []
        return await offload(head.size if step.spoken else 0, step.selection, [*found, *standing], history)

    async def marked(self, key: Key, state: State, history: Sequence[Hit]) -> list[Hit]:
        """Recalled messages, each with any correction that came after it."""
        if state.setup.user is None or not history:
            return list(history)
        head = await self._log.head(memory_key(key))
        return await offload(head.size, _marked, history, await self._view(head, state.setup.scope, key.name))

    async def _view(self, head: Head, scope: str | None, session: str, apart: bool = False) -> View:
        """Sessions share one, but for a branch that must not see what was extracted from its siblings."""
        now, version = datetime.now(UTC), (head.start, head.stored.revision)
        address = head.key, scope, session if apart else None
        known, view = self._views.get(address, (None, None))
        if view is None or known != version or (view.until and view.until <= now):
            view = await offload(head.size, View, head.stored.records, scope, now, address[2])
            self._views[address] = version, view
        return await self._view(head, scope, session, True) if not apart and view.has_sibling_of(session) else view

    def _forget(self, tenant: str, owner: str) -> None:
        for address in [at for at in self._views if (at[0].tenant, at[0].owner) == (tenant, owner)]:
            del self._views[address]
        _messages_in.cache_clear()
        _passage_digests.cache_clear()


@dataclass(frozen=True)
class _Step:
    head: Head
    view: View
    state: State
    session: str
    spoken: bool
    """A person has just written."""

    @property
    def room(self) -> int:
        return room(self.state, self.state.window.frame)

    def search(self, query: Query, retriever: Retriever) -> list[Hit]:
        find = partial(memory_points.search, retriever, self.head.key, self.state.setup.scope, query)
        matches = find()
        if sum("key" in match.payload and self._hit(match) is None for match in matches) > memory_points.DEPTH // 2:
            # Expired records stay in the index, and many alike would hide a current one.
            live = find([memory_points.record_point(self.head.key, record) for record in self.view.live.values()])
            matches = live + [match for match in matches if "path" in match.payload]
        hits = [hit for match in matches if (hit := self._hit(match))]
        strong, weak = ([hit for hit in hits if hit.strong == wanted] for wanted in (True, False))
        hits = strong[:STRONG_HITS] + weak[:WEAK_HITS]
        return within(hits, min(FOUND_TOKENS, self.room // 4)) or strong[:1]

    def selection(self, offered: Sequence[Hit], history: Sequence[Hit]) -> Selection:
        """A superseded record in the window is followed by its correction, which keeps the prompt cache.

        One that has expired or was retracted must leave, which costs a rewrite.
        """
        view, shown = (
            self.view,
            [id for part in self.state.window.parts if part.kind == "memories" for id in part.sources],
        )
        behind = {id: view.behind(id) for id in shown if id.startswith(RECORD)}
        current = {id: view.hit(record) for id, record in behind.items() if record}
        due = {hit.id: hit for hit in (*current.values(), *self._for_recalled()) if hit.id not in behind}
        corrections = {hit.id: hit for hit in within(due.values(), self.room // 4)}
        settled = behind.keys() | corrections.keys()
        withdrawn = [id for id in behind if id not in current or current[id].id not in settled]
        withdrawn += [id for id in shown if self.spoken and id.startswith(_FILE) and not self._holds(id)]
        withdrawn += self._retracted_in_recalled()
        hits = dict(corrections)
        for hit in offered if self.spoken else ():
            hits[hit.id] = hit if hit.strong else hits.get(hit.id, hit)
        if not self.spoken:  # A rewrite in a tool loop drops attachments. They return if there is room.
            for hit in within([*offered, *reversed(current.values())], STANDING_TOKENS + FOUND_TOKENS):
                hits.setdefault(hit.id, hit.model_copy(update={"strong": False}))
        return Selection(
            history=tuple(_marked(history, view)), memories=tuple(hits.values()), withdrawn=tuple(withdrawn)
        )

    def _hit(self, match: Match) -> Hit | None:
        payload, judged = match.payload, {"score": match.score, "strong": match.strong}
        if "key" in payload:
            record = self.view.live.get(payload["key"])
            return (
                self.view.hit(record).model_copy(update=judged) if record and record.scope == payload["scope"] else None
            )
        file = self.head.stored.files.get((self.state.setup.scope, payload["path"]))
        if file is None or payload["text"] not in (file.text or ""):
            return None
        if file.editor == self.session and not self.state.window.outside:  # The model's own edit is still in view.
            return None
        id = f"{_FILE}{digest(payload['text'])}:{file.path}"
        text = f"{ROOT}/{file.path} [as of {day(file.at)}]:\n{payload['text']}"
        return sized(Hit(id=id, text=text, tokens=0, score=match.score, strong=match.strong, at=file.at))

    def _holds(self, id: str) -> bool:
        """Whether a file still has the passage shown, or this session's own edit follows that in the window."""
        passage, _, path = id.removeprefix(_FILE).partition(":")
        file = self.head.stored.files.get((self.state.setup.scope, path))
        return bool(file and (file.editor == self.session or passage in _passage_digests(file.text or "")))

    def _recalled(self) -> Iterator[tuple[tuple[str, ...], tuple[tuple[str, frozenset[str]], ...]]]:
        parts = (part for part in self.state.window.parts if part.kind == "recalled")
        return ((part.sources, _messages_in(part.block["text"])) for part in parts)

    def _for_recalled(self) -> list[Hit]:
        """The current values of records whose old ones are in messages that were recalled before the change."""
        if not (self.spoken and self.view.outdated):
            return []
        messages = [message for _, shown in self._recalled() for message in shown]
        return [
            self.view.hit(one.record)
            for one in self.view.outdated
            if one.record.key in self.view.live
            and any(one.note not in text and one.stated_in(text, words) for text, words in messages)
        ]

    def _retracted_in_recalled(self) -> Iterator[str]:
        for ids, messages in self._recalled() if self.view.hidden else ():
            if any(quote in text for quote in self.view.hidden for text, _ in messages):
                yield from ids


def _marked(history: Sequence[Hit], view: View) -> list[Hit]:
    texts = (marked(hit.text, hit.at, view.outdated) if view.outdated else hit.text for hit in history)
    return [
        hit if text == hit.text else sized(hit.model_copy(update={"text": text}))
        for hit, text in zip(history, texts, strict=True)
    ]


@lru_cache(maxsize=256)
def _messages_in(attachment: str) -> tuple[tuple[str, frozenset[str]], ...]:
    """Each message of an attachment, squeezed, with its terms. Only labels start at the margin."""
    lines = (line.partition(": ")[2] for line in attachment.replace("\n ", " ").splitlines())
    return tuple((squeezed(line), frozenset(terms(line))) for line in lines if line)


@lru_cache(maxsize=64)
def _passage_digests(text: str) -> frozenset[str]:
    return frozenset(map(digest, memory_points.passages_of(text)))
