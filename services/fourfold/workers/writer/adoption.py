"""Giving a session its user at login. All of a user's logs share a prefix, so the session moves there.

It is copied, the old log gets a tombstone on the condition that it has not grown, and only then is the copy bound.
The turn that names the user waits at the head of the inbox meanwhile, so the session takes no other.
"""

from contextlib import suppress

from fourfold.adapters.jetstream.branches import (
    add_branch,
    branches_of,
    copy_bookmarks,
    keep_line,
    line_of,
    root_key,
    shares_bookmarks,
)
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import ERASED, TYPE
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import ConflictError
from fourfold.adapters.jetstream.tombstones import cutoff_now, remove_before
from fourfold.workers.writer.forks import copy_log
from fourfold.workers.writer.memory import Memories
from fourfold.workers.writer.queued import QueuedCopies
from fourfold_schemas import subjects
from fourfold_schemas.branches import APART, Adopt, Forked
from fourfold_schemas.documents import CatchUp
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Erased
from fourfold_schemas.subjects import Key, untoken


class Adoption:
    def __init__(self, bus: Bus, sessions: Sessions, memories: Memories) -> None:
        self._bus, self._store, self._sessions, self._memories = bus, bus.store, sessions, memories

    async def adopt(self, task: Adopt) -> Forked:
        """A drop-in conversation moves with its branches, so that erasing the user leaves no copy of it."""
        if task.key.owner.startswith("u"):
            raise FourfoldError.of("conflict", "This session belongs to another user. Start a new session.", "user")
        root = root_key(task.key)
        others = await self._kin(
            Key.session(root.tenant, subjects.token(untoken(root.name).split(APART)[0]), None), task
        )
        for key in dict.fromkeys([*(other for other in others if other != task.key), task.key]):
            await self._move(key, task)
        if (await self._sessions.head(_moved(task.key, task))).state.turns:
            await self._memories.read_past(await self._sessions.head(_moved(task.key, task)))
        for key in dict.fromkeys([task.key, *reversed(others)]):  # A repeat finds the branches by the root's keys.
            await self._clear(key, task)
        return Forked()

    async def _kin(self, root: Key, task: Adopt) -> list[Key]:
        """A session and all its branches. The keys that tie them together are filed under the user too."""
        found = [root]
        if not shares_bookmarks(root.name):
            await copy_bookmarks(self._store, root, _moved(root, task))
        for branch in await branches_of(self._store, root):
            await add_branch(self._store, _moved(root, task), untoken(branch.name))
            found += await self._kin(branch, task)
        return found

    async def _move(self, key: Key, task: Adopt) -> None:
        sessions, moved = self._sessions, _moved(key, task)
        while (head := await sessions.head(key)).state.turns:
            try:
                with suppress(ConflictError):
                    await copy_log(sessions, moved, key, head.seq, task.at)
                    await keep_line(self._store, moved, await line_of(self._store, key))
                    await sessions.commit(head, Erased(cursor=head.state.cursor))
            except FourfoldError as failure:  # Another replica may have finished the move, and removed the original.
                if failure.error.type != "conflict" or (await sessions.head(key)).state.turns:
                    raise
        if (await sessions.head(moved)).state.turns:
            await sessions.bind(moved)

    async def _clear(self, key: Key, task: Adopt) -> None:
        last = await self._sessions.log.last(key)
        if last and last.headers[TYPE] == ERASED:
            await remove_before(self._store, key, last.seq)
            await QueuedCopies(self._bus).sweep(key.path, (), await cutoff_now(self._store))
            await self._bus.connection.publish(subjects.forget(key.tenant, key.owner))
            await self._bus.send(CatchUp(key=key))


def _moved(key: Key, task: Adopt) -> Key:
    return key.model_copy(update={"owner": task.owner})
