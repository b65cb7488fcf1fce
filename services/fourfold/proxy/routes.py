"""The routes of the drop-in endpoints."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from fourfold import telemetry
from fourfold.adapters.jetstream.store import GoneError
from fourfold.core.offload import offload
from fourfold.proxy.apis import CHAT, MESSAGES, RESPONSES
from fourfold.proxy.apis.base import Api
from fourfold.proxy.call import QUICKER, read_call
from fourfold.proxy.errors import error_response
from fourfold.proxy.exchange import Exchange
from fourfold.proxy.pipeline import Pipeline
from fourfold.proxy.upstream import Upstream
from fourfold_schemas.errors import FourfoldError

logger = logging.getLogger(__name__)


def drop_in_routes(pipeline: Pipeline, upstream: Upstream) -> APIRouter:
    router = APIRouter(prefix="/v1", tags=["drop-in"])

    @router.post(MESSAGES.path)
    async def create_message(request: Request) -> Response:
        """Anthropic's Messages API. The client sends its whole history, and the model gets the window."""
        return _Relayed(pipeline, upstream, MESSAGES, request, Exchange.create)

    @router.post(f"{MESSAGES.path}/count_tokens")
    async def count_tokens(request: Request) -> Response:
        """The provider's count of the window that this history would get. Nothing is stored."""
        return _Relayed(pipeline, upstream, MESSAGES, request, Exchange.count)

    @router.post(CHAT.path)
    async def create_chat_completion(request: Request) -> Response:
        """OpenAI's Chat Completions API, in the same way."""
        return _Relayed(pipeline, upstream, CHAT, request, Exchange.create)

    @router.post(RESPONSES.path)
    async def create_response(request: Request) -> Response:
        """OpenAI's Responses API, in the same way. The history is in `input`, and not kept by the provider."""
        return _Relayed(pipeline, upstream, RESPONSES, request, Exchange.create)

    return router


class _Relayed(Response):
    """A response that is worked out while it is sent, and only for as long as the client stays."""

    def __init__(
        self,
        pipeline: Pipeline,
        upstream: Upstream,
        api: Api,
        request: Request,
        work: Callable[[Exchange], Awaitable[None]],
    ) -> None:
        super().__init__()
        self._api = api
        self._pipeline, self._upstream, self._request, self._work = pipeline, upstream, request, work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._serve(receive, send)
            return
        except ClientDisconnect:
            return
        except FourfoldError as refusal:
            failure = refusal
        except GoneError:
            failure = FourfoldError.of("conflict", "The session was erased just now. Send the request again.")
        except Exception as error:
            logger.error("A drop-in request failed.", exc_info=error)
            failure = FourfoldError.of("internal", f"The gateway failed with {type(error).__name__}.")
        await error_response(self._api, failure.error)(scope, receive, send)

    async def _serve(self, receive: Receive, send: Send) -> None:
        request, data = self._request, await self._request.body()
        tenant, settings = request.scope["tenant"], self._pipeline.settings
        call = await offload(len(data) // QUICKER, read_call, self._api, data, request.headers, tenant, settings)
        with telemetry.move("messages", request.headers):
            exchange = Exchange(self._pipeline, self._upstream, request, call, send)
            work = asyncio.ensure_future(self._work(exchange))
            left = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
            try:
                await asyncio.wait([work, left], return_when=asyncio.FIRST_COMPLETED)
            finally:
                work.cancel()
                left.cancel()
                await asyncio.wait([work])
            if not work.cancelled():
                work.result()
