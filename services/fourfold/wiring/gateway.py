"""The HTTP application, put together from the gateway and the proxy."""

import asyncio
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager

from fastapi import FastAPI

from fourfold.gateway.app import create_app
from fourfold.gateway.context import Backend
from fourfold.gateway.inspector_process import Replays
from fourfold.gateway.server import serving
from fourfold.proxy.pipeline import Pipeline
from fourfold.proxy.routes import drop_in_routes
from fourfold.proxy.upstream import Upstream
from fourfold.replay.overview.reader import Bookkeeper
from fourfold.wiring.process import Runtime


def application(runtime: Runtime, upstream: Upstream, closing: Callable[[], bool] = bool) -> FastAPI:
    settings, bus, sessions = runtime.settings, runtime.bus, runtime.sessions
    bookkeeper = Bookkeeper(sessions, runtime.background.spawn)
    runtime.on_forget.append(bookkeeper.forget)
    backend = Backend(
        settings,
        bus,
        sessions,
        runtime.memories,
        Replays(),
        bookkeeper,
        runtime.files,
        runtime.ready,
        runtime.degraded,
        closing,
    )
    return create_app(backend, drop_in_routes(Pipeline(settings, bus, sessions, runtime.background.spawn), upstream))


@asynccontextmanager
async def http_server(runtime: Runtime, listener: socket.socket) -> AsyncIterator[str]:
    """Yields the gateway's URL."""
    stopping = asyncio.Event()
    async with (
        aclosing(Upstream(runtime.settings)) as upstream,
        serving(application(runtime, upstream, stopping.is_set), listener, stopping) as url,
    ):
        yield url
