"""Erasure and dead letters over HTTP."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from fourfold.adapters.jetstream.dead_letters import list_dead, retry_dead
from fourfold.adapters.jetstream.tombstones import cutoff_now
from fourfold.core.window.references import parse_reference
from fourfold.gateway.context import Backend, BackendOf, PathId, Tenant
from fourfold_schemas import subjects
from fourfold_schemas.admin import DeadLetters, Erase, EraseMessage, Erasure, Retried
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import Key

ERASE_SECONDS = 600
_LAST_ID = 2**62

router = APIRouter(prefix="/v1", tags=["admin"])


@router.delete("/users/{user:id}")
async def erase_user(backend: BackendOf, tenant: Tenant, user: PathId) -> Erasure:
    """Erase a user's sessions and memories, and answer when that is done."""
    return await _erase(backend, Key.memory(tenant, user))


@router.delete("/sessions/{session:id}")
async def erase_session(backend: BackendOf, tenant: Tenant, session: PathId) -> Erasure:
    """Erase a session and the memories that came from it alone, and answer when that is done."""
    return await _erase(backend, Key.session(tenant, subjects.token(session), None))


@router.delete("/sessions/{session:id}/messages/{ref:id}")
async def erase_message(backend: BackendOf, tenant: Tenant, session: PathId, ref: PathId) -> Erasure:
    """Erase one message, such as `m17`, and all that came of it, and answer when that is done."""
    if (found := parse_reference(ref)) is None:
        raise FourfoldError.of("invalid_request", "Name a message by its reference, such as m17.", "ref")
    key, cut = Key.session(tenant, subjects.token(session), None), await cutoff_now(backend.store)
    return await backend.bus.call(EraseMessage(key=key, n=found[0], cut=cut), Erasure, ERASE_SECONDS)


@router.get("/dead-letters")
async def get_dead_letters(
    backend: BackendOf,
    tenant: Tenant,
    after: Annotated[int, Query(ge=0, le=_LAST_ID)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> DeadLetters:
    """The messages that workers gave up on, oldest first."""
    return await list_dead(backend.store, tenant, after, limit)


@router.post("/dead-letters/{id}/retry")
async def retry_dead_letter(backend: BackendOf, tenant: Tenant, id: Annotated[int, Path(ge=1, le=_LAST_ID)]) -> Retried:
    """Send a dead letter back to its queue."""
    await retry_dead(backend.store, tenant, id)
    return Retried(id=id)


async def _erase(backend: Backend, key: Key) -> Erasure:
    return await backend.bus.call(Erase(key=key, cut=await cutoff_now(backend.store)), Erasure, ERASE_SECONDS)
