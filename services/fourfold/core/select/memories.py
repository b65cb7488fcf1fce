"""The memories that a step is offered, and what in its window is no longer true."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache, partial
from operator import is_

from fourfold.core.offload import offload
from fourfold.core.select import memory_points
from fourfold.core.select.intent import Intent
from fourfold.core.select.memory_points import Match
from fourfold.core.select.query import Query
from fourfold.core.select.retrieval import Retriever
from fourfold.core.text.keywords import terms
from fourfold.core.window.attachments import sized
from fourfold.core.window.frame import room
from fourfold.core.write.memory.outdated import day, marked, squeezed
from fourfold.core.write.memory.paths import ROOT, Refusal, inside
from fourfold.core.write.memory.state import Stored
from fourfold.core.write.memory.view import RECORD, View, within
from fourfold_schemas.base import Json
from fourfold_schemas.log import State
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.subjects import Key, digest
from fourfold_schemas.window import Answer

STANDING_TOKENS = 600
"""Records that take no more than this, and an eighth of the room, are all offered, with no search."""
FOUND_TOKENS = 1000
STRONG_HITS, WEAK_HITS = 8, 2

_FILE = "file:"
"""A hit's id goes on with the digest of its passage, and the file's path."""


@dataclass(frozen=True)
class UserMemory:
    """A user's memory as one session may see it."""

    key: Key
    stored: Stored
    view: View
    size: int
    """Its bytes in the log."""


OnIndex = Callable[[Callable[[Retriever], list[Hit]]], Awaitable[list[Hit]]]
"""Runs a search once the index has caught up. It finds nothing if the index is down."""


async def select_memories(
    memory: UserMemory, session: str, state: State, intent: Intent, history: Sequence[Hit], on_index: OnIndex
) -> Selection:
    """`memories`, `withdrawn`, and `history` with its corrections. A tool loop costs no search."""
    step = _Step(memory, memory.view, state, session, bool(intent.words))
    standing, complete = step.view.standing(min(STANDING_TOKENS, step.room // 8), step.room // 4)
    query = intent.query if memory.stored.files or not complete else None
    found = await on_index(partial(step.search, query)) if query else []
    return await offload(memory.size if step.spoken else 0, step.selection, [*found, *standing], history)


def forget_texts() -> None:
    """Drop what is remembered of windows and files, as erasure requires."""
    _comparable.cache_clear()
    _passage_digests.cache_clear()


@dataclass(frozen=True)
class _Step:
    memory: UserMemory
    view: View
    state: State
    session: str
    spoken: bool
    """A person has just written."""

    @property
    def room(self) -> int:
        return room(self.state, self.state.window.frame)

    def search(self, query: Query, retriever: Retriever) -> list[Hit]:
        find = partial(memory_points.search, retriever, self.memory.key, self.state.setup.scope, query)
        matches = find()
        if sum("key" in match.payload and self._hit(match) is None for match in matches) > memory_points.DEPTH // 2:
            # Expired records stay in the index, and many alike would hide a current one.
            live = find([memory_points.record_point(self.memory.key, record) for record in self.view.live.values()])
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
            [id for part in self.state.window.parts for id in part.sources],
        )
        behind = {id: view.behind(id) for id in shown if id.startswith(RECORD)}
        current = {id: view.hit(record) for id, record in behind.items() if record}
        due = {hit.id: hit for hit in (*current.values(), *self._for_recalled()) if hit.id not in behind}
        corrections = {hit.id: hit for hit in within(due.values(), self.room // 4)}
        settled = behind.keys() | corrections.keys()
        withdrawn = [id for id in behind if id not in current or current[id].id not in settled]
        withdrawn += [id for id in shown if id.startswith(_FILE) and not self._holds(id)]
        withdrawn += self._retracted_in_recalled()
        hits = dict(corrections)
        for hit in offered if self.spoken else ():
            hits[hit.id] = hit if hit.strong else hits.get(hit.id, hit)
        if not self.spoken:  # A rewrite in a tool loop drops attachments. They return if there is room.
            for hit in within([*offered, *reversed(current.values())], STANDING_TOKENS + FOUND_TOKENS):
                hits.setdefault(hit.id, hit.model_copy(update={"strong": False}))
        return Selection(
            history=tuple(with_corrections(history, view)), memories=tuple(hits.values()), withdrawn=tuple(withdrawn)
        )

    def _hit(self, match: Match) -> Hit | None:
        payload, judged = match.payload, {"score": match.score, "strong": match.strong}
        if "key" in payload:
            record = self.view.live.get(payload["key"])
            return (
                self.view.hit(record).model_copy(update=judged) if record and record.scope == payload["scope"] else None
            )
        file = self.memory.stored.files.get((self.state.setup.scope, payload["path"]))
        if file is None or digest(payload["text"]) not in _passage_digests(file.text or ""):
            return None
        if file.editor == self.session and not self.state.window.outside:  # The model's own edit is still in view.
            return None
        id = f"{_FILE}{digest(payload['text'])}:{file.path}"
        text = f"{ROOT}/{file.path} [as of {day(file.at)}]:\n{payload['text']}"
        return sized(Hit(id=id, text=text, tokens=0, score=match.score, strong=match.strong, at=file.at))

    def _holds(self, id: str) -> bool:
        """Whether a file still has the passage shown, or this session's own edit follows that in the window."""
        passage, _, path = id.removeprefix(_FILE).partition(":")
        file = self.memory.stored.files.get((self.state.setup.scope, path))
        return bool(file and (file.editor == self.session or passage in _passage_digests(file.text or "")))

    def _recalled(self) -> Iterator[tuple[tuple[str, ...], tuple[tuple[str, frozenset[str]], ...]]]:
        parts = (part for part in self.state.window.parts if part.kind == "recalled" or part.quotes)
        return ((part.sources, _comparable(part.quotes)) for part in parts)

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
            # A part from a release that kept no quotes cannot be checked, so it leaves.
            if not messages or any(quote in text for quote in self.view.hidden for text, _ in messages):
                yield from ids


def with_corrections(history: Sequence[Hit], view: View) -> list[Hit]:
    """Recalled messages, each with any correction that came after it."""

    @cache
    def corrected(text: str, at: datetime | None) -> str:
        return marked(text, at, view.outdated)

    def redone(hit: Hit) -> Hit:
        text, around = corrected(hit.text, hit.at), tuple(map(redone, hit.around))
        same = text == hit.text and all(map(is_, around, hit.around))
        return hit if same else sized(hit.model_copy(update={"text": text, "around": around}))

    return list(map(redone, history) if view.outdated else history)


def viewed(answer: Answer, command: Json, memory: UserMemory, state: State) -> Answer:
    """The memory tool's answer with the file that it shows as its source, so that it leaves when that changes."""
    try:
        file = memory.stored.files.get((state.setup.scope, inside(str(command.get("path")))))
    except Refusal:
        return answer
    if command.get("command") != "view" or answer.is_error or not (file and file.text):
        return answer
    return answer.model_copy(update={"sources": (f"{_FILE}{digest(file.text)}:{file.path}",)})


@lru_cache(maxsize=256)
def _comparable(messages: tuple[str, ...]) -> tuple[tuple[str, frozenset[str]], ...]:
    """Each message, squeezed, with its terms."""
    return tuple((squeezed(text), frozenset(terms(text))) for text in messages)


@lru_cache(maxsize=64)
def _passage_digests(text: str) -> frozenset[str]:
    """Of each passage, and of the whole."""
    return frozenset(map(digest, [text, *memory_points.passages_of(text)]))
