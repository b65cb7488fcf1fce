import os
import uuid

import pytest
from hypothesis import HealthCheck, settings

from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings
from tests.support.anthropic_server import AnthropicServer

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")

# No test may pick up a developer's own settings, keys or model address.
for name in [name for name in os.environ if name.startswith(("FOURFOLD_", "ANTHROPIC_", "OTEL_"))]:
    del os.environ[name]


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """Every role and the gateway on a real nats-server, with no model. Tests share it, and keep apart by their ids."""
    with in_background(Settings(data=tmp_path_factory.mktemp("service"), port=0)) as running:
        yield running


@pytest.fixture(scope="session")
def client(service):
    with Client(service.url, retries=0) as client:
        yield client


@pytest.fixture(scope="session")
def model_server():
    """The strict stand-in for the Anthropic API. Give it a script with `reset`."""
    with AnthropicServer() as server:
        yield server


@pytest.fixture(scope="session")
def model_service(tmp_path_factory, model_server):
    """The service with a model, and with its drop-in endpoint in front of the same server."""
    settings = Settings(
        data=tmp_path_factory.mktemp("model-service"),
        port=0,
        model="claude-haiku-5-5",
        model_api_key=model_server.key,
        model_url=model_server.url,
        upstream_url=model_server.url,
    )
    with in_background(settings) as running:
        yield running


@pytest.fixture(scope="session")
def model_client(model_service):
    with Client(model_service.url, retries=0) as client:
        yield client


@pytest.fixture
def session():
    return uuid.uuid4().hex
