"""JetStream as storage. Every read goes to the stream's leader, since direct gets can be stale."""

import asyncio
import base64
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import nats.errors
import orjson
from nats.aio.client import Client
from nats.aio.msg import Msg

from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError

INLINE_BYTES = 256 * 1024
"""A larger body is stored first, in pieces, and travels by reference."""
PIECE_BYTES = 512 * 1024
TIMEOUT = 5

_NO_MESSAGE = 10037
_GONE = {10043, 10057}  # Deleting a message that is not there.
_WRONG_SEQUENCE = {10071, 10164}
_FULL = {10002, 10023, 10047, 10077}


class ConflictError(Exception):
    """Someone else appended first."""


class GoneError(Exception):
    """What this work refers to was erased, or was finished by someone else."""


@dataclass(frozen=True, slots=True)
class Entry:
    """A stored message."""

    subject: str
    seq: int
    time: datetime
    headers: Mapping[str, str]
    data: bytes

    @classmethod
    def of(cls, message: Msg) -> "Entry":
        """The stored message behind a delivery."""
        metadata = message.metadata
        return cls(message.subject, metadata.sequence.stream, metadata.timestamp, message.headers or {}, message.data)


def pieces(data: bytes) -> Iterator[bytes]:
    return (data[at : at + PIECE_BYTES] for at in range(0, len(data), PIECE_BYTES))


class Store:
    """Failures are `FourfoldError`s: `storage_full`, or `unavailable` when the outcome is unknown."""

    def __init__(self, connection: Client) -> None:
        self.connection = connection
        self.overwriting = asyncio.Lock()
        """Held for a deletion that writes over its bytes."""

    async def append(
        self, subject: str, data: bytes, headers: Mapping[str, str] | None = None, expect: int | None = None
    ) -> int:
        """Store a message and return its sequence. With `expect`, only if that is the subject's last sequence."""
        if expect is not None:
            headers = {**(headers or {}), "Nats-Expected-Last-Subject-Sequence": str(expect)}
        return int((await self._request(subject, data, headers))["seq"])

    async def get(self, stream: str, seq: int) -> Entry | None:
        return await self._read(stream, {"seq": seq})

    async def last(self, stream: str, subject: str) -> Entry | None:
        return await self._read(stream, {"last_by_subj": subject})

    async def next(self, stream: str, subject: str, after: int) -> Entry | None:
        """The oldest message past `after`. The subject may have wildcards."""
        return await self._read(stream, {"seq": after + 1, "next_by_subj": subject})

    async def delete(self, stream: str, seq: int) -> None:
        await self.api(f"STREAM.MSG.DELETE.{stream}", {"seq": seq, "no_erase": True})

    async def purge(self, stream: str, subject: str, **bounds: int) -> None:
        """Remove a subject's messages: all, all but the last `keep`, or those before `seq`."""
        await self.api(f"STREAM.PURGE.{stream}", {"filter": subject, **bounds})

    async def subjects(self, stream: str, pattern: str) -> dict[str, int]:
        """The matching subjects, with the number of messages on each."""
        found: dict[str, int] = {}
        while True:
            page = await self.api(f"STREAM.INFO.{stream}", {"subjects_filter": pattern, "offset": len(found)})
            more = page["state"].get("subjects") or {}
            found |= more
            if not more or len(found) >= page.get("total", 0):
                return found

    async def put_pieces(self, prefix: str, data: bytes) -> int:
        count = 0
        for count, piece in enumerate(pieces(data), 1):
            await self.append(f"{prefix}.{count - 1}", piece)
        return count

    async def get_pieces(self, stream: str, prefix: str, count: int, limit: int | None = None) -> bytes:
        found, size = [], 0
        for place in range(count):
            if (entry := await self.last(stream, f"{prefix}.{place}")) is None:
                raise GoneError
            found.append(entry.data)
            if limit and (size := size + len(entry.data)) > limit:
                raise FourfoldError.of("too_large", f"A body may have up to {limit} bytes. Send it in several turns.")
        return b"".join(found)

    async def api(self, route: str, body: Json) -> Json:
        """A JetStream API call. A missing message gives an empty reply."""
        return await self._request(f"$JS.API.{route}", orjson.dumps(body), None)

    async def _read(self, stream: str, query: Json) -> Entry | None:
        message = (await self.api(f"STREAM.MSG.GET.{stream}", query)).get("message")
        if message is None:
            return None
        lines = base64.b64decode(message.get("hdrs", "")).decode(errors="replace").split("\r\n")[1:]
        headers = {name: value.strip() for name, _, value in (line.partition(":") for line in lines if line)}
        data = base64.b64decode(message.get("data", ""))
        return Entry(message["subject"], message["seq"], datetime.fromisoformat(message["time"]), headers, data)

    async def _request(self, subject: str, data: bytes, headers: Any) -> Json:
        task = asyncio.current_task()
        stops = task.cancelling() if task else 0
        try:
            reply: Json = orjson.loads((await self.connection.request(subject, data, TIMEOUT, headers=headers)).data)
        except (nats.errors.Error, TimeoutError) as error:
            raise FourfoldError.of("unavailable", "JetStream did not answer. Try again.", stored=None) from error
        if task and task.cancelling() > stops:  # nats-py drops a cancellation that comes together with the reply.
            raise asyncio.CancelledError
        if "error" not in reply:
            return reply
        code, description = reply["error"].get("err_code"), reply["error"].get("description")
        if code == _NO_MESSAGE or code in _GONE:
            return {}
        if code in _WRONG_SEQUENCE:
            raise ConflictError
        if code in _FULL:
            raise FourfoldError.of("storage_full", f"JetStream can store no more: {description}.")
        raise FourfoldError.of("unavailable", f"JetStream refused with error {code}: {description}.", stored=None)
