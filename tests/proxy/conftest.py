import hashlib
import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import httpx2
import openai
import pytest
from filelock import FileLock
from platformdirs import user_cache_path

from fourfold.service import in_background
from fourfold.settings import Settings
from tests.proxy.chat import Chat
from tests.support.anthropic_server import AnthropicServer
from tests.support.openai_server import OpenAIServer

PACKAGE = Path(__file__).parents[2] / "examples" / "package.json"


@pytest.fixture(scope="session")
def upstream_server():
    with AnthropicServer(keys=["other-key"]) as server:
        yield server


@pytest.fixture
def upstream(upstream_server):
    """The strict API. Whatever else a test checks, nothing that it sends may be refused."""
    upstream_server.reset(lambda request: f"Reply {uuid.uuid4().hex}")
    upstream_server.scale = 1.0
    yield upstream_server
    assert upstream_server.rejected == []


@pytest.fixture(scope="session")
def openai_server():
    with OpenAIServer() as server:
        yield server


@pytest.fixture
def provider(openai_server):
    """OpenAI's strict APIs, on the same terms."""
    openai_server.reset(lambda request: f"Reply {uuid.uuid4().hex}")
    yield openai_server
    assert openai_server.rejected == []


@pytest.fixture(scope="session")
def sdk(gateway):
    """OpenAI's client, with nothing changed but its base URL. It keeps the last response's headers for the tests."""
    hooks = {"response": [lambda response: setattr(client, "last_headers", response.headers)]}
    http_client = openai.DefaultHttpxClient(event_hooks=hooks)
    with openai.OpenAI(
        base_url=f"{gateway}/v1", api_key=OpenAIServer.key, max_retries=0, http_client=http_client
    ) as client:
        yield client


@pytest.fixture(scope="session")
def replica(service, upstream_server, openai_server):
    """Starts one more gateway in front of the shared workers, and gives its URL."""

    @contextmanager
    def started(**changes):
        settings = {"nats_url": service.nats_url, "port": 0, "upstream_url": upstream_server.url}
        settings |= {"openai_upstream_url": openai_server.url} | changes
        with in_background(Settings(**settings), roles=()) as running:
            yield running.url

    return started


@pytest.fixture(scope="session")
def gateway(replica):
    with replica() as url:
        yield url


@pytest.fixture(scope="session")
def http(gateway):
    with httpx2.Client(base_url=gateway, timeout=60) as http:
        yield http


@pytest.fixture
def chat(http, upstream, session):
    """Starts a conversation. Those of one test open alike, and unlike any other test's."""
    return lambda **options: Chat(http, upstream, f"Hello, this is case {session}.", **options)


@pytest.fixture(scope="session")
def node():
    """Runs a script beside the packages that examples/package.json pins."""
    if not shutil.which("node") and not os.environ.get("CI"):
        pytest.skip("Node.js is not installed. Install version 20 or later to run the JavaScript tests.")
    folder = user_cache_path("fourfold") / f"node-{hashlib.sha256(PACKAGE.read_bytes()).hexdigest()[:12]}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            shutil.copy(PACKAGE, folder)
            flags = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *flags], cwd=folder, check=True)
            (folder / "installed").touch()

    def run(script, **environment):
        done = subprocess.run(
            ["node", "--input-type=module"],
            input=Path(script).read_text(),
            cwd=folder,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            timeout=140,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
