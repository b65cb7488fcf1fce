"""Reading stored messages back, by number or by reference."""

from collections.abc import AsyncIterator

from fourfold.adapters.jetstream.collections import read_document
from fourfold.adapters.jetstream.log import TYPE
from fourfold.adapters.jetstream.sessions import MESSAGES, TURNS, Head, Sessions
from fourfold.adapters.jetstream.store import Entry
from fourfold.core.window.content import as_blocks
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.references import parse_reference
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.documents import Document
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Accepted, State, Windowed
from fourfold_schemas.messages import Message
from fourfold_schemas.subjects import Key

_NOT_KEPT = "[Its result cannot be read back, because its sources may have changed. Make the call again.]"
_ATTEMPTS_APART = 32
"""How many turns back the first attempt at a turn is looked for."""


async def messages_after(sessions: Sessions, key: Key, after: int) -> AsyncIterator[Message]:
    """The session's messages past number `after`, in order."""
    entry = await sessions.log.first_reaching(key, MESSAGES, after + 1)
    while entry:
        if entry.headers[TYPE] == "accepted" and isinstance(event := (await sessions.parse(entry)).event, Accepted):
            for message in event.messages:
                if message.n > after:
                    yield message
        entry = await sessions.log.next(key.path, entry.seq)


async def message_at(sessions: Sessions, key: Key, n: int) -> Message | None:
    await sessions.head(key)  # It waits out a revision, during which the counters do not only grow.
    return await anext(messages_after(sessions, key, n - 1), None)


async def beginning_of(sessions: Sessions, head: Head, turn_id: str) -> tuple[Entry, Accepted] | None:
    """The commit that stored a turn's messages. If the turn was tried again, that is its first attempt's."""
    log, outcome = sessions.log, await sessions.outcome(head, turn_id)
    end = await log.get(head.key, outcome.seq) if outcome else None
    found, last = None, int(end.headers[TURNS]) if end else 0
    for number in range(last, max(last - _ATTEMPTS_APART, 0), -1):
        entry = await log.first_reaching(head.key, TURNS, number)
        event = (await sessions.parse(entry)).event if entry else None
        if entry and isinstance(event, Accepted) and event.ticket.turn_id == turn_id:
            found = entry, event
            if event.messages:
                break
    return found


async def state_before(sessions: Sessions, head: Head, turn_id: str) -> State:
    """Raises `FourfoldError` if the session has no such turn."""
    if (found := await beginning_of(sessions, head, turn_id)) is None:
        raise FourfoldError.of("not_found", "No turn of this session has this id.", "replaces")
    return (await sessions.before(head.key, found[0])).state


async def read_reference(sessions: Sessions, key: Key, state: State, ref: str) -> list[Json] | None:
    """The blocks behind a reference, or None if this session has no such thing.

    The reference of a call to one of Fourfold's own tools also gives the result that Fourfold supplied.
    """
    n, place = parse_reference(ref) or (0, None)
    if not 0 < n <= state.messages:
        return None
    message = next((pending for pending in state.pending if pending.n == n), None)
    stored = message is None
    message = message or await anext(messages_after(sessions, key, n - 1), None)
    blocks = blocks_of(message) if message else []
    blocks = blocks if place is None else blocks[place : place + 1]
    if stored and len(blocks) == 1 and CallBlock.matches(blocks[0]):
        blocks += await _supplied(sessions, key, n, ref.strip().lower())
    return blocks if message and (blocks or place is None) else None


async def _supplied(sessions: Sessions, key: Key, n: int, ref: str) -> list[Json]:
    first = await sessions.log.first_reaching(key, MESSAGES, n)
    async for entry in sessions.log.read(key.path, first.seq if first else 0):
        if entry.headers[TYPE] != "windowed" or not isinstance(event := (await sessions.parse(entry)).event, Windowed):
            continue
        for part in event.draft.parts:
            if part.ref == ref and part.is_result and (answer := event.answers.get(part.as_result.call_id)):
                return as_blocks(_NOT_KEPT if answer.sources else answer.content)
        if int(entry.headers[MESSAGES]) > n:
            break
    return []


class LogReader:
    """The core's `Log`, on JetStream."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions

    async def reference(self, key: Key, state: State, ref: str) -> list[Json] | None:
        if state.withdrawn.has((parse_reference(ref) or (0, None))[0]):
            return as_blocks("[This message was removed from the conversation.]")
        return await read_reference(self._sessions, key, state, ref)

    async def document(self, tenant: str, collection: str, id: str) -> Document | None:
        return await read_document(self._sessions.log, tenant, collection, id)

    async def has_changed(self, path: str, seq: int) -> bool:
        return await self._sessions.log.next(path, seq) is not None
