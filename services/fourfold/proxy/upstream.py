"""The providers behind the endpoints. Only a setting names one, and the caller's key goes nowhere else."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx2
from fastapi import Request

from fourfold.core.text.json_writer import write_json
from fourfold.proxy.apis.base import Api
from fourfold.settings import Settings
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError

Headers = list[tuple[bytes, bytes]]

SILENCE_SECONDS = 3600
"""The client's own timeout ends a call long before this does."""

_OF_ONE_HOP = {
    *(b"connection", b"keep-alive", b"te", b"trailer", b"transfer-encoding", b"upgrade", b"expect", b"host"),
    *(b"content-length", b"content-encoding", b"accept-encoding", b"cookie", b"set-cookie", b"forwarded"),
    *(b"date", b"server", b"alt-svc", b"location", b"strict-transport-security"),
}
_NOT_PASSED = (b"x-fourfold-", b"x-forwarded-", b"proxy-", b"access-control-")


def passed_on(headers: Headers) -> Headers:
    """The headers of a request or response that are meant for its other end."""
    lowered = ((name.lower(), value) for name, value in headers)
    return [(name, value) for name, value in lowered if name not in _OF_ONE_HOP and not name.startswith(_NOT_PASSED)]


class Upstream:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def _client(self) -> httpx2.AsyncClient:
        """One pool of connections, opened on first use."""
        return httpx2.AsyncClient(
            timeout=httpx2.Timeout(SILENCE_SECONDS, connect=10),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=100, keepalive_expiry=60),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),  # Callers share this client.
        )

    @asynccontextmanager
    async def post(self, api: Api, request: Request, body: Json, below: str = "") -> AsyncIterator[httpx2.Response]:
        """Leaving early closes the connection, which is what stops the model."""
        headers = httpx2.Headers(passed_on(request.headers.raw))
        headers["content-type"] = "application/json"
        if api.format == "anthropic" and (betas := body.get("betas")):
            headers["anthropic-beta"] = _joined(headers, betas)
            body = {name: value for name, value in body.items() if name != "betas"}
        url = api.url(self._settings)
        query = b"&".join(filter(None, (url.query, request.scope["query_string"])))
        url = url.copy_with(path=url.path + below, query=query or None)
        try:
            async with self._client.stream("POST", url, content=write_json(body), headers=headers) as response:
                yield response
        except httpx2.HTTPError as error:
            message = f"The call to {api.setting} failed with {type(error).__name__}. Try again."
            raise FourfoldError.of("unavailable", message) from None

    async def aclose(self) -> None:
        if "_client" in vars(self):
            await self._client.aclose()


def _joined(headers: Mapping[str, str], betas: list[str]) -> str:
    given = [beta.strip() for beta in headers.get("anthropic-beta", "").split(",")]
    return ",".join(filter(None, dict.fromkeys([*given, *betas])))
