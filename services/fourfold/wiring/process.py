"""The adapters that one process shares between its roles."""

import asyncio
import os
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

import nats.errors
from faststream.nats import NatsBroker
from nats.aio.client import Client
from nats.aio.msg import Msg

from fourfold import telemetry
from fourfold.adapters.background import Background
from fourfold.adapters.files.process import FileReader
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.connection import broker_for
from fourfold.adapters.jetstream.delivery import Consumer
from fourfold.adapters.jetstream.log import LogStream
from fourfold.adapters.jetstream.memories import MemoryLog
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.jetstream.streams import CONSUMERS, provision
from fourfold.adapters.models.claude import Claude
from fourfold.adapters.models.compatible import CompatibleModel
from fourfold.core.ports import Embedder, Model
from fourfold.core.text.memo import forget_texts
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError

CONNECT_SECONDS = 30


class Runtime:
    def __init__(self, settings: Settings, broker: NatsBroker, connection: Client) -> None:
        self.settings, self.broker, self.connection = settings, broker, connection
        self.store = Store(connection)
        self.log = LogStream(self.store)
        self.bus = Bus(self.store)
        self.sessions = Sessions(self.log, settings.cache_mb * 2**20)
        self.memories = MemoryLog(self.log, settings.cache_mb * 2**20 // 3)
        self.background = Background()
        self.files = FileReader()
        self.model = _model(settings)
        self.consumers: list[Consumer] = []
        self.on_forget: list[Callable[[str, str], object]] = [
            self.sessions.forget,
            self.memories.forget,
            lambda *_: forget_texts(),
        ]
        """Each is called with a tenant and an owner when something of that owner's was erased."""
        self.checks: dict[str, Callable[[], str | None]] = {}
        """By part, each says what is wrong with it, if turns go on without it."""
        self._embedder: Embedder | None = None
        self._loading = threading.Lock()

    def embedder(self) -> Embedder:
        """The first call loads the model, and may download it, so it belongs on a thread."""
        from fourfold.wiring.search import load_embedder

        with self._loading:
            self._embedder = self._embedder or load_embedder(self.settings)
            return self._embedder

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

    def degraded(self) -> dict[str, str]:
        """The parts that turns are doing without, and why."""
        return {part: fault for part, check in self.checks.items() if (fault := check())}

    async def close(self) -> None:
        await self.background.close()
        await self.files.aclose()
        if self.model:
            await self.model.close()
        with suppress(nats.errors.Error, TimeoutError):
            await self.connection.flush(2)
        await self.connection.close()

    async def forget(self, message: Msg) -> None:
        tenant, owner = message.subject.split(".")[-2:]
        for callback in self.on_forget:
            callback(tenant, owner)


def _model(settings: Settings) -> Model | None:
    if not settings.model:
        return None
    key = settings.model_api_key.get_secret_value() if settings.model_api_key else None
    limits: Json = {"concurrency": settings.model_concurrency, "timeout": settings.model_timeout}
    if settings.model_api == "openai":
        key = key or (None if settings.model_url else os.environ.get("OPENAI_API_KEY"))  # It goes to no other server.
        return CompatibleModel(settings.model, key, settings.model_url, **limits)
    return Claude(settings.model, key, settings.model_url, **limits)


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
