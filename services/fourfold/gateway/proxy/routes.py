"""The routes of the drop-in Messages endpoint."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from fastapi import APIRouter, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Receive, Scope, Send

from fourfold import telemetry
from fourfold.adapters.offload import offload
from fourfold.adapters.store import GoneError
from fourfold.gateway.proxy.call import QUICKER, read_call
from fourfold.gateway.proxy.errors import error_response
from fourfold.gateway.proxy.exchange import Exchange
from fourfold_schemas.errors import FourfoldError

logger = logging.getLogger(__name__)

router = APIRouter(prefix="/v1/messages", tags=["drop-in"])


@router.post("")
async def create_message(request: Request) -> Response:
    """Anthropic's Messages API. The client sends its whole history, and the model gets the window."""
    return _Relayed(request, Exchange.create)


@router.post("/count_tokens")
async def count_tokens(request: Request) -> Response:
    """The provider's count of the window that this history would get. Nothing is stored."""
    return _Relayed(request, Exchange.count)


class _Relayed(Response):
    """A response that is worked out while it is sent, and only for as long as the client stays."""

    def __init__(self, request: Request, work: Callable[[Exchange], Awaitable[None]]) -> None:
        super().__init__()
        self._request, self._work = request, work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._serve(receive, send)
            return
        except ClientDisconnect:
            return
        except FourfoldError as refusal:
            failure = refusal
        except HTTPException as refusal:  # Only the limit on bodies raises it.
            failure = FourfoldError.of("too_large", refusal.detail)
        except GoneError:
            failure = FourfoldError.of("conflict", "The session was erased just now. Send the request again.")
        except Exception as error:
            logger.error("A drop-in request failed.", exc_info=error)
            failure = FourfoldError.of("internal", f"The gateway failed with {type(error).__name__}.")
        await error_response(failure.error)(scope, receive, send)

    async def _serve(self, receive: Receive, send: Send) -> None:
        request, data = self._request, await self._request.body()
        tenant, settings = request.scope["tenant"], request.app.state.runtime.settings
        call = await offload(len(data) // QUICKER, read_call, data, request.headers, tenant, settings)
        with telemetry.move("messages", request.headers):
            work = asyncio.ensure_future(self._work(Exchange(request, call, send)))
            left = asyncio.ensure_future(receive())  # After the body, only a disconnect can come.
            try:
                await asyncio.wait([work, left], return_when=asyncio.FIRST_COMPLETED)
            finally:
                work.cancel()
                left.cancel()
                await asyncio.wait([work])
            if not work.cancelled():
                work.result()
