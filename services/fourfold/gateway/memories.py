"""Records, the memory tool and scratchpads over HTTP. Reads come from the log, and changes go through the writer."""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response

from fourfold.adapters.http import json_response
from fourfold.adapters.jetstream.memories import MemoryHead
from fourfold.core.offload import offload
from fourfold.core.write.memory.records import described, existing, is_live
from fourfold.core.write.memory.state import command_id
from fourfold.gateway.bodies import JsonRoute
from fourfold.gateway.context import BackendOf, PathId, Session, Tenant
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.memory import (
    Memory,
    MemoryList,
    Remember,
    Retract,
    RunMemoryTool,
    Scratchpad,
    Statement,
    ToolCall,
    ToolResult,
)
from fourfold_schemas.subjects import Key

router = APIRouter(prefix="/v1", tags=["memories"], route_class=JsonRoute)


async def _memory(backend: BackendOf, tenant: Tenant, user: PathId) -> MemoryHead:
    return await backend.memories.head(Key.memory(tenant, user))


UserMemory = Annotated[MemoryHead, Depends(_memory)]
Scope = Annotated[str | None, Query(min_length=1, max_length=256)]
RequestId = Annotated[
    str | None,
    Query(min_length=1, max_length=256, description="The same id and body apply once, and get the same reply."),
]


def _request(head: MemoryHead, request_id: str | None, *body: object) -> dict[str, Any]:
    return {"key": head.key, "basis": head.seq, "id": command_id(None, request_id or secrets.token_hex(), *body)}


def _scoped(body: str | None, query: str | None) -> dict[str, str | None]:
    """Reads name the scope in the query, so a write that does the same must not land outside it."""
    if body and query and body != query:
        raise FourfoldError.of("invalid_request", "The body and the query name different scopes.", "scope")
    return {"scope": body or query}


@router.put("/users/{user:id}/memories/{key:id}", response_model=Memory)
async def put_memory(
    backend: BackendOf,
    head: UserMemory,
    key: PathId,
    statement: Statement,
    scope: Scope = None,
    request_id: RequestId = None,
) -> Response:
    """Set or correct a record. The new value supersedes the old."""
    statement = statement.model_copy(update=_scoped(statement.scope, scope))
    task = Remember(name=key, statement=statement, **_request(head, request_id, key, statement.model_dump_json()))
    return json_response(await backend.bus.call(task, Memory))


@router.delete("/users/{user:id}/memories/{key:id}", response_model=Memory)
async def retract_memory(
    backend: BackendOf, head: UserMemory, key: PathId, scope: Scope = None, request_id: RequestId = None
) -> Response:
    """Retract a record. No window shows it again, and its history remains until the user is erased."""
    task = Retract(name=key, scope=scope, **_request(head, request_id, key, scope))
    return json_response(await backend.bus.call(task, Memory))


@router.get("/users/{user:id}/memories", response_model=MemoryList)
async def list_memories(head: UserMemory, scope: Scope = None, inactive: bool = False) -> Response:
    """The current records of one scope, or of all. `inactive` adds the expired and retracted ones."""

    def listed(now: datetime) -> bytes:
        records = sorted(head.stored.records.values(), key=lambda record: (record.scope or "", record.key))
        wanted = (record for record in records if scope in (None, record.scope) and (inactive or is_live(record, now)))
        return MemoryList(memories=tuple(described(record, now) for record in wanted)).model_dump_json().encode()

    return json_response(await offload(head.size, listed, datetime.now(UTC)))


@router.get("/users/{user:id}/memories/{key:id}", response_model=Memory)
async def get_memory(head: UserMemory, key: PathId, scope: Scope = None) -> Response:
    """A record's current value."""
    memory = described(existing(head.stored.records, scope, key), datetime.now(UTC))
    if memory.status != "current":
        raise FourfoldError.of("not_found", f"This record is {memory.status}. Its history has the old values.", "key")
    return json_response(memory)


@router.get("/users/{user:id}/memories/{key:id}/history", response_model=MemoryList)
async def get_memory_history(head: UserMemory, key: PathId, scope: Scope = None) -> Response:
    """A record's values, newest first."""
    record, now = existing(head.stored.records, scope, key), datetime.now(UTC)
    places = reversed(range(len(record.values)))
    return json_response(MemoryList(memories=tuple(described(record, now, place) for place in places)))


@router.post("/users/{user:id}/memory-tool", response_model=ToolResult)
async def run_memory_tool(
    backend: BackendOf, head: UserMemory, call: ToolCall, scope: Scope = None, request_id: RequestId = None
) -> Response:
    """Run one call of Anthropic's memory tool on this user's files."""
    call = call.model_copy(update=_scoped(call.scope, scope))
    task = RunMemoryTool(call=call, **_request(head, request_id, call.model_dump_json()))
    return json_response(await backend.bus.call(task, ToolResult))


@router.get("/sessions/{session:id}/scratchpad", response_model=Scratchpad)
async def get_scratchpad(head: Session) -> Response:
    """What the caller or the model last wrote to the session's scratchpad."""
    return json_response(Scratchpad(text=head.state.setup.scratchpad))
