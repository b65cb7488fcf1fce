"""Users' memories as the selector reads them: one read of the log, and a view that is kept while it holds."""

from datetime import UTC, datetime

from cachetools import LRUCache

from fourfold.adapters.jetstream.memories import MemoryHead, MemoryLog
from fourfold.core.offload import offload
from fourfold.core.select.memories import UserMemory, forget_texts
from fourfold.core.write.memory.view import View
from fourfold_schemas.branches import Lineage, root_of
from fourfold_schemas.subjects import Key, untoken

_CACHED_RECORDS = 50_000


class MemoryViews:
    def __init__(self, log: MemoryLog) -> None:
        self._log = log
        self._views: LRUCache[tuple[Key, str | None, str | None], tuple[tuple[int, int], View]] = LRUCache(
            _CACHED_RECORDS, lambda kept: min(8 + len(kept[1].live) + len(kept[1].outdated), _CACHED_RECORDS)
        )

    async def for_session(self, session: Key, scope: str | None) -> UserMemory:
        head = await self._log.head(session.owners_memory)
        return UserMemory(head.key, head.stored, await self._view(head, scope, untoken(session.name)), head.size)

    def forget(self, tenant: str, owner: str) -> None:
        for address in [at for at in self._views if (at[0].tenant, at[0].owner) == (tenant, owner)]:
            del self._views[address]
        forget_texts()

    async def _view(self, head: MemoryHead, scope: str | None, session: str, apart: bool = False) -> View:
        """Sessions share one, but for a branch that is not its conversation's line, and must not see that line."""
        now, version = datetime.now(UTC), (head.start, head.stored.revision)
        lines, root = head.stored.lines, root_of(session)
        if apart := apart or (root in lines and lines[root].session != session):
            lines = {**lines, root: Lineage(session=session)}
        address = head.key, scope, session if apart else None
        known, view = self._views.get(address, (None, None))
        if view is None or known != version or (view.until and view.until <= now):
            view = await offload(head.size, View, head.stored.records, scope, now, lines)
            self._views[address] = version, view
        return (
            await self._view(head, scope, session, True) if root not in lines and view.has_sibling_of(session) else view
        )
