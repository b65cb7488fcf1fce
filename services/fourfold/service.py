"""A process: some roles, perhaps the gateway, and an embedded NATS server unless one is named."""

import asyncio
import gc
import signal
import sys
import threading
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import uvloop

from fourfold import telemetry
from fourfold.adapters.allocator import keep_trimmed, tune_allocator
from fourfold.adapters.embedded.nats_server import embedded_nats
from fourfold.adapters.places import share_machine
from fourfold.core.text.tokens import encoding
from fourfold.settings import Settings
from fourfold.wiring.process import Runtime, connected
from fourfold.wiring.roles import working
from fourfold_schemas.subjects import WORKERS, Worker


@dataclass(frozen=True)
class Service:
    runtime: Runtime
    nats_url: str = field(repr=False)
    url: str | None
    """The gateway's, if this process has one."""


@asynccontextmanager
async def running(
    settings: Settings, roles: Sequence[Worker] = WORKERS, gateway: bool = True
) -> AsyncIterator[Service]:
    """It stops in reverse: the gateway answers its last requests, the workers drain, and NATS goes last."""
    share_machine()
    async with AsyncExitStack() as stack:
        if gateway:
            from fourfold.gateway.server import listen
            from fourfold.wiring.gateway import http_server

            listener = stack.enter_context(listen(settings))
        nats_url = (
            settings.nats_url or stack.enter_context(embedded_nats(settings.data / "nats", settings.nats_port)).url
        )
        table = asyncio.create_task(asyncio.to_thread(encoding)) if roles else None
        runtime = await stack.enter_async_context(connected(settings, nats_url))
        for role in roles:
            await stack.enter_async_context(working(runtime, role))
        stack.push_async_callback(lambda: asyncio.gather(*(consumer.stop() for consumer in runtime.consumers)))
        if table:
            await table
        if settings.probe_port is not None and not gateway:
            await stack.enter_async_context(
                telemetry.probe_server(settings.host, settings.probe_port, runtime.ready, runtime.degraded)
            )
        url = await stack.enter_async_context(http_server(runtime, listener)) if gateway else None
        yield Service(runtime, nats_url, url)


def run(settings: Settings, roles: Sequence[Worker], gateway: bool, started: Callable[[Service], None]) -> None:
    """Run until SIGINT or SIGTERM."""

    async def main() -> None:
        async with running(settings, roles, gateway) as service:
            stop = asyncio.Event()
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
            gc.freeze()  # Walking every module's objects in a full collection would stall the turns in flight.
            gc.set_threshold(20_000, 10, 10)  # By default, a rewrite's many objects set off hundreds of collections.
            sys.setswitchinterval(0.0002)  # The event loop waits this long for a thread that is computing.
            service.runtime.background.spawn(keep_trimmed())
            started(service)
            await stop.wait()

    tune_allocator()
    uvloop.run(main())


@contextmanager
def in_background(settings: Settings, roles: Sequence[Worker] = WORKERS, gateway: bool = True) -> Iterator[Service]:
    """Run on a thread of its own, for a program that also calls the service."""
    started: Future[Service] = Future()
    stop: Future[None] = Future()

    async def main() -> None:
        try:
            async with running(settings, roles, gateway) as service:
                started.set_result(service)
                await asyncio.wrap_future(stop)
        except BaseException as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=lambda: uvloop.run(main()), name="fourfold", daemon=True)
    thread.start()
    try:
        yield started.result()
    finally:
        stop.set_result(None)
        thread.join()
