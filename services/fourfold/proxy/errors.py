"""Fourfold's failures in the Messages API's shape, so that an SDK raises and retries as it would without us."""

from fastapi import Response
from pydantic_core import to_json

from fourfold.adapters.http import json_response
from fourfold_schemas.base import Json
from fourfold_schemas.errors import Error

_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


def error_body(error: Error) -> Json:
    kind = _TYPES.get(_status(error), "api_error")
    # On this code the SDKs' tool runners send the whole history instead, from then on.
    details = {"details": {"error_code": "thread_unsupported_request"}} if error.field == "thread" else {}
    return {"type": "error", "error": {"type": kind, "message": f"Fourfold: {error.message}", **details}}


def error_response(error: Error) -> Response:
    return json_response(to_json(error_body(error)), _status(error))


def _status(error: Error) -> int:
    return 400 if error.type == "over_budget" else error.status
