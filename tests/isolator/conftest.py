import pytest

from fourfold.adapters.models.claude import Claude
from tests.support.anthropic_server import AnthropicServer


@pytest.fixture(scope="module")
def model():
    with AnthropicServer() as server:
        yield server


@pytest.fixture
async def claude(model):
    claude = Claude("claude-sonnet-5-6", model.key, model.url)
    await claude.connect()
    yield claude
    await claude.close()
    assert model.rejected == []
