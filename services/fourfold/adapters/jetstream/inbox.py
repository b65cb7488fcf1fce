"""The inbox, from both ends: publishing a turn and awaiting its reply, and taking turns out in order."""

import asyncio
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass

from cachetools import LRUCache
from nats.aio.msg import Msg
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from fourfold.adapters.jetstream.bus import Bus, Parcel
from fourfold.adapters.jetstream.responses import Response
from fourfold.adapters.jetstream.store import INLINE_BYTES, Entry, GoneError
from fourfold.adapters.jetstream.streams import INBOX
from fourfold.core.offload import offload
from fourfold.core.text.json_reader import SPARE, read_object
from fourfold.settings import Settings
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.turns import MAX_BODY_BYTES, Turn

_GRACE = 2
_MEASURED = "Fourfold-Measured"
"""The header of a large turn that came through a gateway."""
MAY_BRANCH = "Fourfold-May-Branch"
"""The header of a turn whose sender answers a conflict with a branch, so that nobody is refused."""


def read_turn(data: bytes, measured: bool = False) -> Turn:
    """Raises `FourfoldError` for anything but a well-formed turn."""
    try:
        return Turn.model_validate(read_object(data, measured=measured))
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None


async def submit(
    bus: Bus, settings: Settings, tenant: str, session: str, turn: Turn, may_branch: bool = False
) -> Response:
    """Publish a turn to the session with this id, and wait for its window or its error."""
    turn_id = turn.turn_id or uuid.uuid4().hex
    name, patience = subjects.token(session), (turn.timeout or 0) + settings.turn_timeout + _GRACE
    subject, give_up = subjects.turns(tenant, name), time.monotonic() + patience
    named = turn.model_copy(update={"turn_id": turn_id})
    data = Turn.__pydantic_serializer__.to_json(named, exclude_unset=True)
    digest = await offload(len(data), turn.digest)
    del turn, named  # Parsed, a large one takes many times its bytes, and the wait may be long.
    # The stub of a large turn names its body, so that a caller's retry can wait for the copy that is there.
    stub = to_json({"turn_id": turn_id, "digest": digest})
    headers = ({_MEASURED: "1"} if len(data) > INLINE_BYTES else {}) | ({MAY_BRANCH: "1"} if may_branch else {})
    stored: bool | None = False
    async with bus.listen(subjects.windows(tenant, name, subjects.token(turn_id)), digest) as reply:
        last = await bus.store.last(INBOX, subject) if len(data) > INLINE_BYTES else None
        seq = last.seq if last and last.data == stub else 0
        while not reply.done() and (left := give_up - time.monotonic()) > 0:
            pause = settings.ack_wait
            try:
                # A reply can be lost in a reconnect. Once the turn has left the inbox, publishing again repeats it.
                if not (seq and await bus.store.get(INBOX, seq)) and not reply.done():
                    seq = await bus.post(subject, tenant, name, data, headers, stub)
            except FourfoldError as refusal:
                if stored is False and refusal.error.type == "storage_full":
                    raise await _why_full(bus, refusal, subject) from None
                pause = 0.25
            stored = None
            await asyncio.wait([reply], timeout=min(pause, left))
    if not reply.done():
        message = f"No writer answered within {patience:g} s: none is running, or NATS is away or its disk is full. "
        message += "Send the same turn_id again: it is stored at most once."
        raise FourfoldError.of("deadline_exceeded", message, stored=None)
    return reply.result()


async def _why_full(bus: Bus, refusal: FourfoldError, subject: str) -> FourfoldError:
    """An inbox at its limit is backpressure, which passes. Anything else is a full disk."""
    info = await bus.store.api(f"STREAM.INFO.{INBOX}", {"subjects_filter": subject})
    config, state = info["config"], info["state"]
    waiting = (state.get("subjects") or {}).get(subject, 0)
    if 0 < config["max_msgs"] <= 1.1 * state["messages"] or 0 < config["max_msgs_per_subject"] <= 1.1 * waiting:
        return FourfoldError.of("overloaded", "Too many turns are waiting. Try again shortly.")
    return refusal


@dataclass(frozen=True, slots=True)
class Address:
    """A session as the inbox knows it. Identity comes from the subject, never from the body."""

    tenant: str
    session: str


class Inbox:
    """A message stays in the inbox until its reply is sent, so that its redelivery makes good any crash."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._acks: LRUCache[int, str] = LRUCache(20_000)
        self._parcels: LRUCache[int, Parcel] = LRUCache(1000)
        """Those that this process opened. Any other expires by itself."""

    def received(self, message: Msg) -> Entry:
        entry = Entry.of(message)
        self._acks[entry.seq] = message.reply
        return entry

    def ack_of(self, seq: int) -> str | None:
        return self._acks.get(seq)

    async def next(self, address: Address, after: int) -> Entry | None:
        return await self._bus.store.next(INBOX, subjects.turns(address.tenant, address.session), after)

    async def read(self, address: Address, entry: Entry) -> Turn:
        data = entry.data
        if parcel := Parcel.named(address.tenant, address.session, entry.headers):
            self._parcels[entry.seq] = parcel
            try:
                data = await self._bus.open(parcel, MAX_BODY_BYTES + SPARE)
            except GoneError:
                if await self._bus.store.get(INBOX, entry.seq) is None:
                    raise
                raise FourfoldError.of(
                    "invalid_request", "A piece of the parcel is missing. Publish it all again."
                ) from None
        turn = await offload(len(data), read_turn, data, _MEASURED in entry.headers)
        if turn.turn_id is None:
            raise FourfoldError.of("invalid_request", "A turn published over NATS needs one.", "turn_id")
        return turn

    def keep_parcel(self, seq: int) -> None:
        self._parcels.pop(seq, None)

    async def done(self, seq: int, ack: str | None = None) -> None:
        """Remove an answered message, whichever replica it was delivered to."""
        if ack := self._acks.pop(seq, ack):
            await self._bus.connection.publish(ack, b"+ACK")
        else:
            await self._bus.store.delete(INBOX, seq)
        if parcel := self._parcels.pop(seq, None):
            await self._bus.discard(parcel)


def turn_id_of(entry: Entry) -> str | None:
    """The id of a turn that may be malformed in any other way."""
    with suppress(ValueError):
        body = from_json(entry.data.decode("utf-8-sig", "replace"), allow_partial=True)
        if isinstance(body, dict) and isinstance(id := body.get("turn_id"), str | int) and 0 < len(str(id)) <= 256:
            return str(id)
    return None
