"""Finding sessions and turns in the log."""

from collections.abc import AsyncIterator, Callable

from fourfold.adapters.jetstream.log import ERASED, TYPE, LogStream
from fourfold.adapters.jetstream.scan import headers_after, last_entries
from fourfold.adapters.jetstream.sessions import MESSAGES, TURNS, Head, Sessions
from fourfold.adapters.jetstream.store import Entry, GoneError
from fourfold.adapters.jetstream.streams import LOG
from fourfold.replay.playback import PlayedCommit, Player, Wanted, no_such_turn
from fourfold_schemas import subjects
from fourfold_schemas.inspection import SessionList, SessionSummary
from fourfold_schemas.subjects import Key

_WIDER = 4


def session_of(entry: Entry) -> str:
    return subjects.untoken(entry.subject.rpartition(".")[2])


async def list_sessions(
    sessions: Sessions, tenant: str, user: str | None, contains: str, before: int | None, limit: int
) -> SessionList:
    theirs = f".{subjects.user_owner(contains)}.session."  # A subject has only a digest, so a user's id must be whole.

    def wanted(entry: Entry) -> bool:
        matches = contains.casefold() in session_of(entry).casefold() or theirs in entry.subject
        return matches and entry.headers[TYPE] != ERASED and (before is None or entry.seq < before)

    path = f"{tenant}.{subjects.user_owner(user) if user else '*'}.session.*"
    page = [] if user or contains else await _recent(sessions.log, path, wanted, limit + 1)
    page = page or await _newest(last_entries(sessions.log, path), wanted, limit + 1)
    users: dict[str, str | None] = {}
    found = []
    for entry in page[:limit]:
        key = Key.parse(entry.subject)
        try:
            if not users.get(key.owner):
                users[key.owner] = user or await _user(sessions, key)
        except GoneError:
            continue
        found.append(
            SessionSummary(
                session=session_of(entry),
                user=users[key.owner],
                turns=int(entry.headers[TURNS]),
                messages=int(entry.headers[MESSAGES]),
                updated=entry.time,
            )
        )
    return SessionList(sessions=found, next=page[limit - 1].seq if len(page) > limit else None)


async def _newest(entries: AsyncIterator[Entry], wanted: Callable[[Entry], bool], count: int) -> list[Entry]:
    """The last entries of the logs that were written last, newest first."""
    latest: dict[str, Entry] = {}
    async for entry in entries:
        latest.pop(entry.subject, None)
        if wanted(entry):
            latest[entry.subject] = entry
        if len(latest) > 2 * count:
            del latest[next(iter(latest))]
    return list(reversed(latest.values()))[:count]


async def _recent(log: LogStream, path: str, wanted: Callable[[Entry], bool], count: int) -> list[Entry]:
    """A full page from the stream's end, or none once reading every log's last entry would be the shorter way."""
    logs = (await log.store.api(f"STREAM.INFO.{LOG}", {}))["state"].get("num_subjects", 0)
    last, span = await log.store.last(LOG, subjects.log(path)), _WIDER * count
    while last and span < logs:
        if len(page := await _newest(headers_after(log, path, max(0, last.seq - span)), wanted, count)) == count:
            return page
        span *= _WIDER
    return []


async def _user(sessions: Sessions, key: Key) -> str | None:
    """A subject has only the user's digest. The state has the id."""
    if key == Key.session(key.tenant, key.name, None):
        return None
    if not (state := (await sessions.head(key)).state).turns:
        raise GoneError
    return state.setup.user


async def read_turn(sessions: Sessions, head: Head, wanted: Wanted) -> PlayedCommit:
    """A turn's last moment. It is read from the checkpoint before it, so its cost does not follow the log's length."""
    first = await sessions.log.first_reaching(head.key, TURNS, await _number(sessions, head, wanted))
    if first is None:
        raise GoneError
    state = (await sessions.at(head.key, first.seq)).state
    played = PlayedCommit(first.seq, await sessions.parse(first), state, state)
    player = Player(state, (played,))
    while player.state.open and (entry := await sessions.log.next(head.key.path, played.seq)):
        played = player.advance(entry.seq, await sessions.parse(entry))
    if not played.state.turns:
        raise GoneError
    return played


async def _number(sessions: Sessions, head: Head, wanted: Wanted) -> int:
    state = head.state
    if wanted is None:
        outcome = next((outcome for outcome in reversed(state.recent) if outcome.mode == "window"), None)
        return await _turn_at(sessions.log, head.key, outcome.seq) if outcome else state.turns
    if isinstance(wanted, int):
        if 1 <= wanted <= state.turns:
            return wanted
    elif state.open and state.open.ticket.turn_id == wanted:
        return state.turns
    elif outcome := await sessions.outcome(head, wanted):
        return await _turn_at(sessions.log, head.key, outcome.seq)
    raise no_such_turn(wanted, state.turns)


async def _turn_at(log: LogStream, key: Key, seq: int) -> int:
    if (entry := await log.get(key, seq)) is None:
        raise GoneError
    return int(entry.headers[TURNS])
