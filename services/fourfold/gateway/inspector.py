"""Looking into sessions: their list, turns, exports and live events, and the page at `/ui` that shows them."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json

from fourfold.adapters.http import json_response
from fourfold.adapters.jetstream.refusals import count_refusals, last_refusal, refusals_of
from fourfold.adapters.jetstream.scan import follow, scan
from fourfold.adapters.jetstream.sessions import TURNS, Head
from fourfold.adapters.jetstream.store import GoneError
from fourfold.adapters.jetstream.streams import LOG
from fourfold.adapters.jetstream.tombstones import last_seq
from fourfold.core.offload import offload
from fourfold.core.window.assembly import assemble
from fourfold.gateway import inspector_page
from fourfold.gateway.bodies import JsonRoute
from fourfold.gateway.context import Backend, BackendOf, Session, Tenant
from fourfold.replay.activity import summary
from fourfold.replay.catalog import list_sessions, read_turn, session_of
from fourfold.replay.changes import parse_changes
from fourfold.replay.costs import Meter
from fourfold.replay.export import Chain
from fourfold.replay.playback import Player
from fourfold.replay.views import view_of
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import (
    Activity,
    Comparison,
    Explanation,
    Pulse,
    RefusalList,
    SessionList,
    Timeline,
    TurnView,
    WhatIf,
    Why,
)
from fourfold_schemas.log import Windowed
from fourfold_schemas.usage import Overview

JSON_LINES = "application/x-ndjson"
PAGE_TURNS = 1000
_PIECE_BYTES = 64 * 1024
_BYTES_PER_TOKEN = 8

Name = Annotated[str | None, Query(min_length=1, max_length=256)]
Sequence = Annotated[int | None, Query(ge=0, lt=2**63)]

router = APIRouter(tags=["inspection"], route_class=JsonRoute)
router.include_router(inspector_page.router)


@router.get("/v1/sessions", response_model=SessionList)
async def get_sessions(
    backend: BackendOf,
    tenant: Tenant,
    user: Name = None,
    contains: Annotated[str, Query(max_length=256)] = "",
    before: Sequence = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
) -> Response:
    """The tenant's sessions, most recently active first. `contains` is a part of a session's id, or a user's id."""
    return json_response(await list_sessions(backend.sessions, tenant, user, contains, before, limit))


@router.get("/v1/sessions/{session:id}/view", response_model=TurnView)
async def get_view(backend: BackendOf, head: Session, turn: int | None = None, turn_id: Name = None) -> Response:
    """A turn by its number or its id, rebuilt from the log. By default, the latest that asked for a window."""
    played = await read_turn(backend.sessions, head, turn_id or turn)
    size = _BYTES_PER_TOKEN * (played.before.window.sent + played.state.window.sent)
    return json_response(await offload(size, lambda: view_of(played).model_dump_json().encode()))


@router.get("/v1/sessions/{session:id}/request")
async def get_request(backend: BackendOf, head: Session, turn: int | None = None, turn_id: Name = None) -> Response:
    """The `request` of a turn's reply, byte for byte."""
    played = await read_turn(backend.sessions, head, turn_id or turn)
    if not played.handed_out:
        raise FourfoldError.of("not_found", f"Turn {played.turn} has no window.")
    size = _BYTES_PER_TOKEN * played.state.window.sent
    return json_response(await offload(size, lambda: to_json(assemble(played.state))))


@router.get("/v1/usage", response_model=Overview)
async def get_usage(
    backend: BackendOf,
    tenant: Tenant,
    days: Annotated[int, Query(ge=0, le=36_500)] = 30,
    wait: Annotated[float, Query(gt=0, le=60)] = 25,
) -> Response:
    """Tokens, cost and savings by day and model, for today and the days before it. 0 days counts all.

    A gateway's first answer reads the tenant's log. After `wait` seconds it gives what it has, and reads on.
    """
    since = datetime.now(UTC).date() - timedelta(days=days - 1) if days else None
    books, complete = await backend.bookkeeper.books_of(tenant, wait)
    refused = await count_refusals(backend.store, tenant)
    return json_response(books.overview(tenant, since, complete, refused))


@router.get("/v1/refusals", response_model=RefusalList)
async def get_refusals(backend: BackendOf, tenant: Tenant, session: Name = None) -> Response:
    """Turns of the last 7 days that were refused before they were stored."""
    found = await refusals_of(backend.store, tenant, subjects.token(session) if session else "*")
    return json_response(RefusalList(refusals=found))


