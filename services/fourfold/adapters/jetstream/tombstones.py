"""Ending a log's life, and removing what lies before its tombstone."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from fourfold.adapters.jetstream.log import ERASED, TYPE, LogStream
from fourfold.adapters.jetstream.store import Entry, Store
from fourfold.adapters.jetstream.streams import BLOBS, DEAD, INBOX, KEYS, LOG, PARCELS, WORK
from fourfold_schemas import subjects
from fourfold_schemas.admin import Cutoff
from fourfold_schemas.subjects import Key


async def last_seq(store: Store, stream: str) -> int:
    return int((await store.api(f"STREAM.INFO.{stream}", {}))["state"]["last_seq"])


async def cutoff_now(store: Store) -> Cutoff:
    """The inbox is read last, so whatever the cut holds of another stream comes from a turn that it holds too."""
    others = (WORK, PARCELS, DEAD, KEYS, LOG)
    cut = dict(zip(others, await asyncio.gather(*(last_seq(store, stream) for stream in others)), strict=True))
    return cut | {INBOX: await last_seq(store, INBOX)}


async def stored(store: Store, stream: str, pattern: str, through: int) -> AsyncIterator[Entry]:
    """The matching messages up to a sequence, oldest first."""
    after = 0
    while (entry := await store.next(stream, pattern, after)) and entry.seq <= through:
        yield entry
        after = entry.seq


async def latest_life(log: LogStream, key: Key) -> tuple[Entry | None, Entry | None, int]:
    """A log's latest tombstone, the first entry after it, and the log's last sequence."""
    tombstone, first, last = None, None, 0
    async for entry in log.read(key.path):
        tombstone, first = (entry, None) if entry.headers[TYPE] == ERASED else (tombstone, first or entry)
        last = entry.seq
    return tombstone, first, last


async def overwrite(store: Store, stream: str, sequences: Sequence[int]) -> None:
    """Delete messages, and have the server write over their bytes. A purge leaves those in its files and snapshots.

    The newest goes first, so that a reader of a log never meets a hole in it. Each holds up its stream for a
    disk write, so a process has one in flight, however many erasures it runs.
    """
    for seq in reversed(sequences):
        async with store.overwriting:
            await store.api(f"STREAM.MSG.DELETE.{stream}", {"seq": seq})


async def remove(store: Store, stream: str, pattern: str, through: int, thorough: bool = True) -> None:
    """Remove the matching messages up to a sequence. `thorough` overwrites them, at a disk write for each."""
    if thorough:
        await overwrite(store, stream, [entry.seq async for entry in stored(store, stream, pattern, through)])
    # A server that is taking a snapshot refuses to overwrite.
    if (left := await store.next(stream, pattern, 0)) and left.seq <= through:
        await store.purge(stream, pattern, seq=through + 1)


async def remove_before(store: Store, key: Key, seq: int, thorough: bool = True) -> None:
    """Remove a log's entries before `seq`, with their blobs and those of commits that lost a race to it."""
    await remove(store, LOG, subjects.log(key.path), seq - 1, thorough)
    for name in {subject.split(".")[-2] for subject in await store.subjects(BLOBS, subjects.blobs(key.path, ">"))}:
        if int(name.partition("-")[0]) < seq:  # A blob is named after the commit that its own was to follow.
            await remove(store, BLOBS, subjects.blobs(key.path, f"{name}.*"), await last_seq(store, BLOBS), thorough)
