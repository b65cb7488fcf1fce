"""The FastAPI application."""

from importlib.metadata import version
from typing import Any

import nats.errors
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fourfold import telemetry
from fourfold.adapters.http import json_response
from fourfold.adapters.jetstream.store import GoneError
from fourfold.gateway import admin, documents, inspector, memories, turns
from fourfold.gateway.access import Access
from fourfold.gateway.context import Backend
from fourfold.gateway.limits import InHand
from fourfold.gateway.paths import EncodedPaths
from fourfold_schemas.base import Json
from fourfold_schemas.errors import STATUS, ErrorReply, FourfoldError
from fourfold_schemas.turns import Turn


class _Gateway(FastAPI):
    def openapi(self) -> Json:
        """FastAPI's document, with the turn body that the route reads by itself."""
        document = super().openapi()
        turn = Turn.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] = turn.pop("$defs") | {"Turn": turn} | document["components"]["schemas"]
        return document


def create_app(backend: Backend, drop_in: APIRouter) -> FastAPI:
    app = _Gateway(
        title="Fourfold",
        version=version("fourfold"),
        docs_url=None,  # Its page would load scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": ErrorReply}, "5XX": {"model": ErrorReply}},
    )
    app.state.backend = backend
    for router in (turns.router, drop_in, documents.router, memories.router, inspector.router, admin.router):
        app.include_router(router)
    for kind in (
        FourfoldError,
        RequestValidationError,
        HTTPException,
        GoneError,
        ClientDisconnect,
        nats.errors.Error,
        Exception,
    ):
        app.add_exception_handler(kind, _failure)
    app.add_middleware(InHand, settings=backend.settings)
    app.add_middleware(Access, settings=backend.settings)
    app.add_middleware(EncodedPaths)

    @app.get("/healthz", tags=["probes"])
    async def healthz() -> Json:
        return {"status": "ok"}

    @app.get("/readyz", tags=["probes"])
    async def readyz() -> Json:
        if not await backend.ready():
            raise FourfoldError.of(
                "unavailable", "NATS is away, or a consumer is gone. `fourfold provision` restores it."
            )
        return {"status": "degraded", "degraded": faults} if (faults := backend.degraded()) else {"status": "ok"}

    @app.get("/metrics", tags=["probes"])
    async def metrics() -> Response:
        await backend.ready()
        return Response(telemetry.render_metrics(), media_type=telemetry.CONTENT_TYPE)

    return app


async def _failure(_: Request, error: Any) -> Response:
    status = None
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = ".".join(str(step)[:80] for step in first["loc"][1:])
        error = FourfoldError.of("invalid_request", first["msg"].removeprefix("Value error, "), field or "body")
    elif isinstance(error, HTTPException):
        status = error.status_code
        kind = next((kind for kind, code in STATUS.items() if code == status), None)
        error = FourfoldError.of(kind or "invalid_request", error.detail)
    elif isinstance(error, GoneError):
        error = FourfoldError.of("not_found", "It was erased.")
    elif not isinstance(error, FourfoldError):
        if isinstance(error, nats.errors.Error):
            error = FourfoldError.of("unavailable", "NATS is away. Try again.", stored=None)
        else:
            error = FourfoldError.of("internal", f"The gateway failed with {type(error).__name__}.", stored=None)
    return json_response(ErrorReply(error=error.error), status or error.error.status)
