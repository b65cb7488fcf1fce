"""Who may call the gateway, and as which tenant."""

import hashlib
import hmac
import re
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from fourfold.adapters.http import json_response
from fourfold.proxy.apis import api_at, check_base_path
from fourfold.proxy.errors import error_response
from fourfold.settings import Settings
from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.subjects import DEFAULT_TENANT

KEY = "x-fourfold-key"
PROBES = frozenset({"/healthz", "/readyz", "/metrics"})
_STATIC = re.compile(r"/|/ui(/([\w-]+\.\w+)?)?")
"""The inspector's page and its files. They hold no data, and a browser cannot add a key when it loads them."""
_SET_KEYS = "Set FOURFOLD_API_KEYS to tenant:key"


def is_loopback(host: str | None) -> bool:
    """Names are not resolved: another site can point its own at 127.0.0.1."""
    try:
        address = ip_address(host or "")
    except ValueError:
        return (host or "").lower().removesuffix(".") == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def check_binding(settings: Settings) -> None:
    """Raises `FourfoldError` if the gateway must not listen on `settings.host`."""
    if not settings.api_keys and not is_loopback(settings.host):
        message = f"Without keys the gateway listens on loopback only. {_SET_KEYS} to listen on {settings.host}."
        raise FourfoldError.of("forbidden", message)


class Access:
    """Sets `scope["tenant"]`. An open route gets none, so it cannot read a tenant's data by mistake."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self._tenants = [(_digest(key.encode()), tenant) for key, tenant in settings.api_keys.items()]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers, path = Headers(scope=scope), scope["path"]
        drop_in = api_at(path)
        try:
            if not self._tenants:
                _check_local(scope, headers)
            if drop_in:  # Before the key, which a client at the wrong address would be blamed for.
                check_base_path(drop_in, path)
            if not (scope["method"] in ("GET", "HEAD") and (path in PROBES or _STATIC.fullmatch(path))):
                scope["tenant"] = self._tenant(headers, bearer=not drop_in) if self._tenants else DEFAULT_TENANT
        except FourfoldError as refusal:
            error = refusal.error
            response = (
                error_response(drop_in, error) if drop_in else json_response(ErrorReply(error=error), error.status)
            )
            if error.type == "unauthorized" and not drop_in:
                response.headers["www-authenticate"] = "Bearer"
            await response(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _tenant(self, headers: Headers, bearer: bool) -> str:
        """On a drop-in endpoint, `authorization` belongs to the provider."""
        scheme, _, token = headers.get("authorization", "").partition(" ")
        key = (headers.get(KEY) or (token if bearer and scheme.lower() == "bearer" else "")).strip()
        if not key:
            raise FourfoldError.of("unauthorized", f"Send a Fourfold key in {KEY}. The client reads FOURFOLD_API_KEY.")
        given = _digest(key.encode("latin-1"))
        # Every key is compared, at one length, so that the time taken says nothing about any of them.
        matches = [tenant for known, tenant in self._tenants if hmac.compare_digest(known, given)]
        if not matches:
            raise FourfoldError.of("unauthorized", "This is not one of the gateway's keys. Send it without its tenant.")
        return matches[0]


def _digest(key: bytes) -> bytes:
    return hashlib.sha256(key).digest()


def _check_local(scope: Scope, headers: Headers) -> None:
    """A page on another site can make a browser call loopback. Its Origin, or after DNS rebinding its Host, shows."""
    for what, host in (
        ("caller", scope["client"][0] if scope.get("client") else None),
        ("Host", _host_of("//" + headers.get("host", ""))),
        ("Origin", _host_of(headers.get("origin", "//localhost"))),
    ):
        if not is_loopback(host):
            raise FourfoldError.of("forbidden", f"Without keys the {what} must be on loopback. {_SET_KEYS} for others.")


def _host_of(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None
