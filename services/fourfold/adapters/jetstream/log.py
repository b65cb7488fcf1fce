"""The log stream: the only source of truth. It holds sessions, memories and documents, one subject for each."""

import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import replace

from fourfold.adapters.jetstream.bodies import packed, unpacked, unpacked_size
from fourfold.adapters.jetstream.store import INLINE_BYTES, PIECE_BYTES, ConflictError, Entry, Store
from fourfold.adapters.jetstream.streams import BLOBS, LOG
from fourfold_schemas import subjects
from fourfold_schemas.subjects import Key

TYPE = "Fourfold-Type"
"""The header that names an entry's event, so that a reader can skip it unparsed."""
ERASED = "erased"
"""The type of a tombstone, in a log of any kind."""
BLOB = "Fourfold-Blob"


def body_bytes(entry: Entry) -> int:
    """The most that `whole` gives for it."""
    pieces = int(entry.headers.get(BLOB, "0").rpartition("/")[2])
    return unpacked_size(entry.headers) or len(entry.data) + PIECE_BYTES * pieces


class LogStream:
    def __init__(self, store: Store) -> None:
        self.store = store

    async def append(
        self, key: Key, type: str, data: bytes, expect: int | None, headers: Mapping[str, str] | None = None
    ) -> int:
        """Raises `ConflictError` unless `expect` is the log's last sequence, or None. A large body goes to a blob."""
        data, format = await packed(data)
        headers = {**(headers or {}), **format, TYPE: type}
        if len(data) <= INLINE_BYTES:
            return await self.store.append(subjects.log(key.path), data, headers, expect)
        name = f"{expect or 0}-{secrets.token_hex(8)}"  # Erasure tells by the number which side of a tombstone it is.
        prefix = subjects.blobs(key.path, name)
        headers[BLOB] = f"{name}/{await self.store.put_pieces(prefix, data)}"
        try:
            return await self.store.append(subjects.log(key.path), b"", headers, expect)
        except ConflictError:
            await self.store.purge(BLOBS, f"{prefix}.*")
            raise

    async def last(self, key: Key) -> Entry | None:
        return await self.store.last(LOG, subjects.log(key.path))

    async def next(self, path: str, after: int) -> Entry | None:
        """`path` is a key's path, or a pattern such as `<tenant>.<owner>.>`."""
        return await self.store.next(LOG, subjects.log(path), after)

    async def get(self, key: Key, seq: int) -> Entry | None:
        entry = await self.store.get(LOG, seq)
        return entry if entry and entry.subject == subjects.log(key.path) else None

    async def read(self, path: str, after: int = 0) -> AsyncIterator[Entry]:
        """Entries in order, up to the log's end. Pass one to `whole` for its body."""
        while entry := await self.next(path, after):
            yield entry
            after = entry.seq

    async def whole(self, entry: Entry) -> Entry:
        """The entry with its JSON as its body. Raises `GoneError` if it has a blob that was erased."""
        body = entry.data
        if blob := entry.headers.get(BLOB):
            name, _, count = blob.partition("/")
            body = await self.store.get_pieces(BLOBS, subjects.blobs(Key.parse(entry.subject).path, name), int(count))
        return replace(entry, data=await unpacked(body, entry.headers))

    async def previous(self, key: Key, seq: int) -> int:
        """The sequence of the log's last entry before `seq`, or 0, found by bisection."""
        found, high = 0, seq - 1  # None lies past `high` and before `seq`.
        while found < high:
            middle = (found + high) // 2
            entry = await self.next(key.path, middle)
            found, high = (entry.seq, high) if entry and entry.seq < seq else (found, middle)
        return found

    async def first_reaching(self, key: Key, header: str, value: int) -> Entry | None:
        """The first entry at which a counter that only grows has reached `value`, found by bisection."""
        found = await self.last(key)
        if found is None or int(found.headers.get(header, 0)) < value:
            return None
        low, high = 0, found.seq - 1  # No entry up to `low` has reached it, and none lies between `high` and `found`.
        while low < high:
            middle = (low + high) // 2
            entry = await self.next(key.path, middle)
            if entry and int(entry.headers.get(header, 0)) < value:
                low = entry.seq
            else:
                found, high = entry or found, middle
        return found
