"""Turns, delegations and transcripts over HTTP."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic_core import to_json

from fourfold import telemetry
from fourfold.adapters.http import json_response
from fourfold.adapters.jetstream.inbox import read_turn, submit
from fourfold.adapters.jetstream.refusals import note_refusal, user_in
from fourfold.adapters.jetstream.responses import Response as Encoded
from fourfold.adapters.jetstream.transcript import messages_after, read_reference
from fourfold.core.offload import offload
from fourfold.core.window.references import exact_text
from fourfold.core.window.replies import reply_for
from fourfold.gateway.bodies import JsonRoute
from fourfold.gateway.context import Backend, BackendOf, PathId, Session, Tenant
from fourfold_schemas import subjects
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.messages import Referenced, Transcript
from fourfold_schemas.turns import Delegation, Reply, Turn

PAGE_TOKENS, PAGE_BYTES = 1_000_000, 16 * 2**20

router = APIRouter(prefix="/v1/sessions/{session:id}", tags=["sessions"], route_class=JsonRoute)

# The body is read here and not by FastAPI, so that HTTP and NATS share one reader and give the same errors.
_TURN_BODY = {"required": True, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Turn"}}}}


@router.post("/turns", response_model=Reply, openapi_extra={"requestBody": _TURN_BODY})
async def publish_turn(request: Request, session: PathId) -> Response:
    """Publish what just happened, and get the request to send next."""
    backend, tenant, body = request.app.state.backend, request.scope["tenant"], await request.body()
    with telemetry.move("gateway", request.headers):
        reading = _read(backend, tenant, session, body)  # No name here holds the turn, so `submit` can let it go.
        reply = await submit(backend.bus, backend.settings, tenant, session, await reading)
    return json_response(reply.body, reply.status)


async def _read(backend: Backend, tenant: str, session: str, body: bytes) -> Turn:
    try:
        return await offload(len(body), read_turn, body)
    except FourfoldError as refusal:
        refused = ErrorReply(error=refusal.error)
        await note_refusal(backend.sessions, tenant, subjects.token(session), await user_in(body), refused)
        raise


@router.post("/delegations", response_model=Reply)
async def delegate(backend: BackendOf, tenant: Tenant, session: PathId, delegation: Delegation) -> Response:
    """Run read-only subtasks in parallel, and get a finding for each."""
    if not delegation.tasks:
        raise FourfoldError.of("invalid_request", "Give at least one task.", "tasks")
    turn = Turn(mode="delegate", **delegation.model_dump(exclude_unset=True))
    reply = await submit(backend.bus, backend.settings, tenant, session, turn)
    return json_response(reply.body, reply.status)


@router.get("/turns/{turn_id:id}", response_model=Reply)
async def get_turn(backend: BackendOf, head: Session, turn_id: PathId) -> Response:
    """A turn's reply again."""
    outcome = await backend.sessions.outcome(head, turn_id)
    if outcome is None:
        raise FourfoldError.of("not_found", "No turn with this id has ended.", "turn_id")
    then = await backend.sessions.at(head.key, outcome.seq)
    reply = Encoded.of(reply_for(then.state, then.event))
    return json_response(reply.body, reply.status)


@router.get("/messages", response_model=Transcript)
async def get_messages(
    backend: BackendOf,
    head: Session,
    after: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 1000,
) -> Response:
    """The transcript as it was published, past message number `after`."""
    page, tokens, size = [], 0, 0
    async for message in messages_after(backend.sessions, head.key, after):
        page.append(message.published)
        tokens, size = tokens + sum(message.tokens), size + len(to_json(message.published))
        if len(page) == limit or tokens > PAGE_TOKENS or size > PAGE_BYTES:
            break
    last = after + len(page)
    return json_response(Transcript(messages=page, next=last if last < head.state.messages else None))


@router.get("/references/{ref:id}", response_model=Referenced)
async def get_reference(backend: BackendOf, head: Session, ref: PathId) -> Response:
    """What a reference in one of this session's windows stands for."""
    blocks = await read_reference(backend.sessions, head.key, head.state, ref)
    if blocks is None:
        raise FourfoldError.of("not_found", "This session has no such reference.", "ref")
    return json_response(Referenced(blocks=blocks, text=exact_text(blocks)))
