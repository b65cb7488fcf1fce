"""Erasure and dead letters over HTTP."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from fourfold.adapters.dead_letters import list_dead, retry_dead
from fourfold.adapters.tombstones import cut_now
from fourfold.gateway.context import PathId, RuntimeOf, Tenant
from fourfold.runtime import Runtime
from fourfold_schemas import subjects
from fourfold_schemas.care import DeadLetters, Erase, Erasure, Retried
from fourfold_schemas.subjects import Key

ERASE_SECONDS = 600
_LAST_ID = 2**62

router = APIRouter(prefix="/v1", tags=["care"])


@router.delete("/users/{user:id}")
async def erase_user(runtime: RuntimeOf, tenant: Tenant, user: PathId) -> Erasure:
    """Erase a user's sessions and memories, and answer when that is done."""
    return await _erase(runtime, Key.memory(tenant, user))


@router.delete("/sessions/{session:id}")
async def erase_session(runtime: RuntimeOf, tenant: Tenant, session: PathId) -> Erasure:
    """Erase a session and the memories that came from it alone, and answer when that is done."""
    return await _erase(runtime, Key.session(tenant, subjects.token(session), None))


@router.get("/dead-letters")
async def get_dead_letters(
    runtime: RuntimeOf,
    tenant: Tenant,
    after: Annotated[int, Query(ge=0, le=_LAST_ID)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> DeadLetters:
    """The messages that workers gave up on, oldest first."""
    return await list_dead(runtime.store, tenant, after, limit)


@router.post("/dead-letters/{id}/retry")
async def retry_dead_letter(runtime: RuntimeOf, tenant: Tenant, id: Annotated[int, Path(ge=1, le=_LAST_ID)]) -> Retried:
    """Send a dead letter back to its queue."""
    await retry_dead(runtime.store, tenant, id)
    return Retried(id=id)


async def _erase(runtime: Runtime, key: Key) -> Erasure:
    return await runtime.bus.call(Erase(key=key, cut=await cut_now(runtime.store)), Erasure, ERASE_SECONDS)
