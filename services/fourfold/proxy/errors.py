"""Fourfold's failures in the provider's shape, so that an SDK raises and retries as it would without us."""

from fastapi import Response
from pydantic_core import to_json

from fourfold.adapters.http import json_response
from fourfold.proxy.apis.base import Api
from fourfold_schemas.base import Json
from fourfold_schemas.errors import Error


def error_body(api: Api, error: Error) -> Json:
    return api.error_body(error, _status(error))


def error_response(api: Api, error: Error) -> Response:
    return json_response(to_json(error_body(api, error)), _status(error))


def _status(error: Error) -> int:
    return 400 if error.type == "over_budget" else error.status
