"""Session states, folded from the log and cached. A commit never changes, so any process may do this."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version

from cachetools import LRUCache
from pydantic_core import to_json

from fourfold.adapters.jetstream.checkpoints import HELD, CheckpointedLog, Parsed
from fourfold.adapters.jetstream.log import LogStream
from fourfold.adapters.jetstream.state_cache import StateCache
from fourfold.adapters.jetstream.store import ConflictError, Entry, GoneError
from fourfold.adapters.jetstream.streams import KEYS
from fourfold.core.offload import offload
from fourfold.core.text.json_reader import weight_of
from fourfold.core.window.state import evolve
from fourfold_schemas import subjects
from fourfold_schemas.handover import Carry
from fourfold_schemas.log import Accepted, Commit, Erased, Event, Outcome, Prompt, Revised, State, Windowed
from fourfold_schemas.subjects import Key
from fourfold_schemas.work import Job

MESSAGES, TURNS = "Fourfold-Messages", "Fourfold-Turns"
"""Headers with the session's running totals, for `Log.first_reaching`."""
_PROMPT = "Fourfold-Prompt"
"""The header with the commit that holds the prompt."""
_CHECKPOINT_EVERY = 512
_LEAST_WEIGHT, _OBJECT_BYTES = 12_000, 1100


@dataclass(frozen=True, slots=True)
class Head:
    """A session as of one commit."""

    key: Key
    seq: int = 0
    state: State = field(default_factory=State)
    event: Event | None = None
    start: int = 0
    prompt: int = 0
    commits: int = 0
    """Commits since `start`, and their `size` in bytes."""
    size: int = 0

    def after(self, commit: Commit, seq: int, size: int) -> "Head":
        event = commit.event
        state = evolve(self.state, event, seq)
        sets_prompt = isinstance(event, Accepted) and event.prompt
        prompt = seq if sets_prompt else 0 if isinstance(event, Erased) else self.prompt
        if commit.checkpoint or isinstance(event, Erased) or not self.start:
            return Head(self.key, seq, state, event, seq, prompt, 1, size)
        return Head(self.key, seq, state, event, self.start, prompt, self.commits + 1, self.size + size)


