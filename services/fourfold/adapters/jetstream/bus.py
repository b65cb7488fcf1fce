"""Sending: work to the workers, turns to the inbox, and replies to whoever waits for them."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import nats.errors
from nats.aio.msg import Msg
from pydantic import BaseModel
from pydantic_core import to_json

from fourfold import telemetry
from fourfold.adapters.jetstream.bodies import packed
from fourfold.adapters.jetstream.own_tasks import OwnTasks
from fourfold.adapters.jetstream.responses import Response
from fourfold.adapters.jetstream.store import INLINE_BYTES, PIECE_BYTES, Store, pieces
from fourfold.adapters.jetstream.streams import HOPS, PARCELS
from fourfold.adapters.places import HEAVY_BYTES
from fourfold.core.offload import offload
from fourfold.core.text.json_reader import weight_of
from fourfold_schemas import subjects
from fourfold_schemas.errors import Error, ErrorReply, FourfoldError
from fourfold_schemas.subjects import TOKEN, Key
from fourfold_schemas.work import Task, TurnTask

PARCEL = "Fourfold-Parcel"
"""`<id>/<pieces>`: the body was published beforehand, in pieces."""
PIECE = "Fourfold-Piece"
"""`<index>/<pieces>` on each piece of a reply that is too large for one message."""
STATUS, DIGEST, REPLY_TO = "Fourfold-Status", "Fourfold-Digest", "Fourfold-Reply-To"
WEIGHT = "Fourfold-Weight"
"""About the bytes that a task makes its worker hold, so that it can wait for room before it is opened."""
MESSAGE_ID = "Nats-Msg-Id"
MAX_PIECES = 1024
_WHOLE_REPLY_BYTES = 1_000_000

R = TypeVar("R", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class Parcel:
    prefix: str
    count: int

    @classmethod
    def named(cls, tenant: str, name: str, headers: Mapping[str, str] | None) -> "Parcel | None":
        """The parcel that a message's header names. It can only be one of the message's own tenant and session."""
        if not headers or PARCEL not in headers:
            return None
        id, _, count = headers[PARCEL].partition("/")
        if len(id) > 64 or not TOKEN.fullmatch(id) or count not in map(str, range(1, MAX_PIECES + 1)):
            raise FourfoldError.of("invalid_request", f"Write <id>/<pieces>, with up to {MAX_PIECES} pieces.", PARCEL)
        return cls(subjects.parcels(tenant, name, id), int(count))


class Bus:
    def __init__(self, store: Store) -> None:
        self.store, self.connection = store, store.connection
        self.own_tasks = OwnTasks()
        self._listeners: dict[tuple[str, str], list[asyncio.Future[Response]]] = {}

    async def send(self, task: Task, id: str | None = None, reply_to: str | None = None) -> None:
        """Queue a task. Sending it again under the same `id`, within a turn's lifetime, does nothing."""
        is_hop = isinstance(task, TurnTask) and not task.job.preview  # No commit could bring a preview back.
        subject = (subjects.hops if is_hop else subjects.work)(task.worker, task.topic, task.key.path)
        headers = {MESSAGE_ID: f"{task.worker}.{task.topic}.{id}"} if id else {}
        headers |= {REPLY_TO: reply_to} if reply_to else {}
        data = to_json(task)
        # A hop holds what its session does, which has been weighed.
        weight = len(data) if is_hop else await offload(len(data) // 8, weight_of, data)
        weight = max(weight, task.job.weight if isinstance(task, TurnTask) else 0)
        headers |= self.own_tasks.keep(task) if is_hop and len(data) <= HEAVY_BYTES else {}
        headers |= {WEIGHT: str(weight)} if weight > HEAVY_BYTES else {}
        if len(data) > INLINE_BYTES:  # Most rewrites then need no parcel.
            data, format = await packed(data)
            headers |= format
        await self.post(subject, task.key.tenant, task.key.parcels, data, headers)

    async def has_hop(self, key: Key) -> bool:
        """Whether a turn of the session is with some worker. Each queues the next hop before it lets go of its own."""
        return await self.store.next(HOPS, subjects.hops("*", "*", key.path), 0) is not None

    async def call(self, task: Task, kind: type[R], timeout: float = 60) -> R:
        """Queue a task, and wait for what its handler returns or raises."""
        inbox = self.connection.new_inbox()
        async with self.listen(inbox) as reply:
            await self.send(task, reply_to=inbox)
            await asyncio.wait([reply], timeout=timeout)
        if not reply.done():
            message = f"No {task.worker} answered within {timeout:g} s. The request stays queued."
            raise FourfoldError.of("deadline_exceeded", message, stored=None)
        return reply.result().parsed(kind)

    async def post(
        self, subject: str, tenant: str, name: str, data: bytes, headers: dict[str, str], stub: bytes = b""
    ) -> int:
        """Store a message, and give its sequence. A large body goes ahead as a parcel, and `stub` stands in for it."""
        headers = headers | telemetry.trace_headers()
        if len(data) <= INLINE_BYTES:
            return await self.store.append(subject, data, headers or None)
        id = secrets.token_hex(12)
        parcel, named = Parcel(subjects.parcels(tenant, name, id), 0), False
        try:
            headers[PARCEL] = f"{id}/{await self.store.put_pieces(parcel.prefix, data)}"
            named = True
            return await self.store.append(subject, stub, headers)
        except FourfoldError as failure:
            if not named or failure.error.stored is False:  # The sender will try again, with another parcel.
                with suppress(FourfoldError):
                    await self.discard(parcel)
            raise

    async def open(self, parcel: Parcel, limit: int | None = None) -> bytes:
        return await self.store.get_pieces(PARCELS, parcel.prefix, parcel.count, limit)

    async def discard(self, parcel: Parcel) -> None:
        await self.store.purge(PARCELS, f"{parcel.prefix}.*")

    async def reply(self, subject: str, response: Response, digest: str = "") -> None:
        """Replies are not stored: whoever misses one asks again. One that this process waits for is handed over."""
        if waiting := [reply for reply in self._listeners.get((subject, digest), ()) if not reply.done()]:
            for reply in waiting:
                reply.set_result(response)
            return
        headers, body = {STATUS: str(response.status)} | ({DIGEST: digest} if digest else {}), response.body
        if len(body) <= _WHOLE_REPLY_BYTES:
            await self.connection.publish(subject, body, headers=headers)
            return
        count = -(-len(body) // PIECE_BYTES)
        for place, piece in enumerate(pieces(body)):
            await self.connection.publish(subject, piece, headers=headers | {PIECE: f"{place}/{count}"})

    async def refuse(self, tenant: str, session: str, turn_id: str, error: Error, digest: str = "") -> None:
        """Tell a turn's caller of a failure that does not end the turn."""
        reply = Response.of(ErrorReply(turn_id=turn_id, error=error))
        await self.reply(subjects.windows(tenant, session, subjects.token(turn_id)), reply, digest)

    @asynccontextmanager
    async def listen(self, subject: str, digest: str = "") -> AsyncIterator["asyncio.Future[Response]"]:
        """The first whole reply on `subject`. One that answers a body with another digest is passed over."""
        reply: asyncio.Future[Response] = asyncio.get_running_loop().create_future()
        received: dict[tuple[int, int], bytes] = {}

        async def collect(message: Msg) -> None:
            headers = message.headers or {}
            if reply.done() or STATUS not in headers or headers.get(DIGEST, digest) != digest:
                return
            place, count = map(int, headers.get(PIECE, "0/1").split("/"))
            received[place, count] = message.data
            if all((at, count) in received for at in range(count)):
                reply.set_result(
                    Response(int(headers[STATUS]), b"".join(received.pop((at, count)) for at in range(count)))
                )

        subscription = await self.connection.subscribe(subject, cb=collect)
        (listeners := self._listeners.setdefault((subject, digest), [])).append(reply)
        try:
            yield reply
        finally:
            listeners.remove(reply)
            if not listeners:
                del self._listeners[subject, digest]
            with suppress(nats.errors.Error):
                await subscription.unsubscribe()
