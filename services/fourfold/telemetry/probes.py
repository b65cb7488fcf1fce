"""/healthz, /readyz and /metrics for a worker. They run on its event loop, so a stuck loop fails its probes."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, closing, suppress
from http import HTTPStatus

from fourfold.telemetry.metrics import CONTENT_TYPE, render_metrics

READY_SECONDS = 3
REQUEST_SECONDS = 10

Ready = Callable[[], Awaitable[bool]]
Degraded = Callable[[], dict[str, str]]

log = logging.getLogger(__name__)


@asynccontextmanager
async def probe_server(host: str, port: int, ready: Ready, degraded: Degraded = dict) -> AsyncIterator[int]:
    """Serve the probes, and yield the port. A `ready` that raises or hangs counts as not ready."""

    async def handle(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, EOFError, asyncio.LimitOverrunError):
            head = await asyncio.wait_for(reader.readuntil(b"\r\n\r\n"), REQUEST_SECONDS)
            method, _, rest = head.partition(b" ")
            status, body = await _answer(rest.partition(b" ")[0].partition(b"?")[0], ready, degraded)
            writer.write(
                f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: {CONTENT_TYPE}\r\n"
                f"content-length: {len(body)}\r\nconnection: close\r\n\r\n".encode()
                + (b"" if method == b"HEAD" else body)
            )
            await writer.drain()

    with closing(await asyncio.start_server(handle, host, port)) as server:
        yield server.sockets[0].getsockname()[1]


async def _answer(path: bytes, ready: Ready, degraded: Degraded) -> tuple[HTTPStatus, bytes]:
    if path == b"/metrics":
        return HTTPStatus.OK, render_metrics()
    if path not in (b"/healthz", b"/readyz"):
        return HTTPStatus.NOT_FOUND, b"Try /healthz, /readyz or /metrics.\n"
    try:
        if path == b"/healthz":
            return HTTPStatus.OK, b"ok\n"
        if await asyncio.wait_for(ready(), READY_SECONDS):
            faults = "".join(f"degraded {part}: {fault}\n" for part, fault in degraded().items())
            return HTTPStatus.OK, faults.encode() or b"ok\n"
    except Exception as error:
        log.warning("the readiness check failed: %s", error)
    return HTTPStatus.SERVICE_UNAVAILABLE, b"not ready\n"
