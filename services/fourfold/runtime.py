"""What one process shares between its roles. This is the one place that wires the adapters together."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

import nats.errors
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.aio.msg import Msg

from fourfold import telemetry
from fourfold.adapters.bus import Bus
from fourfold.adapters.connection import broker_for
from fourfold.adapters.delivery import Consumer, Dispatcher
from fourfold.adapters.log import Log
from fourfold.adapters.sessions import Sessions
from fourfold.adapters.store import Store
from fourfold.adapters.streams import CONSUMERS, WORK, provision
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import Worker

if TYPE_CHECKING:
    from fourfold.adapters.claude import Claude

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 30


class Runtime:
    def __init__(self, settings: Settings, broker: NatsBroker, connection: Client) -> None:
        self.settings, self.broker, self.connection = settings, broker, connection
        self.store = Store(connection)
        self.log = Log(self.store)
        self.bus = Bus(self.store)
        self.sessions = Sessions(self.log, settings.cache_mb * 2**20)
        self.consumers: list[Consumer] = []
        self.on_forget: list[Callable[[str, str], object]] = [self.sessions.forget]
        """Each is called with a tenant and an owner when something of that owner's was erased."""
        self._claude: Claude | None = None
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def claude(self) -> "Claude | None":
        """None unless a model is set."""
        settings = self.settings
        if self._claude is None and settings.model:
            from fourfold.adapters.claude import Claude

            key = settings.model_api_key.get_secret_value() if settings.model_api_key else None
            self._claude = Claude(settings.model, key, settings.model_url, concurrency=settings.model_concurrency)
        return self._claude

    def spawn(self, work: Coroutine[Any, Any, object]) -> None:
        """Run in the background until shutdown. It is for work that may be lost."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)

    async def ready(self) -> bool:
        """Whether NATS answers, and has the consumers that this process depends on. It also records their lag."""
        mine = [(consumer.stream, str(consumer.role)) for consumer in self.consumers] or list(CONSUMERS)
        if not self.connection.is_connected:
            return False
        try:
            infos = await asyncio.gather(*(self.store.api(f"CONSUMER.INFO.{s}.{name}", {}) for s, name in mine))
        except FourfoldError:
            return False
        for (stream, name), info in zip(mine, infos, strict=True):
            telemetry.record_lag(stream, name, info["num_pending"] + info["num_ack_pending"])
        return True

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._claude:
            await self._claude.close()
        with suppress(nats.errors.Error, TimeoutError):
            await self.connection.flush(2)
        await self.connection.close()

    async def forget(self, message: Msg) -> None:
        tenant, owner = message.subject.split(".")[-2:]
        for callback in self.on_forget:
            callback(tenant, owner)

    def _reap(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            logger.warning("Background work failed.", exc_info=error)


@asynccontextmanager
async def connected(settings: Settings, url: str, *, provisioned: bool = True) -> AsyncIterator[Runtime]:
    broker = broker_for(settings, url)
    try:
        connection = await asyncio.wait_for(broker.connect(), CONNECT_SECONDS)
    except (TimeoutError, nats.errors.Error):
        raise FourfoldError.of(
            "unavailable", "NATS let no connection in. Check its URL, credentials and TLS."
        ) from None
    runtime = Runtime(settings, broker, connection)
    try:
        if provisioned:
            await provision(connection, settings)
        await connection.subscribe(subjects.forget("*", "*"), cb=runtime.forget)
        yield runtime
    finally:
        await runtime.close()


@asynccontextmanager
async def working(runtime: Runtime, role: Worker) -> AsyncIterator[None]:
    """Run one role. Its `worker` module yields the routes of its work queue, and only that module is imported."""
    async with import_module(f"fourfold.{role}.worker").worker(runtime) as routes:
        dispatcher = Dispatcher(runtime.bus, role, routes, slow_places=max(1, runtime.settings.concurrency // 2))
        async with Consumer(runtime.broker, runtime.settings, WORK, role, dispatcher) as consumer:
            runtime.consumers.append(consumer)
            yield
