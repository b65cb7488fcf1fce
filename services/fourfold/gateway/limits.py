"""What the gateway has in hand: the size of one body, the weight of all, and each tenant's share of both."""

import asyncio
from contextlib import AsyncExitStack, suppress

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fourfold.adapters.places import Places
from fourfold.core.offload import offload, working_for
from fourfold.core.text.json_reader import weight_of
from fourfold.settings import Settings
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.turns import MAX_BODY_BYTES

LIGHT_BYTES = 64 * 1024
"""A lighter request is only counted, so that ordinary turns pass however many large ones are in hand."""
STALL_SECONDS = 60
_TENANTS_AT_ONCE = 4
"""The gateway holds as many requests as this many tenants may."""


class InHand:
    """Refusals are raised where the body is read, so that each endpoint gives them in its own shape."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self._requests = Places(_TENANTS_AT_ONCE * settings.tenant_queued, settings.tenant_queued)
        self._bytes = Places(settings.in_hand_mb * 2**20, settings.in_hand_mb * 2**20 * 2 // 3)
        self._uploads = Places(MAX_BODY_BYTES * 3 // 2, MAX_BODY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if "tenant" not in scope:
            return await self.app(scope, receive, send)
        working_for.set(scope["tenant"])
        async with AsyncExitStack() as held:
            uploads = self._uploads if scope["path"].startswith("/v1/collections/") else None
            body = _Body(scope, receive, held, self._requests, self._bytes, uploads)

            async def sending(message: Message) -> None:
                if message["type"] == "http.response.start" and _is_stream(message):
                    body.lighten()
                await send(message)

            return await self.app(scope, body.receive, sending)


def _is_stream(start: Message) -> bool:
    return Headers(raw=start.get("headers", [])).get("content-type", "").startswith("text/event-stream")


class _Body:
    def __init__(
        self,
        scope: Scope,
        receive: Receive,
        held: AsyncExitStack,
        requests: Places,
        bytes: Places,
        uploads: Places | None,
    ) -> None:
        """An upload waits for `uploads` before it is read, and takes none of the `bytes` that turns need."""
        self._tenant, self._headers, self._receive = scope["tenant"], Headers(scope=scope), receive
        self._held, self._requests, self._bytes, self._uploads = held, requests, bytes, uploads
        self._started = self._ended = False
        self._size = self._charged = 0
        held.callback(lambda: bytes.give(self._tenant, self._charged))

    def lighten(self) -> None:
        """While a model's reply streams, the workers' copies of the request are gone."""
        self._bytes.give(self._tenant, self._charged - self._charged // 3)
        self._charged //= 3

    async def receive(self) -> Message:
        if self._ended:
            return await self._receive()
        try:
            return await self._whole()
        except FourfoldError:
            await self._drain()
            raise

    async def _whole(self) -> Message:
        self._take(self._requests, 1, "Too many requests are waiting.")
        self._held.callback(self._requests.give, self._tenant)
        size = int(self._headers.get("content-length", MAX_BODY_BYTES))
        if self._uploads and LIGHT_BYTES < size <= MAX_BODY_BYTES:
            await self._held.enter_async_context(self._uploads.hold(self._tenant, size))
        pieces = []
        while not self._ended:
            size = max(self._size, int(self._headers.get("content-length", 0)))
            self._charge(size, size)
            if (message := await self._next())["type"] != "http.request":
                return message
            pieces.append(message.get("body", b""))
        body = b"".join(pieces)
        pieces.clear()
        self._charge(len(body), await offload(len(body) // 8, weight_of, body))
        return {"type": "http.request", "body": body}

    async def _next(self) -> Message:
        self._started = True
        try:
            async with asyncio.timeout(STALL_SECONDS):
                message = await self._receive()
        except TimeoutError:
            self._ended = True
            raise FourfoldError.of("invalid_request", f"Nothing came for {STALL_SECONDS} s.", "body") from None
        self._size += len(message.get("body", b""))
        self._ended = not message.get("more_body")
        return message

    def _charge(self, size: int, weight: int) -> None:
        if size > MAX_BODY_BYTES:
            message = f"A request may have up to {MAX_BODY_BYTES} bytes. Send it in several."
            raise FourfoldError.of("too_large", message, "body")
        weight = min(weight, self._bytes.each)  # Any legal request passes when it is alone.
        if not self._uploads and weight > max(self._charged, LIGHT_BYTES):
            self._take(self._bytes, weight - self._charged, "Too many large requests are in hand.")
            self._charged = weight

    def _take(self, places: Places, size: int, refusal: str) -> None:
        if not places.take(self._tenant, size):
            raise FourfoldError.of("overloaded", f"{refusal} Try again shortly.")

    async def _drain(self) -> None:
        """Many clients read no answer until they have sent everything, and would see only a broken connection."""
        await self._held.aclose()
        if self._started or "expect" not in self._headers:
            with suppress(FourfoldError):
                while not self._ended and self._size <= 4 * MAX_BODY_BYTES:
                    await self._next()
        self._ended = True
