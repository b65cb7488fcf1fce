"""The one delivery layer: explicit acks, backoff, heartbeats, dead letters and a clean stop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Generic, TypeVar

import nats.errors
import nats.js.errors
from faststream import AckPolicy
from faststream.nats import JStream, NatsBroker, PullSub
from nats.aio.msg import Msg
from pydantic import BaseModel

from fourfold import telemetry
from fourfold.adapters.jetstream.bus import PARCEL, REPLY_TO, Bus, Parcel, Response
from fourfold.adapters.jetstream.store import GoneError, Store
from fourfold.adapters.jetstream.streams import CONSUMERS, WORK
from fourfold.core.offload import offload
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.subjects import Key, Worker
from fourfold_schemas.work import FailTurn, Task, TurnTask

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
"""Deliveries of a task whose handler keeps raising, before it is a dead letter."""
MAX_DELIVERIES = 50
"""The same for a task that meets outages, or kills its process."""
DRAIN_SECONDS = 20
CAUSE = "Fourfold-Cause"

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Route(Generic[T]):
    """What a worker does with one type of task. Delivery is at least once, so `handle` must bear repeating.

    What it returns, or a `FourfoldError` that it raises, goes to the caller of `Bus.call`, and such an error ends
    the turn of a `Step`. `GoneError` drops the task. Any other exception, or an outage, is retried.
    """

    task: type[T]
    handle: Callable[[T], Awaitable[BaseModel | None]]
    slow: bool = False
    """Slow tasks may hold only half of a worker's places, so that turns always get through."""


def backoff(deliveries: int) -> float:
    return min(0.05 * 2.0 ** min(deliveries, 10), 5)


async def bury(store: Store, role: str, stream: str, seq: int, cause: str, subject: str | None = None) -> None:
    """Keep a message that cannot be handled, unless it was erased meanwhile. `cause` is an exception's type."""
    if entry := await store.get(stream, seq):
        kept = {name: entry.headers[name][:200] for name in (PARCEL, REPLY_TO) if name in entry.headers}
        fits = len(entry.data) < store.connection.max_payload - 1024  # An excess would close the connection.
        await store.append(subjects.dead(subject or entry.subject), entry.data * fits, kept | {CAUSE: cause})
        telemetry.record_dead_letter(role)


class Consumer:
    """A FastStream pull subscriber that handles its deliveries concurrently. The handler acknowledges them."""

    def __init__(
        self,
        broker: NatsBroker,
        settings: Settings,
        stream: str,
        role: Worker,
        handle: Callable[[Msg], Awaitable[None]],
    ) -> None:
        self.stream, self.role, self._handle, self._settings = stream, role, handle, settings
        self._in_hand: dict[asyncio.Task[None], Msg] = {}
        self._subscriber = broker.subscriber(
            CONSUMERS[stream, role],
            durable=role,
            stream=JStream(stream, declare=False),
            pull_sub=PullSub(batch_size=1, timeout=1),
            ack_policy=AckPolicy.MANUAL,
            no_reply=True,
            decoder=_raw,
        )
        self._subscriber(self._receive)

    async def __aenter__(self) -> "Consumer":
        await self._subscriber.start()
        pull: Any = self._subscriber.subscription
        pull.fetch = partial(_fetch_or_rest, pull.fetch)
        self._heart = asyncio.create_task(self._beat())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def stop(self) -> None:
        """Take nothing new, finish what is in hand, and hand back whatever outlasts the grace period."""
        with suppress(nats.errors.Error):
            await self._subscriber.stop()
        if self._in_hand:
            await asyncio.wait(self._in_hand, timeout=DRAIN_SECONDS)
        for task, message in list(self._in_hand.items()):
            task.cancel()
            with suppress(nats.errors.Error):
                await message.nak()
        self._heart.cancel()

    async def _receive(self, message: Any) -> None:
        task = asyncio.create_task(self._run(message))
        self._in_hand[task] = message
        task.add_done_callback(self._in_hand.pop)
        if len(self._in_hand) >= self._settings.concurrency:  # The next fetch waits for a free place.
            await asyncio.wait(self._in_hand, return_when=asyncio.FIRST_COMPLETED)

    async def _run(self, message: Msg) -> None:
        try:
            with telemetry.move(self.role, message.headers):
                await self._handle(message)
        except Exception as error:
            sequence, attempt = message.metadata.sequence.stream, message.metadata.num_delivered
            extra = {"stream": self.stream, "sequence": sequence, "attempt": attempt}
            logger.warning("A delivery failed, and will be retried.", exc_info=error, extra=extra)
            with suppress(nats.errors.Error):
                await message.nak(delay=backoff(attempt))

    async def _beat(self) -> None:
        while True:
            await asyncio.sleep(self._settings.ack_wait / 3)
            for message in list(self._in_hand.values()):
                with suppress(nats.errors.Error):
                    await message.in_progress()


