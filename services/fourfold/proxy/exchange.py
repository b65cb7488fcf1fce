"""One request from start to end: window, upstream call, own tools, and the reply as it arrives."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import quote

import httpx2
from fastapi import Request
from pydantic_core import to_json
from starlette.types import Send

from fourfold.core.text.json_reader import read_object
from fourfold.core.window.content import as_blocks
from fourfold.core.window.own_tools import DEFINITIONS
from fourfold.proxy.call import SESSION, ClientRequest
from fourfold.proxy.conversation import Conversation
from fourfold.proxy.errors import error_body
from fourfold.proxy.replies import Streamed, carried, reported, summed, window_usage, without_own_calls
from fourfold.proxy.upstream import Upstream, passed_on, with_window
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.turns import MAX_BODY_BYTES

MAX_ROUNDS = 8
"""Replies in one request that may call only Fourfold's own tools."""


class Exchange:
    """Raises `FourfoldError` only while the client has been sent nothing. After that, a failure is an event."""

    def __init__(
        self, conversation: Conversation, upstream: Upstream, request: Request, call: ClientRequest, send: Send
    ) -> None:
        self._request, self._call, self._send = request, call, send
        self._conversation, self._upstream = conversation, upstream
        self._streaming = False
        self._shown: list[Json] = []
        self._billed: Json = {}
        self._container: Json | None = None

    async def count(self) -> None:
        body = with_window(self._call.body, await self._conversation.preview(), self._call.prefill)
        async with self._upstream.post("/v1/messages/count_tokens", self._request, body) as response:
            await self._respond(response, await response.aread(), named=False)

    async def create(self) -> None:
        window = await self._conversation.open()
        try:
            for done in range(MAX_ROUNDS + 1):
                if (following := await self._round(window, done)) is None:
                    break
                window = following
        except FourfoldError as failure:
            if not self._streaming:
                raise
            await self._emit(error_body(failure.error))
        finally:
            self._conversation.abandon()
        if self._streaming:
            await self._send({"type": "http.response.body", "body": b""})

    async def _round(self, window: Json, done: int) -> Json | None:
        """Ask the model once. Returns the next window if it called only our tools, and else answers the client."""
        call, conversation = self._call, self._conversation
        body = with_window(call.body, window, [] if done else call.prefill)
        if done == MAX_ROUNDS and (body.get("tool_choice") or {}).get("type") in (None, "auto"):
            body["tool_choice"] = {"type": "none"}
        if self._container:
            body["container"] = carried(body.get("container"), self._container)
        # A model that has seen the recall tool in its history may call it where it is held back.
        recall = {DEFINITIONS["recall"]["name"]} if "recall" in call.policy.own_tools else set()
        own = (_names(window) | recall) - _names(call.body)
        stream = Streamed(own, len(self._shown), self._streaming) if body.get("stream") else None
        async with self._upstream.post("/v1/messages", self._request, body) as response:
            try:
                message = await self._receive(response, stream)
                if message is None:
                    return None
                changes = without_own_calls(message, own)
                shown: list[Json] = (message | changes)["content"]
                self._container = message.get("container") or self._container
                usage = window_usage(message, body)
            except (ValueError, LookupError, TypeError, AttributeError):
                raise _not_a_message() from None
        calls = message.get("stop_reason") == CallBlock.TYPE and len(shown) < len(message["content"])
        prefill = [block for part in call.prefill for block in as_blocks(part["content"])]
        content = [*([] if done else prefill), *(message["content"] if calls else shown)]
        self._shown += shown
        self._billed = summed(self._billed, message.get("usage"))
        if calls and not any(CallBlock.matches(block) for block in shown):
            if done == MAX_ROUNDS:
                raise FourfoldError.of("internal", f"The model still called only our tools after {done} rounds.")
            return await conversation.hide(content, usage, "window")
        if done or calls:
            await conversation.hide(content, usage, "append")
        await conversation.close(prefill + self._shown, usage)
        totals = {"usage": reported(message.get("usage"), self._billed)} if done else {}
        container = {"container": self._container} if done and self._container else {}
        if stream:
            ending = stream.ending | totals | {"delta": stream.ending["delta"] | container}
            await self._emit(ending, {"type": "message_stop"})
        elif done or changes:
            await self._respond(response, to_json(message | changes | {"content": self._shown} | totals | container))
        else:
            await self._respond(response, response.content)
        return None

    async def _receive(self, response: httpx2.Response, stream: Streamed | None) -> Json | None:
        """The model's whole message, or None once the provider's error has been passed on."""
        if response.status_code == 200:
            return await self._relay(response, stream) if stream else _parsed(await response.aread())
        data = await response.aread()
        if not self._streaming:
            await self._respond(response, data)
        else:
            await self._emit({"type": "error", "error": _parsed(data)["error"]})
        return None

    async def _relay(self, response: httpx2.Response, stream: Streamed) -> Json | None:
        events = aiter(httpx2.EventSource(response, MAX_BODY_BYTES))
        async for sent in events:
            if not sent.data:
                continue
            event = _parsed(sent.data.encode())
            if not self._streaming:
                await self._start(response)
                self._streaming = True
            if event.get("type") == "message_stop":
                await _drain(events)
                return stream.message()
            if passed := stream.take(event):
                await self._write(_frame(sent.event, sent.data.encode() if passed is event else to_json(passed)))
            if event.get("type") == "error":
                return None
        raise FourfoldError.of("unavailable", "The upstream's stream ended before the message did. Try again.")

    async def _start(self, response: httpx2.Response, *more: tuple[bytes, bytes], named: bool = True) -> None:
        headers, point = [*passed_on(response.headers.raw), *more], self._conversation.point
        if named:
            headers += [(SESSION.encode(), quote(point.session, safe="").encode())]
            headers += [(b"x-fourfold-turn", point.turn_id.encode())]
        await self._send({"type": "http.response.start", "status": response.status_code, "headers": headers})

    async def _respond(self, response: httpx2.Response, data: bytes, named: bool = True) -> None:
        await self._start(response, (b"content-length", b"%d" % len(data)), named=named)
        await self._send({"type": "http.response.body", "body": data})

    async def _emit(self, *events: Json) -> None:
        await self._write(b"".join(_frame(event["type"], to_json(event)) for event in events))

    async def _write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})


async def _drain(events: AsyncIterator[object]) -> None:
    """Read a finished stream to its end, which lets its connection be used again."""
    with suppress(TimeoutError, httpx2.HTTPError):
        async with asyncio.timeout(1):
            async for _ in events:
                pass


def _parsed(data: bytes) -> Json:
    try:
        return read_object(data)
    except FourfoldError:
        raise _not_a_message() from None


def _names(request: Json) -> set[str]:
    return {str(tool.get("name")) for tool in request.get("tools") or ()}


def _frame(name: str, data: bytes) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (name.encode(), data.replace(b"\n", b"\ndata: "))


def _not_a_message() -> FourfoldError:
    return FourfoldError.of("unavailable", "FOURFOLD_UPSTREAM_URL gave a reply that is not the Messages API's.")
