"""What every route needs: its adapters, the caller's tenant, and the session in the path."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Path, Request

from fourfold.adapters.files.process import FileReader
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.log import ERASED, TYPE, LogStream
from fourfold.adapters.jetstream.memories import MemoryLog
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.places import HEAVY_BYTES, Places, heavy_places
from fourfold.gateway.inspector_process import Replays
from fourfold.gateway.paths import register_id_convertor
from fourfold.replay.overview.reader import Bookkeeper
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError

register_id_convertor()


@dataclass(frozen=True)
class Backend:
    """What the routes read from and send to."""

    settings: Settings
    bus: Bus
    sessions: Sessions
    memories: MemoryLog
    replays: Replays
    bookkeeper: Bookkeeper
    files: FileReader
    ready: Callable[[], Awaitable[bool]]
    degraded: Callable[[], dict[str, str]]
    closing: Callable[[], bool]
    """Tells endless responses that the server wants to stop."""
    reading: Places = field(default_factory=heavy_places)
    """For the requests that read a heavy session."""

    @property
    def log(self) -> LogStream:
        return self.sessions.log

    @property
    def store(self) -> Store:
        return self.bus.store


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _tenant(request: Request) -> str:
    """The access middleware sets it from the API key."""
    return str(request.scope["tenant"])


BackendOf = Annotated[Backend, Depends(_backend)]
Tenant = Annotated[str, Depends(_tenant)]
PathId = Annotated[str, Path(min_length=1, max_length=256)]
"""Declare it as `{name:id}` in the route, so that it may hold an encoded slash."""


async def _why_missing(backend: Backend, head: Head | None) -> str:
    last = await backend.log.last(head.key) if head else None
    if last is None or last.headers[TYPE] != ERASED:
        return "There is no such session."
    return f"There is no such session any more. It was erased, or expired, on {last.time:%Y-%m-%d at %H:%M} UTC."


async def _session(backend: BackendOf, tenant: Tenant, session: PathId) -> AsyncIterator[Head]:
    head = await backend.sessions.find(tenant, subjects.token(session))
    if head is None or not head.state.turns:
        raise FourfoldError.of("not_found", await _why_missing(backend, head), "session")
    async with backend.reading.hold(tenant, head.size) if head.size > HEAVY_BYTES else nullcontext():
        yield head


Session = Annotated[Head, Depends(_session, scope="function")]
