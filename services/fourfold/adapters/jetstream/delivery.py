"""The one delivery layer: explicit acks, backoff, heartbeats, dead letters and a clean stop."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import nats.errors
import nats.js.errors
from faststream import AckPolicy
from faststream.nats import JStream, NatsBroker, PullSub
from nats.aio.msg import Msg

from fourfold import telemetry
from fourfold.adapters.jetstream.bodies import FORMAT
from fourfold.adapters.jetstream.bus import PARCEL, REPLY_TO
from fourfold.adapters.jetstream.store import Store
from fourfold.adapters.jetstream.streams import CONSUMERS, HOPS, INBOX, restore_hops
from fourfold.adapters.places import Places
from fourfold.core.offload import working_for
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.subjects import Worker

logger = logging.getLogger(__name__)

DRAIN_SECONDS = 20
LATER_SECONDS = 0.5
"""Until a message that found no free place comes again."""
CAUSE = "Fourfold-Cause"


def backoff(deliveries: int) -> float:
    return min(0.05 * 2.0 ** min(deliveries, 10), 5)


async def bury(store: Store, role: str, stream: str, seq: int, cause: str, subject: str | None = None) -> None:
    """Keep a message that cannot be handled, unless it was erased meanwhile. `cause` is an exception's type."""
    if entry := await store.get(stream, seq):
        kept = {name: entry.headers[name][:200] for name in (PARCEL, REPLY_TO, FORMAT) if name in entry.headers}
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
        self._broker = broker
        self._in_hand: dict[asyncio.Task[None], Msg] = {}
        self._shares = Places.shared(settings.concurrency)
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
        pull.fetch = partial(self._fetch_or_rest, pull.fetch)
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

    async def _fetch_or_rest(self, fetch: Callable[..., Awaitable[list[Msg]]], **options: Any) -> list[Msg]:
        """While a consumer is gone or has no leader, a fetch fails at once, and FastStream would spin on it."""
        try:
            return await fetch(**options)
        except (nats.js.errors.APIError, nats.errors.NoRespondersError):
            if self.stream == HOPS and self._broker.connection:
                await restore_hops(self._broker.connection, self._settings)
            await asyncio.sleep(0.2)
            return []

    async def _receive(self, message: Any) -> None:
        tenant = message.subject.split(".")[2 if self.stream == INBOX else -4]
        if not self._shares.take(tenant):
            with suppress(nats.errors.Error):
                await message.nak(delay=LATER_SECONDS)
            return
        task = asyncio.create_task(self._run(message, tenant))
        task.add_done_callback(lambda _: self._shares.give(tenant))
        self._in_hand[task] = message
        task.add_done_callback(self._in_hand.pop)
        if len(self._in_hand) >= self._settings.concurrency:  # The next fetch waits for a free place.
            await asyncio.wait(self._in_hand, return_when=asyncio.FIRST_COMPLETED)

    async def _run(self, message: Msg, tenant: str) -> None:
        working_for.set(tenant)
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


async def _raw(message: Any) -> Msg:
    """Decoding belongs to the handler, where a malformed body gets a typed answer."""
    raw: Msg = message.raw_message
    return raw
