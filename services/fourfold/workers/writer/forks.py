"""Forking a session by copying its commits. The copy has the same windows, so signed thinking stays valid in it."""

from collections.abc import AsyncIterator

from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import Entry
from fourfold_schemas.branches import Forked, ForkSession
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Windowed


async def fork(sessions: Sessions, task: ForkSession) -> Forked:
    """A repeat carries on where the last delivery stopped. The session is bound last, so no reader sees half of it."""
    head = await sessions.head(task.key)
    copies: list[int] = []
    async for entry in sessions.log.read(task.key.path):
        if entry.seq > head.seq:  # Another delivery is at work, and will win the next commit.
            break
        if entry.headers[TYPE] != ERASED:
            copies.append(entry.seq)
        elif entry.time >= task.at:
            raise _erased()
        else:
            copies.clear()
    copy_of: dict[int, int] = {}
    async for entry in _commits(sessions, task):
        if len(copy_of) < len(copies):
            copy_of[entry.seq] = copies[len(copy_of)]
            continue
        event = (await sessions.parse(entry)).event
        if isinstance(event, Windowed):
            event = event.model_copy(update={"basis": copy_of[event.basis]})
        head = await sessions.commit(head, event)
        copy_of[entry.seq] = head.seq
        if head.state.recent and head.state.recent[-1].seq == head.seq:
            await sessions.remember(task.key, head.state.recent[-1])
    if task.seq not in copy_of:
        raise _erased()
    await sessions.bind(task.key)
    return Forked()


async def _commits(sessions: Sessions, task: ForkSession) -> AsyncIterator[Entry]:
    async for entry in sessions.log.read(task.source.path):
        if entry.seq > task.seq:
            return
        if entry.headers[TYPE] != ERASED:
            yield entry


def _erased() -> FourfoldError:
    return FourfoldError.of("conflict", "The session was erased while it was being forked. Send the request again.")
