"""Looking into sessions: their list, turns, exports and live events, and the page at `/ui` that shows them."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse

from fourfold.adapters.catalog import list_sessions, read_turn, session_of
from fourfold.adapters.offload import offload
from fourfold.adapters.scan import follow, scan
from fourfold.adapters.sessions import TURNS, Head
from fourfold.adapters.store import GoneError
from fourfold.adapters.streams import LOG
from fourfold.adapters.tombstones import last_seq
from fourfold.gateway import inspector_page
from fourfold.gateway.context import RuntimeOf, Session, Tenant, json_response
from fourfold.gateway.inspector_process import ask
from fourfold.replay.activity import summary
from fourfold.replay.changes import parse_changes
from fourfold.replay.costs import Meter
from fourfold.replay.export import Chain
from fourfold.replay.moments import Playhead
from fourfold.replay.views import view_of
from fourfold.runtime import Runtime
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import Activity, Comparison, Explanation, SessionList, Timeline, TurnView, WhatIf, Why
from fourfold_schemas.log import Windowed

JSON_LINES = "application/x-ndjson"
PAGE_TURNS = 1000
_PIECE_BYTES = 64 * 1024
_BYTES_PER_TOKEN = 8

Name = Annotated[str | None, Query(min_length=1, max_length=256)]
Sequence = Annotated[int | None, Query(ge=0, lt=2**63)]

router = APIRouter(tags=["inspection"])
router.include_router(inspector_page.router)


@router.get("/v1/sessions", response_model=SessionList)
async def get_sessions(
    runtime: RuntimeOf,
    tenant: Tenant,
    user: Name = None,
    contains: Annotated[str, Query(max_length=256)] = "",
    before: Sequence = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
) -> Response:
    """The tenant's sessions, with the most recently active first."""
    return json_response(await list_sessions(runtime.sessions, tenant, user, contains, before, limit))


@router.get("/v1/sessions/{session:id}/view", response_model=TurnView)
async def get_view(runtime: RuntimeOf, head: Session, turn: int | None = None, turn_id: Name = None) -> Response:
    """A turn by its number or its id, rebuilt from the log. By default, the latest that asked for a window."""
    moment = await read_turn(runtime.sessions, head, turn_id or turn)
    size = _BYTES_PER_TOKEN * (moment.before.window.sent + moment.state.window.sent)
    return json_response(await offload(size, lambda: view_of(moment).model_dump_json().encode()))


@router.get("/v1/sessions/{session:id}/timeline", response_model=Timeline)
async def get_timeline(
    runtime: RuntimeOf, head: Session, after: Annotated[str, Query(pattern=r"^[0-9]{1,18}(-[0-9]{1,15}){2}$")] = "0-0-0"
) -> Response:
    """Each window's size by claim, and its cost beside sending everything."""
    seq, published, cached = map(int, after.split("-"))
    playhead, meter = Playhead((await runtime.sessions.at(head.key, seq)).state), Meter(published, cached)
    last, rows = playhead.state.turns + PAGE_TURNS, []
    async with aclosing(scan(runtime.log, head.key, seq, head.seq)) as entries:
        async for entry in entries:
            moment, seq = playhead.advance(entry.seq, await runtime.sessions.parse(entry)), entry.seq
            if row := meter.take(moment.before, moment.event):
                rows.append(row)
            if moment.turn >= last and not moment.state.open:
                break
    more = f"{seq}-{meter.published}-{meter.cached}" if seq < head.seq else None
    return json_response(Timeline(rows=rows, turns=head.state.turns, next=more))


@router.get("/v1/sessions/{session:id}/export", response_class=StreamingResponse)
async def get_export(runtime: RuntimeOf, head: Session) -> Response:
    """The session's log as JSON Lines. If it cannot be read to its end, the footer is missing."""

    async def body() -> AsyncIterator[bytes]:
        with suppress(GoneError, FourfoldError):
            async with aclosing(_export(runtime, head)) as pieces:
                async for piece in pieces:
                    yield piece

    return StreamingResponse(body(), media_type=JSON_LINES)


@router.post("/v1/sessions/{session:id}/what-if", response_model=Comparison)
async def post_what_if(request: Request, runtime: RuntimeOf, head: Session, question: WhatIf) -> Response:
    """The session as it was recorded, and under another policy. Nothing is stored."""
    parse_changes(question.set)
    return json_response(await ask(request, question, _export(runtime, head), Comparison))


@router.post("/v1/sessions/{session:id}/why", response_model=Explanation)
async def post_why(request: Request, runtime: RuntimeOf, head: Session, question: Why) -> Response:
    """Where a text was stored, whether a turn's window had it, and if not, why."""
    return json_response(await ask(request, question, _export(runtime, head), Explanation))


@router.get("/v1/events", response_class=StreamingResponse)
async def get_events(
    request: Request, runtime: RuntimeOf, tenant: Tenant, session: Name = None, after: Sequence = None
) -> Response:
    """The tenant's commits as they happen, an `Activity` on each line. A quiet second is a blank line."""
    start = await last_seq(runtime.store, LOG) if after is None else after
    path = f"{tenant}.*.session.{subjects.token(session) if session else '*'}"
    closing = request.app.state.closing
    return StreamingResponse(_events(runtime, path, start, closing), 200, {"fourfold-after": str(start)}, JSON_LINES)


async def _export(runtime: Runtime, head: Head) -> AsyncGenerator[bytes, None]:
    chain = Chain()
    held = bytearray(chain.header(subjects.untoken(head.key.name)))
    async with aclosing(scan(runtime.log, head.key, 0, head.seq)) as entries:
        async for entry in entries:
            stored = (await runtime.log.whole(entry)).data
            held += await offload(len(stored), chain.commit, entry.seq, stored)
            if len(held) >= _PIECE_BYTES:
                yield bytes(held)
                held.clear()
    yield bytes(held) + chain.footer()


async def _events(runtime: Runtime, path: str, after: int, closing: Callable[[], bool]) -> AsyncIterator[bytes]:
    with suppress(FourfoldError):  # The client connects again, and is then told what is wrong.
        async with aclosing(follow(runtime.log, path, after)) as entries:
            async for entry in entries:
                if closing():
                    return
                if entry is None:
                    yield b"\n"
                    continue
                try:
                    commit = await runtime.sessions.parse(entry)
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
