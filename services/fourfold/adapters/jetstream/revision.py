"""Replacing the end of a session's log, since a stored commit cannot be changed.

A `Revised` commit opens the revision. Stand-ins for the commits follow it, then the originals are overwritten, and a
second `Revised` closes it. Until then the log is held, and no one reads its state or commits a turn. Each stand-in
names its original, so whoever comes next can carry on from any point.
"""

from collections.abc import AsyncIterator
from datetime import UTC, datetime
from importlib.metadata import version

from fourfold.adapters.jetstream.checkpoints import HELD, previous_of
from fourfold.adapters.jetstream.log import BLOB
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import Entry, GoneError
from fourfold.adapters.jetstream.streams import BLOBS, LOG
from fourfold.adapters.jetstream.tombstones import last_seq, overwrite, remove
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Commit, Revised, Windowed
from fourfold_schemas.subjects import Key


async def opening_of(sessions: Sessions, key: Key) -> Entry | None:
    """The commit that opened the log's revision, if one is under way."""
    last = await sessions.log.last(key)
    if last is None or HELD not in last.headers:
        return None
    if (opening := await sessions.log.get(key, _held(last)[0] or last.seq)) is None:
        raise GoneError
    return opening


async def open_revision(sessions: Sessions, key: Key, first: Entry, last: int, event: Revised) -> None:
    """Hold the log, to replace its commits from `first` on. Raises `ConflictError` unless it ends at `last`."""
    commit = Commit(release=version("fourfold"), at=datetime.now(UTC), event=event)
    await sessions.copy(await sessions.before(key, first), commit, held="0/0", last=last)


async def finish_revision(
    sessions: Sessions, key: Key, opening: Entry, stand_ins: AsyncIterator[tuple[Entry, Commit | None]]
) -> None:
    """`stand_ins` has each original with what is to replace it. Raises `ConflictError` if another is at work too."""
    log, kept = sessions.log, previous_of(opening)
    copy_of, last = {0: opening.seq}, opening
    async for last in log.read(key.path, opening.seq):
        if HELD not in last.headers:
            return
        copy_of[_held(last)[1]] = last.seq
    head, copied = await sessions.at(key, last.seq), max(copy_of)

    async def remember() -> None:
        if head.state.recent and head.state.recent[-1].seq == head.seq:
            await sessions.remember(key, head.state.recent[-1])

    await remember()
    async for original, commit in stand_ins:
        if commit is None or original.seq <= max(kept, copied):
            continue
        if isinstance(event := commit.event, Windowed) and event.basis > kept:
            basis = (
                copy_of.get(event.basis) or copy_of[max(seq for seq in copy_of if seq < event.basis)]
            )  # A note went.
            commit = commit.model_copy(update={"event": event.model_copy(update={"basis": basis})})
        head = await sessions.copy(head, commit, held=f"{opening.seq}/{original.seq}")
        copy_of[original.seq] = head.seq
        await remember()
    await _remove_originals(sessions, key, opening)
    await sessions.commit(head, Revised(done=True))


async def _remove_originals(sessions: Sessions, key: Key, opening: Entry) -> None:
    store, kept = sessions.log.store, previous_of(opening)

    async def left() -> list[int]:
        found, after = [], kept
        while (entry := await sessions.log.next(key.path, after)) and entry.seq < opening.seq:
            found.append(after := entry.seq)
        return found

    await overwrite(store, LOG, await left())
    for seq in await left():  # A server that is taking a snapshot refuses to overwrite.
        await store.delete(LOG, seq)
    if await left():
        raise FourfoldError.of("unavailable", "JetStream did not delete the erased commits. Try again.")
    names = {subject.split(".")[-2] for subject in await store.subjects(BLOBS, subjects.blobs(key.path, ">"))}
    for name in names - {opening.headers.get(BLOB, "").partition("/")[0]}:
        if kept <= int(name.partition("-")[0]) < opening.seq:  # A blob is named after the commit before its own.
            await remove(store, BLOBS, subjects.blobs(key.path, f"{name}.*"), await last_seq(store, BLOBS))


def _held(entry: Entry) -> tuple[int, int]:
    """The commit that opened the revision, and the original that this one stands in for. The opening has neither."""
    opening, original = entry.headers[HELD].split("/")
    return int(opening), int(original)
