"""What every route needs: the runtime, the caller's tenant, and the session in the path."""

from typing import Annotated

from fastapi import Depends, Path, Request, Response
from pydantic import BaseModel

from fourfold.adapters.sessions import Head
from fourfold.gateway.paths import register_id_convertor
from fourfold.runtime import Runtime
from fourfold_schemas import subjects
from fourfold_schemas.errors import FourfoldError

register_id_convertor()


async def _runtime(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


async def _tenant(request: Request) -> str:
    """The access middleware sets it from the API key."""
    return str(request.scope["tenant"])


RuntimeOf = Annotated[Runtime, Depends(_runtime)]
Tenant = Annotated[str, Depends(_tenant)]
PathId = Annotated[str, Path(min_length=1, max_length=256)]
"""Declare it as `{name:id}` in the route, so that it may hold an encoded slash."""


async def _session(runtime: RuntimeOf, tenant: Tenant, session: PathId) -> Head:
    head = await runtime.sessions.find(tenant, subjects.token(session))
    if head is None or not head.state.turns:
        raise FourfoldError.of("not_found", "There is no such session.", "session")
    return head


Session = Annotated[Head, Depends(_session)]


def json_response(body: BaseModel | bytes, status: int = 200) -> Response:
    content = body if isinstance(body, bytes) else body.model_dump_json()
    return Response(content, status, {"retry-after": "1"} if status in (429, 503) else None, "application/json")
