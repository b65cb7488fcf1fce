"""The recipes of docs/frameworks.md, each through a 60-step tool loop. `make frameworks` runs this file."""

import itertools
import json
import os
import subprocess

import httpx2
import pytest

from fourfold.service import in_background
from fourfold.settings import Settings
from tests.docs.test_pages import PAGES, RECIPES, ROOT, blocks
from tests.support.anthropic_server import Reply, call, thinking
from tests.support.openai_server import CHAT, RESPONSES, OpenAIServer, results, tool_names

STEPS, BUDGET = 60, 3000
PYTHON = os.environ.get("FRAMEWORKS_PYTHON", ROOT / ".venv-frameworks/bin/python")
NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "OTEL_SDK_DISABLED": "true"}

SHARED, SDK_CHAT, SDK_RESPONSES, AGENTS, LANGCHAIN, PYDANTIC = blocks(PAGES[RECIPES], "python")
RUNS = {
    "openai-chat": (CHAT, SDK_CHAT),
    "openai-responses": (RESPONSES, SDK_RESPONSES),
    "agents": (RESPONSES, AGENTS),
    "langchain-chat": (CHAT, LANGCHAIN),
    "langchain-responses": (RESPONSES, LANGCHAIN.replace("ChatOpenAI(", "ChatOpenAI(use_responses_api=True, ")),
    "pydantic-responses": (RESPONSES, PYDANTIC),
    "pydantic-chat": (CHAT, PYDANTIC.replace("OpenAIResponsesModel", "OpenAIChatModel")),
}


@pytest.fixture(scope="module")
def provider():
    with OpenAIServer() as server:
        yield server


@pytest.fixture(scope="module")
def gateway(tmp_path_factory, provider):
    settings = {"port": 0, "openai_upstream_url": provider.url, "proxy_policy": {"budget": BUDGET}}
    with in_background(Settings(data=tmp_path_factory.mktemp("frameworks"), **settings)) as running:
        yield running.url


def model():
    """Looks up each order in turn. It hands off halfway if it can, and later reads an early result again."""
    orders, recalled = itertools.count(1), []

    def reply(request):
        latest = (results(request) or [""])[-1]
        if "transfer_to_auditor" in tool_names(request) and f"P{STEPS // 2}-0" in latest:
            return Reply([thinking(), call("transfer_to_auditor")])
        if "P45-0" in latest and not recalled:
            recalled.append(True)
            return Reply([thinking(), call("fourfold_recall", ref="m1", offset=None, query=None)])
        return Reply([thinking(), call("lookup", order=n)]) if (n := next(orders)) <= STEPS else "All are on time."

    return reply


@pytest.mark.timeout(600)
@pytest.mark.parametrize("name", RUNS)
def test_a_recipe_finishes_in_one_session_and_within_its_budget(name, provider, gateway):
    route, code = RUNS[name]
    provider.reset(model())
    provider.keys.add(name)  # A key of its own keeps this run apart from the others, which open alike.
    before = sessions(gateway)
    program = (SHARED + code).replace("http://127.0.0.1:8400", gateway)
    environment = NO_TRACING | {"OPENAI_API_KEY": name}
    done = subprocess.run([PYTHON, "-c", program], env=environment, capture_output=True, text=True)

    assert (provider.rejected, done.returncode) == ([], 0), done.stderr
    assert done.stdout.splitlines()[-1] == "All are on time."
    assert {received.path for received in provider.received} == {route}
    assert len(provider.requests) == STEPS + 2 + (name == "agents") and len(sessions(gateway) - before) == 1
    last = provider.requests[-1]
    assert f"P{STEPS}-19" in results(last)[-1] and "Check every order" in json.dumps(last)
    assert name != "agents" or last["instructions"] == "Finish the check."
    largest = max(received.tokens for received in provider.received)
    print(f"{name}: the largest request had {largest} tokens")
    assert largest <= BUDGET


def sessions(gateway):
    return {entry["session"] for entry in httpx2.get(f"{gateway}/v1/sessions").json()["sessions"]}
