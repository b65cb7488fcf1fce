"""Forking a session by copying its commits. The copy has the same windows, so signed thinking stays valid in it."""

from collections.abc import AsyncIterator
from datetime import datetime

from fourfold.adapters.jetstream.branches import keep_line, line_of
from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import Entry
from fourfold_schemas.branches import Forked, ForkSession, Lineage
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Windowed, Withdrawn
from fourfold_schemas.numbers import Numbers
from fourfold_schemas.subjects import Key, untoken


async def fork(sessions: Sessions, task: ForkSession) -> Forked:
    """The session is bound last, so no reader sees half of it."""
    store = sessions.log.store
    await copy_log(sessions, task.key, task.source, task.seq, task.at)
    shared, source = (await sessions.at(task.source, task.seq)).state.messages, await line_of(store, task.source)
    inherited = {session: min(n, shared) for session, n in source.inherited.items()} | {source.session: shared}
    await _withdraw_too(sessions, task, shared)
    await keep_line(store, task.key, Lineage(session=untoken(task.key.name), inherited=inherited))
    await sessions.bind(task.key)
    return Forked()


async def copy_log(sessions: Sessions, key: Key, source: Key, through: int, asked: datetime) -> None:
    """A repeat carries on where the last delivery stopped. An erasure of either log since it was `asked` for wins."""
    head = await sessions.head(key)
    copies: list[int] = []
    async for entry in sessions.log.read(key.path):
        if entry.seq > head.seq:  # Another delivery is at work, and will win the next commit.
            break
        if entry.headers[TYPE] != ERASED:
            copies.append(entry.seq)
        elif entry.time >= asked:
            raise _erased()
        else:
            copies.clear()
    copy_of: dict[int, int] = {}
    async for entry in _commits(sessions, source, through):
        if len(copy_of) < len(copies):
            copy_of[entry.seq] = copies[len(copy_of)]
            continue
        event = (commit := await sessions.parse(entry)).event
        if isinstance(event, Windowed):
            event = event.model_copy(update={"basis": copy_of[event.basis]})
        head = await sessions.copy(head, commit.model_copy(update={"event": event}))
        copy_of[entry.seq] = head.seq
        if head.state.recent and head.state.recent[-1].seq == head.seq:
            await sessions.remember(key, head.state.recent[-1])
    if through not in copy_of:
        raise _erased()


async def _withdraw_too(sessions: Sessions, task: ForkSession, shared: int) -> None:
    """What the source erased or forgot after the point where they part must not come back in the copy."""
    head, gone = await sessions.head(task.key), (await sessions.head(task.source)).state.withdrawn
    if all(head.state.withdrawn.has(n) for n in gone.each() if n <= shared):
        return
    async for entry in sessions.log.read(task.source.path, task.seq):
        event = (await sessions.parse(entry)).event if entry.headers[TYPE] == "withdrawn" else None
        if isinstance(event, Withdrawn) and (numbers := Numbers.of(n for n in event.numbers.each() if n <= shared)):
            rest = {n: text for n, text in event.rest.items() if n <= shared}
            head = await sessions.commit(head, Withdrawn(numbers=numbers, cause=event.cause, rest=rest))


async def _commits(sessions: Sessions, source: Key, through: int) -> AsyncIterator[Entry]:
    async for entry in sessions.log.read(source.path):
        if entry.seq > through:
            return
        if entry.headers[TYPE] != ERASED:
            yield entry


def _erased() -> FourfoldError:
    return FourfoldError.of("conflict", "The session was erased while it was being forked. Send the request again.")
