import uuid

import pytest

from fourfold.wiring.process import connected


@pytest.fixture
def user():
    return f"{uuid.uuid4().hex}@example.com"


@pytest.fixture
async def replica(service):
    """A second process's view of the service's NATS server, with caches of its own."""
    async with connected(service.runtime.settings, service.nats_url) as runtime:
        yield runtime
