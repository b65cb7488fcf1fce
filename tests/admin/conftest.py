import uuid
from contextlib import ExitStack

import pytest

from fourfold.adapters.embedded.nats_server import embedded_nats
from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from tests.support.anthropic_server import AnthropicServer
from tests.support.openai_server import OpenAIServer


@pytest.fixture(scope="session")
def upstream():
    with AnthropicServer() as server:
        yield server


@pytest.fixture(scope="session")
def keyed(tmp_path_factory, upstream):
    """The service with two tenants, whose keys are `<tenant>-key`."""
    keys = "acme:acme-key,acme:acme-spare,zenith:zenith-key"
    with OpenAIServer() as openai:
        upstreams = {"upstream_url": upstream.url, "openai_upstream_url": openai.url}
        with in_background(
            Settings(data=tmp_path_factory.mktemp("keyed"), port=0, api_keys=keys, **upstreams)
        ) as running:
            yield running


@pytest.fixture(scope="session")
def tenants(keyed):
    with ExitStack() as stack:
        yield {name: stack.enter_context(Client(keyed.url, f"{name}-key", retries=0)) for name in ("acme", "zenith")}


@pytest.fixture
def acme(tenants):
    return tenants["acme"]


@pytest.fixture
async def beside(keyed):
    """Another process's view of the keyed service."""
    async with connected(keyed.runtime.settings, keyed.nats_url) as runtime:
        yield runtime


@pytest.fixture
def bare(tmp_path):
    """Settings for a NATS server of the test's own, on which nothing runs yet."""
    with embedded_nats(tmp_path / "nats") as server:
        yield Settings(data=tmp_path, port=0, nats_url=server.url, ack_wait=0.5)


@pytest.fixture
def marker():
    return f"mark{uuid.uuid4().hex[:12]}"
