"""The trace of turns that were refused before they were stored. It has each one's error, and none of its messages."""

from collections import deque
from contextlib import aclosing, suppress
from datetime import UTC, datetime

from fourfold.adapters.jetstream.scan import everything_in
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.store import GoneError, Store
from fourfold.adapters.jetstream.streams import REFUSALS
from fourfold.adapters.jetstream.tombstones import last_seq, remove
from fourfold.core.offload import offload
from fourfold.core.text.json_reader import read_object
from fourfold_schemas import subjects
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.inspection import RefusedTurn
from fourfold_schemas.subjects import Key

LISTED = 100


def _subject(path: str) -> str:
    return f"fourfold.refusals.{path}"


async def user_in(body: bytes) -> str | None:
    """Whose turn it is, though it may be malformed in any other way."""
    with suppress(FourfoldError):
        user = (await offload(len(body), read_object, body)).get("user")
        return user if isinstance(user, str) else None
    return None


async def note_refusal(
    sessions: Sessions, tenant: str, name: str, user: str | None, reply: ErrorReply, queued: int | None = None
) -> None:
    """It is filed under the user, if any, so that erasing them finds it. `queued` is the turn's place in the inbox."""
    with suppress(FourfoldError, GoneError):  # The refusal must go out, with a trace or without.
        head = await sessions.find(tenant, name)
        own = head if head and head.state.turns else None
        key = own.key if own and not user else Key.session(tenant, name, user)
        if (
            queued
            and not own
            and any(queued <= ended.state.cursor for ended in (head, await sessions.head(key)) if ended)
        ):
            return  # It was erased with its session.
        turns = own.state.turns if own else 0
        refusal = RefusedTurn(
            session=subjects.untoken(name), at=datetime.now(UTC), after=turns, turn_id=reply.turn_id, error=reply.error
        )
        await sessions.log.store.append(_subject(key.path), refusal.model_dump_json().encode())


async def refusals_of(store: Store, tenant: str, name: str = "*") -> list[RefusedTurn]:
    """The latest, newest first."""
    latest = deque[bytes](maxlen=LISTED)
    async with aclosing(everything_in(store, REFUSALS, _subject(f"{tenant}.*.session.{name}"))) as entries:
        async for entry in entries:
            latest.append(entry.data)
    return [RefusedTurn.model_validate_json(data) for data in reversed(latest)]


async def count_refusals(store: Store, tenant: str) -> int:
    return sum((await store.subjects(REFUSALS, _subject(f"{tenant}.>"))).values())


async def last_refusal(store: Store, tenant: str) -> int:
    entry = await store.last(REFUSALS, _subject(f"{tenant}.>"))
    return entry.seq if entry else 0


async def drop_refusals(store: Store, pattern: str) -> None:
    """`pattern` matches the paths of logs."""
    if await store.next(REFUSALS, _subject(pattern), 0):
        await remove(store, REFUSALS, _subject(pattern), await last_seq(store, REFUSALS))


async def expire_refusals(store: Store, before: datetime) -> None:
    while (oldest := await store.next(REFUSALS, _subject(">"), 0)) and oldest.time < before:
        await store.delete(REFUSALS, oldest.seq)
