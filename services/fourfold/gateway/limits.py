"""The limit on request bodies, enforced before they are held in memory."""

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fourfold_schemas.turns import MAX_BODY_BYTES


class BodyLimit:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        declared = int(Headers(scope=scope).get("content-length", 0)) if scope["type"] == "http" else 0
        seen = 0

        async def limited() -> Message:
            nonlocal seen
            if declared <= MAX_BODY_BYTES:
                message = await receive()
                seen += len(message.get("body", b""))
                if seen <= MAX_BODY_BYTES:
                    return message
            raise HTTPException(413, f"body: A request may have up to {MAX_BODY_BYTES} bytes. Send it in several.")

        await self.app(scope, limited, send)
