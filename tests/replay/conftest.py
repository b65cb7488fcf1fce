import uuid
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from fourfold.cli.main import app
from fourfold.client.inspection import Inspector
from fourfold.service import in_background
from fourfold.settings import Settings
from tests.replay import stories


@pytest.fixture(scope="session")
def inspector(service):
    with Inspector(service.url, retries=0) as inspector:
        yield inspector


def _played(story, client, inspector):
    session = f"{story.__name__}-{uuid.uuid4().hex}"
    replies = story(client, session)
    return SimpleNamespace(session=session, replies=replies, export=b"".join(inspector.export(session)))


@pytest.fixture(scope="session")
def support(client, inspector):
    return _played(stories.support, client, inspector)


@pytest.fixture(scope="session")
def tool_loop(client, inspector):
    return _played(stories.tool_loop, client, inspector)


@pytest.fixture(scope="session")
def keyed(service):
    """A second gateway on the same log. The key `ours` is the usual tenant's, and `theirs` another's."""
    keys = {"ours": "default", "theirs": "replay-other"}
    with in_background(Settings(nats_url=service.nats_url, port=0, api_keys=keys), roles=()) as gateway:
        yield gateway.url


@pytest.fixture
def fourfold(service):
    def run(*arguments, url=service.url, input=None):
        return CliRunner().invoke(app, list(map(str, arguments)), env={"FOURFOLD_URL": url}, input=input)

    return run
