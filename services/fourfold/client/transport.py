"""How the clients reach the gateway. Each endpoint is described once, and serves the sync and the async client."""

import json
import os
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, Self, TypeVar, overload
from urllib.parse import quote

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json, to_jsonable_python

from fourfold_schemas.errors import ErrorReply, FourfoldError

if TYPE_CHECKING:
    import httpx2

DEFAULT_URL = "http://127.0.0.1:8400"

P = ParamSpec("P")
T = TypeVar("T", bound=BaseModel)


def path(*segments: str) -> str:
    """A `/v1` path in which every segment, whatever its characters, stays one segment."""
    if not all(segments):
        raise FourfoldError.of("invalid_request", "An id cannot be empty.")
    return "/v1/" + "/".join(quote(segment, safe="").replace(".", "%2E") for segment in segments)


@dataclass(frozen=True)
class Call(Generic[T]):
    """One request. It may be sent more than once, so it must be safe to repeat."""

    method: str
    path: str
    reply: type[T]
    body: Any = None
    """Bytes are sent as they are. Anything else becomes JSON, and may hold either provider's SDK objects."""
    query: dict[str, Any] | None = None

    def arguments(self) -> dict[str, Any]:
        raw = self.body is None or isinstance(self.body, bytes)
        return {
            "method": self.method,
            "url": self.path,
            "content": self.body if raw else _encoded(self.body),
            "params": {name: value for name, value in (self.query or {}).items() if value is not None},
            "headers": {} if raw else {"content-type": "application/json"},
        }

    def parse(self, response: "httpx2.Response") -> T:
        if response.is_success:
            return self.reply.model_validate_json(response.content)
        raise error_of(response)


def _encoded(body: Any) -> bytes:
    try:
        return to_json(body, exclude_none=True, by_alias=True)
    except PydanticSerializationError:  # UTF-8 has no form for half an emoji. Escaped, the gateway mends it.
        return json.dumps(body, default=partial(to_jsonable_python, exclude_none=True, by_alias=True)).encode()


def error_of(response: "httpx2.Response") -> FourfoldError:
    try:
        return FourfoldError(ErrorReply.model_validate_json(response.content).error)
    except ValidationError:
        message = f"Something other than Fourfold answered with status {response.status_code}."
        return FourfoldError.of("unavailable", message, stored=None)


class _Transport:
    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 700, retries: int = 2
    ) -> None:
        """`url` and `api_key` default to `FOURFOLD_URL` and `FOURFOLD_API_KEY`. Transient failures are retried."""
        import httpx2

        url = (url or os.environ.get("FOURFOLD_URL") or DEFAULT_URL).strip()
        key = (api_key or os.environ.get("FOURFOLD_API_KEY") or "").strip()
        self.url, self._retries = url if "://" in url else f"http://{url}", retries
        self._unreachable = httpx2.TransportError
        self._open(
            base_url=self.url,
            headers={"x-fourfold-key": key} if key else {},
            timeout=httpx2.Timeout(timeout, connect=5),
        )

    def _open(self, **options: Any) -> None:
        raise NotImplementedError

    def _pause(self, failure: Exception, attempt: int) -> float:
        """Seconds until the next attempt. Raises `FourfoldError` if there is to be none."""
        if not isinstance(failure, FourfoldError):
            message = f"No answer from {self.url} ({type(failure).__name__}). Is `fourfold serve` running?"
            failure = FourfoldError.of("unavailable", message, stored=None)
        if attempt >= self._retries or not failure.error.transient:
            raise failure from None
        return 1.0 if failure.error.type == "overloaded" else 0.25 * 2.0**attempt


class SyncTransport(_Transport):
    def _open(self, **options: Any) -> None:
        import httpx2

        self.http = httpx2.Client(**options)

    def call(self, call: Call[T]) -> T:
        arguments, attempt = call.arguments(), 0
        while True:
            try:
                return call.parse(self.http.request(**arguments))
            except (FourfoldError, self._unreachable) as failure:
                time.sleep(self._pause(failure, attempt))
            attempt += 1

    def close(self) -> None:
        self.http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncTransport(_Transport):
    def _open(self, **options: Any) -> None:
        import httpx2

        self.http = httpx2.AsyncClient(**options)

    async def call(self, call: Call[T]) -> T:
        import asyncio

        arguments, attempt = call.arguments(), 0
        while True:
            try:
                return call.parse(await self.http.request(**arguments))
            except (FourfoldError, self._unreachable) as failure:
                await asyncio.sleep(self._pause(failure, attempt))
            attempt += 1

    async def close(self) -> None:
        await self.http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()


class Endpoint(Generic[P, T]):
    """Makes a function that describes a call into a method that performs it."""

    def __init__(self, describe: Callable[P, Call[T]]) -> None:
        self._describe = describe

    @overload
    def __get__(self, client: SyncTransport, owner: type) -> Callable[P, T]: ...
    @overload
    def __get__(self, client: AsyncTransport, owner: type) -> Callable[P, Coroutine[Any, Any, T]]: ...
    def __get__(self, client: Any, owner: type) -> Any:
        @wraps(self._describe)
        def method(*args: P.args, **kwargs: P.kwargs) -> Any:
            return client.call(self._describe(*args, **kwargs))

        return method