async def _fetch_or_rest(fetch: Callable[..., Awaitable[list[Msg]]], **options: Any) -> list[Msg]:
    """While a consumer is gone or has no leader, a fetch fails at once, and FastStream would spin on it."""
    try:
        return await fetch(**options)
    except (nats.js.errors.APIError, nats.errors.NoRespondersError):
        await asyncio.sleep(0.2)
        return []


async def _raw(message: Any) -> Msg:
    """Decoding belongs to the handler, where a malformed body gets a typed answer."""
    raw: Msg = message.raw_message
    return raw


class Dispatcher:
    """Turns the deliveries of one role's work queue into calls of its routes."""

    def __init__(self, bus: Bus, role: Worker, routes: Iterable[Route[Any]], slow_places: int) -> None:
        self._bus, self._role, self._slow_places = bus, role, slow_places
        self._routes = {route.task.topic: route for route in routes}

    async def __call__(self, message: Msg) -> None:
        route = self._routes.get(message.subject.split(".")[3])
        slow = bool(route and route.slow)
        if slow and not self._slow_places:
            await message.nak(delay=1)
            return
        self._slow_places -= slow
        try:
            await self._deliver(route, message)
        finally:
            self._slow_places += slow

    async def _deliver(self, route: Route[Any] | None, message: Msg) -> None:
        key, deliveries = Key.parse(message.subject), message.metadata.num_delivered
        parcel = Parcel.named(key.tenant, key.parcels, message.headers)
        task = None
        try:
            if route is None:
                raise LookupError("This release has no route for the topic.")
            data = await self._bus.open(parcel) if parcel else message.data
            task = await offload(len(data), route.task.model_validate_json, data)
            if deliveries > MAX_DELIVERIES and not route.slow:
                raise RuntimeError("The task was delivered too often.")
            if not (isinstance(task, TurnTask) and task.job.ticket.deadline < datetime.now(UTC)):
                await self._answer(message, await route.handle(task))
        except GoneError:
            await self._fail(message, None, FourfoldError.of("not_found", "It was erased."))
        except Exception as error:
            if isinstance(error, FourfoldError) and error.error.type == "storage_full" and isinstance(task, TurnTask):
                # Not even a failure can be stored, so the caller is told directly, and the turn waits for room.
                ticket, refusal = task.job.ticket, error.error.model_copy(update={"stored": not task.job.preview})
                await self._bus.refuse(key.tenant, key.name, ticket.turn_id, refusal, ticket.digest)
                raise
            if isinstance(error, FourfoldError) and error.error.type != "unavailable":
                await self._fail(message, task, error)
            elif deliveries < (
                MAX_DELIVERIES if isinstance(error, FourfoldError | nats.errors.Error) else MAX_ATTEMPTS
            ):
                raise
            else:
                logger.error("A task is now a dead letter.", exc_info=error, extra={"subject": message.subject})
                cause = type(error).__name__
                await bury(self._bus.store, self._role, WORK, message.metadata.sequence.stream, cause)
                await self._fail(message, task, FourfoldError.of("internal", f"The {self._role} failed with {cause}."))
                parcel = None  # The dead letter needs it.
        await message.ack()
        if parcel:
            await self._bus.discard(parcel)

    async def _answer(self, message: Msg, reply: BaseModel | None) -> None:
        if reply is not None and (subject := (message.headers or {}).get(REPLY_TO)):
            await self._bus.reply(subject, Response.of(reply))

    async def _fail(self, message: Msg, task: Task | None, error: FourfoldError) -> None:
        if isinstance(task, TurnTask):
            await self._bus.send(FailTurn(key=task.key, job=task.job, error=error.error))
        await self._answer(message, ErrorReply(error=error.error))
