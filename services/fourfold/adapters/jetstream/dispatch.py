"""From a role's queues to its routes: places, deadlines, fallbacks, retries and dead letters."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Generic, TypeVar

from nats.aio.msg import Msg
from pydantic import BaseModel

from fourfold.adapters.jetstream.attempts import MAX_DEATHS, MAX_SLOW_DEATHS, Attempts, ProcessKilled, Tally
from fourfold.adapters.jetstream.bodies import unpacked
from fourfold.adapters.jetstream.bus import REPLY_TO, WEIGHT, Bus, Parcel
from fourfold.adapters.jetstream.delivery import LATER_SECONDS, bury
from fourfold.adapters.jetstream.failures import going_on, is_outage
from fourfold.adapters.jetstream.responses import Response
from fourfold.adapters.jetstream.store import Entry, GoneError
from fourfold.adapters.jetstream.streams import HOPS, WORK
from fourfold.adapters.places import HEAVY_BYTES, Places, heavy_places
from fourfold.core.offload import offload
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.subjects import Key, Worker
from fourfold_schemas.work import FailTurn, Task, TurnTask

logger = logging.getLogger(__name__)

MAX_ATTEMPTS = 5
"""Tries at a task whose handler keeps raising, before it is a dead letter."""
MAX_OUTAGES = 50
"""The same for a task that keeps meeting an outage."""

T = TypeVar("T", bound=Task)


@dataclass(frozen=True)
class Fallback(Generic[T]):
    """The plain way to do one hop of a turn, for when its handler fails, runs out of time or kills its process."""

    handle: Callable[[T], Awaitable[None]]
    patience: Callable[[float], float] | None = None
    """The seconds that the handler gets, of those that the turn has left. By default, all."""


@dataclass(frozen=True)
class Route(Generic[T]):
    """What a worker does with one type of task. Delivery is at least once, so `handle` must bear repeating.

    What it returns, or a `FourfoldError` that it raises, goes to the caller of `Bus.call`, and such an error ends
    the turn of a `TurnTask`. `GoneError` drops the task. An outage is retried, and so is any other exception unless
    there is a fallback.
    """

    task: type[T]
    handle: Callable[[T], Awaitable[BaseModel | None]]
    slow: bool = False
    """Slow tasks may hold only half of a worker's places, so that turns always get through."""
    fallback: Fallback[T] | None = None


class Dispatcher:
    def __init__(self, bus: Bus, role: Worker, routes: Iterable[Route[Any]], settings: Settings) -> None:
        self._bus, self._role = bus, role
        bus.own_tasks.roles.add(role)
        self._attempts = {stream: Attempts(bus.store, stream) for stream in (WORK, HOPS)}
        self._routes = {route.task.topic: route for route in routes}
        self._slow, self._heavy = Places.shared(max(1, settings.concurrency // 2)), heavy_places()
        self._line = settings.concurrency // 8
        """How many may wait in hand for one kind of place. The rest go back to the queue."""

    async def __call__(self, message: Msg) -> None:
        route, key = self._routes.get(message.subject.split(".")[3]), Key.parse(message.subject)
        slow, weight = bool(route and route.slow), int((message.headers or {}).get(WEIGHT, 0))
        needs = [(self._slow, 1)] * slow + [(self._heavy, weight)] * (weight > HEAVY_BYTES)
        async with AsyncExitStack() as held:
            for places, size in needs:
                if places.take(key.tenant, size):
                    held.callback(places.give, key.tenant, size)
                elif places.waiting() < self._line and places.waiting(key.tenant) <= self._line // 4:
                    await held.enter_async_context(places.hold(key.tenant, size))
                else:
                    await message.nak(delay=LATER_SECONDS)
                    return
            again, attempts = message.metadata.num_delivered > 1, self._attempts[message.metadata.stream]
            async with attempts.trying(Entry.of(message), again, brief=not slow) as tally:
                await self._deliver(route, key, message, tally)

    async def _deliver(self, route: Route[Any] | None, key: Key, message: Msg, tally: Tally) -> None:
        parcel = Parcel.named(key.tenant, key.parcels, message.headers)
        task = None
        try:
            if route is None:
                raise LookupError("This release has no route for the topic.")
            if tally.deaths > (MAX_SLOW_DEATHS if route.slow else MAX_DEATHS):
                raise ProcessKilled  # Even reading it may be what kills. If it is a turn's, that ends at its deadline.
            task = await self._read(route, message, parcel)
            if isinstance(task, TurnTask):
                await self._hop(route, task, tally)
            else:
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
            elif _may_retry(tally, error):
                raise
            else:
                logger.error("A task is now a dead letter.", exc_info=error, extra={"subject": message.subject})
                cause, delivery = type(error).__name__, message.metadata
                as_work = subjects.work(self._role, message.subject.split(".")[3], key.path)
                await bury(self._bus.store, self._role, delivery.stream, delivery.sequence.stream, cause, as_work)
                await self._fail(message, task, FourfoldError.of("internal", f"The {self._role} failed with {cause}."))
                parcel = None  # The dead letter needs it.
        await message.ack()
        if parcel:
            await self._bus.discard(parcel)

    async def _read(self, route: Route[T], message: Msg, parcel: Parcel | None) -> T:
        if isinstance(own := self._bus.own_tasks.take(message.headers or {}), route.task):
            return own
        data = await unpacked(await self._bus.open(parcel) if parcel else message.data, message.headers or {})
        return await offload(len(data), route.task.model_validate_json, data)

    async def _hop(self, route: Route[Any], task: TurnTask, tally: Tally) -> None:
        """The writer ends a turn at its deadline, so work on it stops there."""
        if (left := (task.job.ticket.deadline - datetime.now(UTC)).total_seconds()) <= 0:
            return
        # The writer's own hop is never cut short: it goes on to the turns that waited behind this one.
        clock = asyncio.timeout(None if self._role == "writer" else left)
        try:
            async with clock:
                await (self._either(route, route.fallback, task, tally, left) if route.fallback else route.handle(task))
        except TimeoutError:
            if not clock.expired():
                raise

    async def _either(
        self, route: Route[Any], fallback: Fallback[Any], task: TurnTask, tally: Tally, left: float
    ) -> None:
        ids = {"tenant": task.key.tenant, "session": task.key.name, "turn_id": task.job.ticket.turn_id}
        with going_on(self._role, f"The {self._role}'s plain fallback takes a turn over.", **ids):
            if tally.deaths >= MAX_DEATHS:
                raise ProcessKilled
            async with asyncio.timeout(fallback.patience(left) if fallback.patience else None):
                await route.handle(task)
                return
        await fallback.handle(task)

    async def _answer(self, message: Msg, reply: BaseModel | None) -> None:
        if reply is not None and (subject := (message.headers or {}).get(REPLY_TO)):
            await self._bus.reply(subject, Response.of(reply))

    async def _fail(self, message: Msg, task: Task | None, error: FourfoldError) -> None:
        if isinstance(task, TurnTask):
            await self._bus.send(FailTurn(key=task.key, job=task.job, error=error.error))
        await self._answer(message, ErrorReply(error=error.error))


def _may_retry(tally: Tally, error: Exception) -> bool:
    """Counts this try."""
    if is_outage(error):
        tally.outages += 1
        return tally.outages < MAX_OUTAGES
    tally.failures += 1
    return tally.failures < MAX_ATTEMPTS and not isinstance(error, ProcessKilled)
