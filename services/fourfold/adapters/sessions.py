"""Session states, folded from the log and cached. A commit never changes, so any process may do this."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version

from cachetools import LRUCache, TTLCache

from fourfold.adapters.log import Log
from fourfold.adapters.offload import offload
from fourfold.adapters.store import ConflictError, Entry, GoneError
from fourfold.adapters.streams import KEYS
from fourfold.window.state import evolve
from fourfold_schemas import subjects
from fourfold_schemas.handover import Carry
from fourfold_schemas.log import Accepted, Commit, Erased, Event, Outcome, Prompt, State, Windowed
from fourfold_schemas.subjects import Key
from fourfold_schemas.work import Job

MESSAGES, TURNS = "Fourfold-Messages", "Fourfold-Turns"
"""Headers with the session's running totals, for `Log.first_reaching`."""
_START, _PROMPT = "Fourfold-Start", "Fourfold-Prompt"
"""Headers with the commit that a reader starts from (0: this one), and the one that holds the prompt."""
_CHECKPOINT_EVERY = 512
_IDLE_SECONDS = 300
_LEAST_WEIGHT, _OBJECT_BYTES = 12_000, 1500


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


class Sessions:
    def __init__(self, log: Log, cache_bytes: int) -> None:
        self.log, self._release = log, version("fourfold")

        def weigh(head: Head) -> int:
            """About its bytes in memory. The log holds each text twice: as published, and as sent."""
            prompt, window = head.state.prompt, head.state.window
            objects = len(window.parts) + len(window.carry.ledger) + len(head.state.pending) + len(head.state.recent)
            fixed = _LEAST_WEIGHT + 16 * (prompt.system_tokens + sum(prompt.tool_tokens.values()))
            return min(fixed + _OBJECT_BYTES * objects + head.size // 2, cache_bytes // 2)

        self._heads: TTLCache[str, Head] = TTLCache(cache_bytes, _IDLE_SECONDS, getsizeof=weigh)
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

    def cached(self, key: Key) -> Head | None:
        """A state that may be behind. It is safe to commit on, since the commit is refused if it is."""
        return self._heads.get(key.path)

    async def head(self, key: Key) -> Head:
        """The latest state."""
        if head := self.cached(key):
            async for entry in self.log.read(key.path, head.seq):
                if int(entry.headers[_START]) not in (0, head.start):  # What lay between was erased.
                    break
                head = await self._fold(head, entry)
            else:
                return self._keep(head)
        last = await self.log.last(key)
        return self._keep(await self._load(key, last)) if last else Head(key)

    async def at(self, key: Key, seq: int) -> Head:
        """The state as of a commit. Raises `GoneError` if that was erased."""
        if not seq:
            return Head(key)
        head = self.cached(key)
        if head and head.seq == seq:
            return head
        if (entry := await self.log.get(key, seq)) is None:
            raise GoneError
        if head and head.seq < seq and int(entry.headers[_START]) == head.start:
            return self._keep(await self._forward(head, entry))
        return self._keep(await self._load(key, entry))

    async def state_of(self, key: Key, job: Job) -> State:
        """What the workers decide a turn on."""
        state = (await self.at(key, job.seq)).state
        return evolve(state, job.preview, 0) if job.preview else state

    async def commit(self, head: Head, event: Event) -> Head:
        """Append `event`, or raise `ConflictError` if `head` is not the latest."""
        commit = Commit(release=self._release, at=datetime.now(UTC), event=event, checkpoint=_checkpoint(head, event))
        data = commit.model_dump_json().encode()
        after = head.after(commit, 0, 0)
        counters = {MESSAGES: after.state.messages, TURNS: after.state.turns, _START: after.start, _PROMPT: head.prompt}
        try:
            seq = await self.log.append(head.key, event.type, data, head.seq, {k: str(v) for k, v in counters.items()})
        except ConflictError:
            self._heads.pop(head.key.path, None)
            raise
        return self._keep(head.after(commit, seq, len(data)))

    async def parse(self, entry: Entry) -> Commit:
        data = (await self.log.whole(entry)).data
        return await offload(len(data), Commit.model_validate_json, data)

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

    def forget(self, tenant: str, owner: str) -> None:
        self._heads.expire()
        for path in [path for path in self._heads if path.startswith(f"{tenant}.{owner}.")]:
            self._heads.pop(path, None)

    def _keep(self, head: Head) -> Head:
        known = self._heads.get(head.key.path)
        if known is None or known.seq < head.seq:
            self._heads[head.key.path] = head
        return head

    async def _fold(self, head: Head, entry: Entry) -> Head:
        entry = await self.log.whole(entry)
        commit = await offload(len(entry.data), Commit.model_validate_json, entry.data)
        return head.after(commit, entry.seq, len(entry.data))

    async def _forward(self, head: Head, target: Entry) -> Head:
        while head.seq < target.seq:
            entry = await self.log.next(head.key.path, head.seq)
            if entry is None or entry.seq > target.seq:
                raise GoneError
            head = await self._fold(head, entry)
        return head

    async def _load(self, key: Key, target: Entry) -> Head:
        """Fold from the last checkpoint, so that the cost follows the window and not the log."""
        start = int(target.headers[_START])
        first = await self.log.get(key, start) if start else target
        if first is None:
            raise GoneError
        first = await self.log.whole(first)
        commit = await offload(len(first.data), Commit.model_validate_json, first.data)
        state, prompt = commit.checkpoint or State(), int(first.headers[_PROMPT])
        if commit.checkpoint and prompt:
            state = state.model_copy(update={"prompt": await self._prompt(key, prompt)})
        return await self._forward(
            Head(key, state=state, prompt=prompt).after(commit, first.seq, len(first.data)), target
        )

    async def _prompt(self, key: Key, seq: int) -> Prompt:
        entry = await self.log.get(key, seq)
        event = (await self.parse(entry)).event if entry else None
        if not isinstance(event, Accepted) or event.prompt is None:
            raise GoneError
        return event.prompt


def _checkpoint(head: Head, event: Event) -> State | None:
    state = head.state
    if isinstance(event, Windowed) and event.draft.rewrite:
        carry = Carry() if event.draft.carry else state.window.carry
        window = state.window.model_copy(update={"parts": (), "carry": carry})
        return state.model_copy(update={"prompt": Prompt(), "pending": (), "window": window})
    if head.commits >= _CHECKPOINT_EVERY and not isinstance(event, Erased):
        return state.model_copy(update={"prompt": Prompt()})
    return None
