"""Routes whose bodies go through the one reader of JSON."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from fastapi.routing import APIRoute

from fourfold.core.offload import offload
from fourfold.core.text.json_reader import read_json


class JsonRoute(APIRoute):
    """Give it as `route_class` to every router that has a route with a typed body."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def read_first(request: Request) -> Response:
            data = await request.body()
            return await handle(_Read(request, data, await offload(len(data), read_json, data)))

        return read_first if self.body_field else handle


class _Read(Request):
    """A request whose body is JSON, whatever type it declared: `curl -d` declares a form."""

    def __init__(self, request: Request, data: bytes, value: Any) -> None:
        others = [header for header in request.scope["headers"] if header[0] != b"content-type"]
        request.scope["headers"] = [*others, (b"content-type", b"application/json")]
        super().__init__(request.scope, request.receive)
        self._data, self._value = data, value

    async def body(self) -> bytes:
        return self._data

    async def json(self) -> Any:
        return self._value