class Sessions(CheckpointedLog[Head, Commit]):
    def __init__(self, log: LogStream, cache_bytes: int) -> None:
        self._release = version("fourfold")

        super().__init__(log, Commit, StateCache(cache_bytes, _weight))
        self._owners: LRUCache[tuple[str, str], Key] = LRUCache(4096)

    async def find(self, tenant: str, session: str) -> Head | None:
        """The latest state of the session with this token, or None if it was never bound. It may be an erased one."""
        if known := self._owners.get((tenant, session)):
            head = await self.head(known)
            if head.state.turns:  # A session keeps its owner for as long as it has turns.
                return head
        entry = await self.log.store.last(KEYS, subjects.binding(tenant, session))
        if entry is None:
            return None
        key = self._owners[tenant, session] = Key(
            tenant=tenant, owner=entry.data.decode(), kind="session", name=session
        )
        return await self.head(key)

    async def bind(self, key: Key) -> None:
        """Make `key` the log of its session. Raises `ConflictError` if another that has turns got there first."""
        subject = subjects.binding(key.tenant, key.name)
        entry = await self.log.store.last(KEYS, subject)
        if entry is None or entry.data.decode() != key.owner:
            if entry and (await self.head(key.model_copy(update={"owner": entry.data.decode()}))).state.turns:
                raise ConflictError
            await self.log.store.append(subject, key.owner.encode(), expect=entry.seq if entry else 0)
        self._owners[key.tenant, key.name] = key

    async def state_of(self, key: Key, job: Job) -> State:
        """What the workers decide a turn on."""
        state = (await self.at(key, job.seq)).state
        return evolve(state, job.preview, 0) if job.preview else state

    async def commit(self, head: Head, event: Event) -> Head:
        """Append `event`, or raise `ConflictError` if `head` is not the latest."""
        return await self.copy(head, Commit(release=self._release, at=datetime.now(UTC), event=event))

    async def copy(self, head: Head, commit: Commit, held: str | None = None, last: int | None = None) -> Head:
        """Append a commit with a checkpoint of its own. `held` and `last` are for `revision`."""
        commit = commit.model_copy(update={"checkpoint": _checkpoint(head, commit.event)})
        data = to_json(commit)
        weight = await offload(len(data) // 8, weight_of, data, rough=commit.checkpoint is not None)
        after = head.after(commit, 0, 0)
        counters = {MESSAGES: after.state.messages, TURNS: after.state.turns, _PROMPT: head.prompt}
        headers = {**counters, HELD: held} if held else counters
        after = head.after(
            commit, await self._append(head, commit.event.type, data, after.start, headers, last), weight
        )
        return after if held else self._keep(after)

    async def outcome(self, head: Head, turn_id: str) -> Outcome | None:
        """How the latest attempt at a turn ended, however long ago."""
        recent = head.state.recent
        found = next((outcome for outcome in reversed(recent) if outcome.turn_id == turn_id), None)
        if found or head.state.turns - bool(head.state.open) <= len(recent):
            return found
        entry = await self.log.store.last(KEYS, subjects.outcome(head.key.path, subjects.digest(turn_id)))
        found = Outcome.model_validate_json(entry.data) if entry else None
        return found if found and await self.log.get(head.key, found.seq) else None

    async def remember(self, key: Key, outcome: Outcome) -> None:
        subject = subjects.outcome(key.path, subjects.digest(outcome.turn_id))
        await self.log.store.append(subject, outcome.model_dump_json().encode())

    def _empty(self, key: Key) -> Head:
        return Head(key)

    async def _open(self, key: Key, first: Entry, known: Head | None) -> Head:
        parsed, at = await self._read(first), int(first.headers[_PROMPT])
        state = parsed.commit.checkpoint or State()
        if parsed.commit.checkpoint and at:
            prompt = known.state.prompt if known and known.prompt == at else await self._prompt(key, at)
            state = state.model_copy(update={"prompt": prompt})
        return Head(key, state=state, prompt=at).after(*parsed)

    def _fold(self, head: Head, commits: Sequence[Parsed[Commit]]) -> Head:
        for parsed in commits:
            head = head.after(*parsed)
        return head

    async def _prompt(self, key: Key, seq: int) -> Prompt:
        entry = await self.log.get(key, seq)
        event = (await self.parse(entry)).event if entry else None
        if not isinstance(event, Accepted) or event.prompt is None:
            raise GoneError
        return event.prompt


def _weight(head: Head) -> int:
    """About its bytes in memory. The log holds each text twice: as published, and as sent."""
    prompt, window = head.state.prompt, head.state.window
    objects = len(window.parts) + 3 * len(window.carry.record) + len(head.state.pending) + len(head.state.recent)
    tools = sum(prompt.tool_tokens.values()) + sum(prompt.deferred_tokens.values())
    return _LEAST_WEIGHT + 16 * (prompt.system_tokens + tools) + _OBJECT_BYTES * objects + head.size // 2


def _checkpoint(head: Head, event: Event) -> State | None:
    state = head.state
    if isinstance(event, Windowed) and event.draft.rewrite:
        carry = Carry() if event.draft.carry else state.window.carry
        window = state.window.model_copy(update={"parts": (), "carry": carry})
        return state.model_copy(update={"prompt": Prompt(), "pending": (), "window": window})
    # No reader may reach a revision by way of the commits that it replaces, or of a state cached from them.
    due = isinstance(event, Revised) or head.commits >= _CHECKPOINT_EVERY
    if due and not isinstance(event, Erased):
        return state.model_copy(update={"prompt": Prompt()})
    return None
