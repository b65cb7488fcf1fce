"""The streams and consumers, and how they are provisioned."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

import nats.errors
from nats.aio.client import Client
from nats.js import JetStreamContext
from nats.js.api import AckPolicy, ConsumerConfig, DiscardPolicy, RetentionPolicy, StorageType, StreamConfig
from nats.js.errors import APIError, NotFoundError

from fourfold.adapters.embedded.nats_binary import MINIMUM
from fourfold.settings import Settings
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import WORKERS

INBOX, WORK, LOG, KEYS = "FOURFOLD_INBOX", "FOURFOLD_WORK", "FOURFOLD_LOG", "FOURFOLD_KEYS"
BLOBS, PARCELS, DEAD = "FOURFOLD_BLOBS", "FOURFOLD_PARCELS", "FOURFOLD_DEAD"
REFUSALS, HOPS = "FOURFOLD_REFUSALS", "FOURFOLD_HOPS"
STREAMS = (INBOX, WORK, HOPS, LOG, KEYS, BLOBS, PARCELS, DEAD, REFUSALS)

CONSUMERS: dict[tuple[str, str], str] = {
    (INBOX, "writer"): "fourfold.turns.*.*",
    **{(WORK, w): f"fourfold.work.{w}.>" for w in WORKERS},
    **{(HOPS, w): f"fourfold.hops.{w}.>" for w in WORKERS},
}
"""The filter of each stream's durable consumers."""

MAX_QUEUED_PER_SESSION = 5000
PROVISION_SECONDS = 30
_DAY = 24 * 3600
_NO_MEMORY = 10028


def _configs(settings: Settings) -> list[StreamConfig]:
    # Message ids dedupe across a whole stream. Only the queues that tenants cannot reach honour them.
    base = StreamConfig(discard=DiscardPolicy.NEW, num_replicas=settings.replicas, duplicate_window=0.1)
    queue = replace(base, retention=RetentionPolicy.WORK_QUEUE)
    tasks = replace(queue, duplicate_window=max(30, settings.turn_timeout))
    return [
        replace(base, name=LOG, subjects=["fourfold.log.>"]),
        replace(base, name=KEYS, subjects=["fourfold.keys.>"], max_msgs_per_subject=1),
        replace(base, name=BLOBS, subjects=["fourfold.blobs.>"], max_msgs_per_subject=1),
        replace(base, name=PARCELS, subjects=["fourfold.parcels.>"], max_msgs_per_subject=1, max_age=_DAY),
        replace(base, name=DEAD, subjects=["fourfold.dead.>"], max_age=14 * _DAY),
        replace(
            base,
            name=REFUSALS,
            subjects=["fourfold.refusals.>"],
            discard=DiscardPolicy.OLD,
            max_age=7 * _DAY,
            max_msgs=10_000,
            max_msgs_per_subject=20,
        ),
        replace(tasks, name=WORK, subjects=["fourfold.work.>"]),
        replace(tasks, name=HOPS, subjects=["fourfold.hops.>"], storage=StorageType.MEMORY),
        replace(
            queue,
            name=INBOX,
            subjects=["fourfold.turns.*.*"],
            max_msgs=settings.max_queued,
            max_msgs_per_subject=MAX_QUEUED_PER_SESSION,
            discard_new_per_subject=True,
        ),
    ]


async def provision(connection: Client, settings: Settings, *, update: bool = False) -> None:
    """Create what is missing. A stream that exists keeps its operator's limits; `update` resets the consumers."""
    version = connection.connected_server_version
    if (version.major, version.minor, version.patch) < MINIMUM:
        needed = ".".join(map(str, MINIMUM))
        raise RuntimeError(
            f"The NATS server is {version.major}.{version.minor}.{version.patch}. Run {needed} or later."
        )
    js = connection.jetstream()
    give_up = time.monotonic() + PROVISION_SECONDS
    while True:
        try:
            return await _create(js, settings, STREAMS, update)
        except (APIError, TimeoutError) as error:
            # A cluster that is still forming, or is holding an election, refuses for a few seconds.
            if time.monotonic() > give_up:
                reason = getattr(error, "description", None) or "it did not answer"
                message = f"Cannot set up the streams: {reason}. Check that JetStream is on, and FOURFOLD_REPLICAS."
                raise FourfoldError.of("unavailable", message) from None
            await asyncio.sleep(0.5)


async def restore_hops(connection: Client, settings: Settings) -> None:
    """A server that starts again has forgotten its streams in memory, and their consumers."""
    with suppress(nats.errors.Error, TimeoutError):
        await _create(connection.jetstream(), settings, (HOPS,), update=False)


async def _create(js: JetStreamContext, settings: Settings, streams: tuple[str, ...], update: bool) -> None:
    await asyncio.gather(*(_stream(js, config) for config in _configs(settings) if config.name in streams))
    await asyncio.gather(*(_consumer(js, *names, settings, update) for names in CONSUMERS if names[0] in streams))


async def _stream(js: JetStreamContext, config: StreamConfig) -> None:
    try:
        await js.stream_info(config.name or "")
    except NotFoundError:
        if config.name == HOPS or (config.name == INBOX and await _has_commits(js)):
            # Sessions remember inbox sequences and workers may hold hops, so a replacement counts on from above them.
            config = replace(config, first_seq=int(time.time()) * 1_000_000)
        try:
            await js.add_stream(config)
        except APIError as refusal:
            if refusal.err_code != _NO_MEMORY:
                raise
            await js.add_stream(replace(config, storage=StorageType.FILE))  # The server has its memory store off.


async def _has_commits(js: JetStreamContext) -> bool:
    try:
        return (await js.stream_info(LOG)).state.last_seq > 0
    except NotFoundError:
        return False


async def _consumer(js: JetStreamContext, stream: str, name: str, settings: Settings, update: bool) -> None:
    try:
        await js.consumer_info(stream, name)
    except NotFoundError:
        update = True
    if update:
        config = ConsumerConfig(
            durable_name=name,
            filter_subject=CONSUMERS[stream, name],
            ack_policy=AckPolicy.EXPLICIT,
            ack_wait=settings.ack_wait,
            max_ack_pending=-1,  # A turn stays unacknowledged until it is answered; the inbox's size is the limit.
            max_waiting=4096,
        )
        await js.add_consumer(stream, config)
