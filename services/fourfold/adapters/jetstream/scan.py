"""Reading much of the log at once, through short-lived consumers. They acknowledge nothing and publish nothing."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from datetime import datetime
from typing import Any

import nats.errors
from nats.js.api import AckPolicy, ConsumerConfig, DeliverPolicy

from fourfold.adapters.jetstream.log import ERASED, TYPE, LogStream
from fourfold.adapters.jetstream.store import TIMEOUT, Entry, GoneError, Store
from fourfold.adapters.jetstream.streams import LOG
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import Key

_BATCH = 128
"""A larger entry is a blob, so a batch holds 32 MB at most."""
_QUIET = 1.0
_IDLE = 30.0
_SLICE = 0.001
"""Seconds of reading, with what the reader does, before other work gets the event loop."""


async def scan(log: LogStream, key: Key, after: int, through: int) -> AsyncGenerator[Entry, None]:
    """One log's entries past `after`, up to the one at `through`. Raises `GoneError` if it is erased meanwhile."""
    while after < through:
        if (first := await log.next(key.path, after)) is None or first.seq > through:
            raise GoneError
        async with aclosing(_consume(log.store, LOG, subjects.log(key.path), TIMEOUT, **_from(first.seq))) as entries:
            async for entry in entries:
                if entry is None:
                    break
                if entry.seq > through or (entry.headers[TYPE] == ERASED and after):
                    raise GoneError
                if entry.headers[TYPE] != ERASED:
                    yield entry
                if (after := entry.seq) == through:
                    return


async def follow(log: LogStream, path: str, after: int) -> AsyncGenerator[Entry | None, None]:
    """Entries past `after` as they are committed, and None for each quiet second."""
    while True:
        async with aclosing(_consume(log.store, LOG, subjects.log(path), _QUIET, **_from(after + 1))) as entries:
            async for entry in entries:
                after = entry.seq if entry else after
                yield entry


async def entries_after(log: LogStream, path: str, after: int) -> AsyncGenerator[Entry, None]:
    """The matching entries past `after`, until none is left of those that there were at the start."""
    last = await log.store.last(LOG, subjects.log(path))
    while last and after < last.seq and (first := await log.next(path, after)):
        yield first
        if (after := first.seq) >= last.seq:
            return
        async with aclosing(_consume(log.store, LOG, subjects.log(path), _QUIET, True, **_from(after + 1))) as entries:
            async for entry in entries:
                if entry is None:
                    break
                yield entry
                after = entry.seq


def everything_in(store: Store, stream: str, pattern: str) -> AsyncGenerator[Entry, None]:
    return _finite(store, stream, pattern)


def last_entries(log: LogStream, path: str) -> AsyncGenerator[Entry, None]:
    """The last entry of each log that matches, without its body. A log that grows meanwhile may come again."""
    return _headers(log.store, LOG, subjects.log(path), deliver_policy=DeliverPolicy.LAST_PER_SUBJECT)


def headers_after(log: LogStream, path: str, after: int) -> AsyncGenerator[Entry, None]:
    """The matching entries past `after`, without their bodies."""
    return _headers(log.store, LOG, subjects.log(path), **_from(after + 1))


def headers_since(log: LogStream, path: str, since: datetime) -> AsyncGenerator[Entry, None]:
    """The matching entries from a time on, without their bodies."""
    options = {"deliver_policy": DeliverPolicy.BY_START_TIME, "opt_start_time": since}
    return _headers(log.store, LOG, subjects.log(path), **options)


async def sizes(store: Store, stream: str, pattern: str, after: int) -> AsyncGenerator[tuple[int, int], None]:
    """The sequence and the bytes of each matching message past `after`."""
    async with aclosing(_headers(store, stream, pattern, **_from(after + 1))) as entries:
        async for entry in entries:
            yield entry.seq, int(entry.headers["Nats-Msg-Size"]) + len(entry.subject) + len(str(entry.headers))


def _headers(store: Store, stream: str, pattern: str, **options: Any) -> AsyncGenerator[Entry, None]:
    return _finite(store, stream, pattern, headers_only=True, **options)


async def _finite(store: Store, stream: str, pattern: str, **options: Any) -> AsyncGenerator[Entry, None]:
    async with aclosing(_consume(store, stream, pattern, TIMEOUT, True, **options)) as entries:
        async for entry in entries:
            if entry is None:
                raise _unavailable()
            yield entry


def _from(seq: int) -> dict[str, Any]:
    return {"deliver_policy": DeliverPolicy.BY_START_SEQUENCE, "opt_start_seq": seq}


async def _consume(
    store: Store, stream: str, pattern: str, wait: float, finite: bool = False, **options: Any
) -> AsyncGenerator[Entry | None, None]:
    """Entries with no gap, and None when none came in time. It ends if the consumer is lost.

    If `finite`, it also ends after the entries that there were at its start.
    """
    js, delivered = store.connection.jetstream(), 0
    config = ConsumerConfig(
        filter_subject=pattern,
        ack_policy=AckPolicy.NONE,
        inactive_threshold=_IDLE,
        mem_storage=True,
        num_replicas=1,
        **options,
    )
    try:
        info = await js.add_consumer(stream, config)
        consumer = await js.pull_subscribe_bind(info.name, stream)
    except (nats.errors.Error, TimeoutError) as error:
        raise _unavailable() from error
    try:
        pending = total = info.num_pending or 0
        while not finite or (pending and delivered < total):
            try:
                # Asking for more than there is would wait for the rest.
                batch = await consumer.fetch(min(max(pending, 1), _BATCH), wait)
            except (nats.errors.Error, TimeoutError):
                yield None
                if (await consumer.consumer_info()).delivered.consumer_seq != delivered:  # type: ignore[union-attr]
                    return
                continue
            began = time.monotonic()
            for message in batch:
                delivered, pending = delivered + 1, message.metadata.num_pending
                if message.metadata.sequence.consumer != delivered:
                    yield None
                    return
                yield Entry.of(message)
                if time.monotonic() - began > _SLICE:
                    await asyncio.sleep(0)
                    began = time.monotonic()
    except (nats.errors.Error, TimeoutError):
        yield None
    finally:
        with suppress(nats.errors.Error, TimeoutError):
            await consumer.unsubscribe()
            await js.delete_consumer(stream, info.name)


def _unavailable() -> FourfoldError:
    return FourfoldError.of("unavailable", "JetStream did not answer. Try again.")
