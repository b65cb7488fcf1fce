"""What the gateway and the proxy share of HTTP."""

from fastapi import Response
from pydantic import BaseModel


def json_response(body: BaseModel | bytes, status: int = 200) -> Response:
    content = body if isinstance(body, bytes) else body.model_dump_json()
    return Response(content, status, {"retry-after": "1"} if status in (429, 503) else None, "application/json")
