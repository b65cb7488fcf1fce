"""Serving the application inside the process's own event loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from fastapi import FastAPI

from fourfold.adapters.jetstream.delivery import DRAIN_SECONDS
from fourfold.gateway.access import check_binding
from fourfold.settings import Settings
from fourfold_schemas.errors import FourfoldError


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to the process, which stops its parts in order."""
        yield


def listen(settings: Settings) -> socket.socket:
    """Take the port before anything slow starts, so that a clash is reported at once."""
    check_binding(settings)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        message = f"Cannot listen on {settings.host}:{settings.port} ({error.strerror}). Give another --port or --host."
        raise FourfoldError.of("unavailable", message) from None


@asynccontextmanager
async def serving(app: FastAPI, listener: socket.socket, stopping: asyncio.Event) -> AsyncIterator[str]:
    """Yields the gateway's URL. On the way out it sets `stopping`, and requests in flight get their replies."""
    config = uvicorn.Config(
        app,
        http="httptools",
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=620,  # An agent's connection idles for as long as its model thinks.
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = _Server(config)
    task = asyncio.create_task(server.serve([listener]))
    host, port = listener.getsockname()[:2]
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
    finally:
        stopping.set()
        server.should_exit = True
        await task
