"""The FastAPI application."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from fourfold import telemetry
from fourfold.adapters.store import GoneError
from fourfold.gateway import care, documents, inspector, memories, turns
from fourfold.gateway.access import Access
from fourfold.gateway.context import json_response
from fourfold.gateway.limits import BodyLimit
from fourfold.gateway.paths import EncodedPaths
from fourfold.gateway.proxy import routes as proxy
from fourfold.runtime import Runtime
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


def create_app(runtime: Runtime, closing: Callable[[], bool] = bool) -> FastAPI:
    """`closing` tells endless responses that the server wants to stop."""
    app = _Gateway(
        title="Fourfold",
        version=version("fourfold"),
        docs_url=None,  # Its page would load scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        responses={"4XX": {"model": ErrorReply}, "5XX": {"model": ErrorReply}},
    )
    app.state.runtime, app.state.closing = runtime, closing
    for module in (turns, proxy, documents, memories, inspector, care):
        app.include_router(module.router)
    for kind in (FourfoldError, RequestValidationError, HTTPException, GoneError, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _failure)
    app.add_middleware(BodyLimit)
    app.add_middleware(Access, settings=runtime.settings)
    app.add_middleware(EncodedPaths)

    @app.get("/healthz", tags=["probes"])
    async def healthz() -> Json:
        return {"status": "ok"}

    @app.get("/readyz", tags=["probes"])
    async def readyz() -> Json:
        if not await runtime.ready():
            raise FourfoldError.of(
                "unavailable", "NATS is away, or a consumer is gone. `fourfold provision` restores it."
            )
        return {"status": "ok"}

    @app.get("/metrics", tags=["probes"])
    async def metrics() -> Response:
        await runtime.ready()
        return Response(telemetry.render_metrics(), media_type=telemetry.CONTENT_TYPE)

    return app


async def _failure(_: Request, error: Any) -> Response:
    status = None
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        field = ".".join(str(step)[:80] for step in first["loc"][1:]) if first["type"] != "json_invalid" else ""
        error = FourfoldError.of("invalid_request", first["msg"].removeprefix("Value error, "), field or "body")
    elif isinstance(error, HTTPException):
        status = error.status_code
        kind = next((kind for kind, code in STATUS.items() if code == status), None)
        error = FourfoldError.of(kind or "invalid_request", error.detail)
    elif isinstance(error, GoneError):
        error = FourfoldError.of("not_found", "It was erased.")
    elif not isinstance(error, FourfoldError):
        error = FourfoldError.of("internal", f"The gateway failed with {type(error).__name__}.", stored=None)
    return json_response(ErrorReply(error=error.error), status or error.error.status)
