"""The Python clients. Both have the same methods, and raise `FourfoldError`."""

from fourfold.client.admin import AdminEndpoints
from fourfold.client.documents import DocumentEndpoints
from fourfold.client.memories import MemoryEndpoints
from fourfold.client.transport import AsyncTransport, SyncTransport
from fourfold.client.turns import TurnEndpoints
from fourfold_schemas.errors import FourfoldError

__all__ = ["AsyncClient", "Client", "FourfoldError"]


class _Endpoints(TurnEndpoints, DocumentEndpoints, MemoryEndpoints, AdminEndpoints):
    pass


class Client(SyncTransport, _Endpoints):
    """A blocking client for the gateway."""


class AsyncClient(AsyncTransport, _Endpoints):
    """An asyncio client for the gateway."""