@router.get("/v1/pulse", response_model=Pulse)
async def get_pulse(backend: BackendOf, tenant: Tenant, session: Name = None) -> Response:
    """The caller's tenant, and whether anything has changed. It is cheap enough to ask every second."""

    async def last(name: str) -> int:
        entry = await backend.store.last(LOG, subjects.log(f"{tenant}.*.session.{name}"))
        return entry.seq if entry else 0

    pulse = Pulse(
        tenant=tenant,
        keyed=bool(backend.settings.api_keys),
        sessions=await last("*"),
        session=await last(subjects.token(session)) if session else 0,
        refusals=await last_refusal(backend.store, tenant),
    )
    return json_response(pulse)


@router.get("/v1/sessions/{session:id}/timeline", response_model=Timeline)
async def get_timeline(
    backend: BackendOf, head: Session, after: Annotated[str, Query(pattern=r"^[0-9]{1,18}(-[0-9]{1,15}){2}$")] = "0-0-0"
) -> Response:
    """Each window's size by claim, and its cost beside sending everything."""
    seq, published, cached = map(int, after.split("-"))
    player, meter = Player((await backend.sessions.at(head.key, seq)).state), Meter(published, cached)
    last, rows = player.state.turns + PAGE_TURNS, []
    async with aclosing(scan(backend.log, head.key, seq, head.seq)) as entries:
        async for entry in entries:
            played, seq = player.advance(entry.seq, await backend.sessions.parse(entry)), entry.seq
            if row := meter.take(played.before, played.event):
                rows.append(row)
            if played.turn >= last and not played.state.open:
                break
    end = f"{seq}-{meter.published}-{meter.cached}"
    return json_response(Timeline(rows=rows, turns=head.state.turns, next=end if seq < head.seq else None, end=end))


@router.get("/v1/sessions/{session:id}/export", response_class=StreamingResponse)
async def get_export(backend: BackendOf, head: Session) -> Response:
    """The session's log as JSON Lines. If it cannot be read to its end, the footer is missing."""

    async def body() -> AsyncIterator[bytes]:
        with suppress(GoneError, FourfoldError):
            async with aclosing(_export(backend, head)) as pieces:
                async for piece in pieces:
                    yield piece

    return StreamingResponse(body(), media_type=JSON_LINES)


@router.post("/v1/sessions/{session:id}/what-if", response_model=Comparison)
async def post_what_if(request: Request, backend: BackendOf, head: Session, question: WhatIf) -> Response:
    """The session as it was recorded, and under another policy. Nothing is stored."""
    parse_changes(question.set)
    return json_response(await backend.replays.ask(request, question, _export(backend, head), Comparison))


@router.post("/v1/sessions/{session:id}/why", response_model=Explanation)
async def post_why(request: Request, backend: BackendOf, head: Session, question: Why) -> Response:
    """Where a text was stored, whether a turn's window had it, and if not, why."""
    return json_response(await backend.replays.ask(request, question, _export(backend, head), Explanation))


@router.get("/v1/events", response_class=StreamingResponse)
async def get_events(backend: BackendOf, tenant: Tenant, session: Name = None, after: Sequence = None) -> Response:
    """The tenant's commits as they happen, an `Activity` on each line. A quiet second is a blank line."""
    start = await last_seq(backend.store, LOG) if after is None else after
    path = f"{tenant}.*.session.{subjects.token(session) if session else '*'}"
    return StreamingResponse(_events(backend, path, start), 200, {"fourfold-after": str(start)}, JSON_LINES)


async def _export(backend: Backend, head: Head) -> AsyncGenerator[bytes, None]:
    chain = Chain()
    held = bytearray(chain.header(subjects.untoken(head.key.name)))
    async with aclosing(scan(backend.log, head.key, 0, head.seq)) as entries:
        async for entry in entries:
            stored = (await backend.log.whole(entry)).data
            held += await offload(len(stored), chain.commit, entry.seq, stored)
            if len(held) >= _PIECE_BYTES:
                yield bytes(held)
                held.clear()
    yield bytes(held) + chain.footer()


async def _events(backend: Backend, path: str, after: int) -> AsyncIterator[bytes]:
    with suppress(FourfoldError):  # The client connects again, and is then told what is wrong.
        async with aclosing(follow(backend.log, path, after)) as entries:
            async for entry in entries:
                if backend.closing():
                    return
                if entry is None:
                    yield b"\n"
                    continue
                try:
                    commit = await backend.sessions.parse(entry)
                except GoneError:
                    continue
                activity = Activity(
                    seq=entry.seq,
                    at=commit.at,
                    session=session_of(entry),
                    turn=int(entry.headers.get(TURNS, 0)),
                    type=commit.event.type,
                    summary=summary(commit.event),
                    receipt=commit.event.receipt if isinstance(commit.event, Windowed) else None,
                )
                yield activity.model_dump_json().encode() + b"\n"
