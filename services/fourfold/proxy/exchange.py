"""One request from start to end: window, upstream call, own tools, and the reply as it arrives."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from functools import partial
from urllib.parse import quote

import httpx2
from fastapi import Request
from pydantic_core import to_json
from starlette.types import Send

from fourfold.core.window.frame import tool_name
from fourfold.core.window.own_tools import DEFINITIONS
from fourfold.proxy.apis.base import MALFORMED
from fourfold.proxy.call import SESSION, ClientRequest
from fourfold.proxy.conversation import Conversation
from fourfold.proxy.errors import error_body
from fourfold.proxy.pipeline import Pipeline
from fourfold.proxy.upstream import Upstream, passed_on
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.turns import MAX_BODY_BYTES

MAX_ROUNDS = 8
"""Replies in one request that may call only Fourfold's own tools."""


class Exchange:
    """Raises `FourfoldError` only while the client has been sent nothing. After that, a failure is an event."""

    def __init__(
        self, pipeline: Pipeline, upstream: Upstream, request: Request, call: ClientRequest, send: Send
    ) -> None:
        self._request, self._call, self._api, self._send = request, call, call.api, send
        self._pipeline, self._conversation, self._upstream = pipeline, Conversation(pipeline, call), upstream
        self._relay = call.api.relay(call.body, call.asked)
        self._streaming = False

    async def count(self) -> None:
        body = self._relay.request(await self._conversation.preview())
        async with self._upstream.post(self._api, self._request, body, "/count_tokens") as response:
            await self._respond(response, await response.aread(), named=False)

    async def create(self) -> None:
        window: Json | None = await self._conversation.open()
        try:
            while window is not None:
                window = await self._round(window)
                self._relay.rounds += 1
        except FourfoldError as failure:
            if not self._streaming:
                raise
            await self._fail(error_body(self._api, failure.error))
        finally:
            self._conversation.abandon()
        if self._streaming:
            await self._send({"type": "http.response.body", "body": b""})

    async def _round(self, window: Json) -> Json | None:
        """Ask the model once. Returns the next window if it called only our tools, and else answers the client."""
        call, conversation, relay = self._call, self._conversation, self._relay
        body = relay.request(window, last=relay.rounds == MAX_ROUNDS)
        # A model that has seen the recall tool in its history may call it where it is held back.
        recall = {DEFINITIONS["recall"]["name"]} if "recall" in call.policy.own_tools else set()
        relay.own = (_names(window) | recall) - _names(call.body)
        post = partial(self._upstream.post, self._api, self._request)
        head = await conversation.head() if call.policy.note.by == "conversation" else None
        async with post(body) as response:
            try:
                if (reply := await self._receive(response)) is None:
                    return None
                said = relay.add(reply, body)
                shown = [block for message in relay.shown() for block in self._api.blocks(message)]
            except MALFORMED:
                raise self._api.not_a_reply() from None
        if said.calls_ours and not said.calls_theirs:
            if relay.rounds == MAX_ROUNDS:
                raise FourfoldError.of("internal", f"The model still called only our tools after {MAX_ROUNDS} rounds.")
            return await conversation.hide(said.messages, said.usage, "window")
        if relay.rounds or said.calls_ours:
            await conversation.hide(said.messages, said.usage, "append")
        await conversation.close(shown, said.usage)
        if head:
            self._pipeline.spawn(self._pipeline.notes.write(head, self._api, body, post))
        if self._streaming:
            await self._write(relay.closing(reply))
        else:
            whole = relay.whole(reply)
            await self._respond(response, response.content if whole is reply else to_json(whole))
        return None

    async def _receive(self, response: httpx2.Response) -> Json | None:
        """The model's whole reply, or None once the provider's error has been passed on."""
        if response.status_code == 200 and self._call.body.get("stream"):
            return await self._pass_on(response)
        data = await response.aread()
        if response.status_code == 200 and not (reply := self._api.parsed(data)).get("error"):
            return reply
        if self._streaming:
            await self._fail(self._api.parsed(data))
        else:
            await self._respond(response, data)
        return None

    async def _pass_on(self, response: httpx2.Response) -> Json | None:
        relay, events = self._relay, aiter(httpx2.EventSource(response, MAX_BODY_BYTES))
        relay.begin()
        async for sent in events:
            if sent.data == "[DONE]":
                break
            if not sent.data:
                continue
            event = self._api.parsed(data := sent.data.encode())
            if not self._streaming:
                await self._start(response)
                self._streaming = True
            if passed := relay.take(event):
                await self._write(relay.frame(passed, data if passed is event else None))
            if relay.is_failure(event):
                return None
            if reply := relay.streamed(ended=False):
                await _drain(events)
                return reply
        await _drain(events)
        if reply := relay.streamed(ended=True):
            return reply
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

    async def _fail(self, body: Json) -> None:
        error = body["error"]
        await self._write(
            self._relay.frame(self._relay.failure({"message": error} if isinstance(error, str) else error))
        )

    async def _write(self, data: bytes) -> None:
        await self._send({"type": "http.response.body", "body": data, "more_body": True})


async def _drain(events: AsyncIterator[object]) -> None:
    """Read a finished stream to its end, which lets its connection be used again."""
    with suppress(TimeoutError, httpx2.HTTPError):
        async with asyncio.timeout(1):
            async for _ in events:
                pass


def _names(request: Json) -> set[str]:
    return {str(tool_name(tool)) for tool in request.get("tools") or ()}
