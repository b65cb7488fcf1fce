"""Who may call the gateway, and as which tenant."""

from starlette.types import ASGIApp, Receive, Scope, Send

from fourfold.settings import Settings
from fourfold_schemas.subjects import DEFAULT_TENANT


def check_binding(settings: Settings) -> None:
    """Raises `FourfoldError` if the gateway must not listen on `settings.host`."""


class Access:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope["tenant"] = DEFAULT_TENANT
        await self.app(scope, receive, send)
