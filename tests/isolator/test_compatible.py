"""FOURFOLD_MODEL_API=openai."""

import httpx2
import pytest

from fourfold.adapters.models.compatible import CompatibleModel
from fourfold.client import Client
from fourfold.core.compress.note.verification import Written
from fourfold.core.ports import ModelError
from fourfold.core.write.memory.extraction import ProposedFacts
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold.wiring.process import _model
from tests.support.anthropic_server import Reply, call, in_order
from tests.support.openai_rules import loose_objects
from tests.support.openai_server import OpenAIServer, results

FACTS = {"facts": [], "requests": []}


@pytest.fixture(scope="module")
def server():
    with OpenAIServer() as server:
        yield server


@pytest.fixture
async def model(server):
    model = CompatibleModel("gpt-5.5", server.key, server.url)
    yield model
    await model.close()


def ask(model, output=ProposedFacts):
    return model.structured(output, system="Find the facts.", prompt="Hello.")


@pytest.mark.parametrize("output", [ProposedFacts, Written])
async def test_a_structured_reply_is_asked_for_with_a_strict_schema(server, model, output):
    server.reset(lambda request: dict.fromkeys(output.model_fields, ()))
    assert isinstance(await ask(model, output), output) and not server.rejected
    (request,) = server.requests
    schema = request["response_format"]["json_schema"]["schema"]
    assert not [fault for part in (schema, *schema["$defs"].values()) for fault in loose_objects(part)]
    assert "max_completion_tokens" in request


async def test_a_server_without_schemas_is_asked_for_json_from_then_on(server, model):
    fenced = '```json\n{"facts": []}\n```'
    server.reset(lambda request: Reply(status=400) if "json_schema" in request["response_format"] else fenced)
    assert await ask(model) == await ask(model) == ProposedFacts(facts=[])
    assert [request["response_format"]["type"] for request in server.requests] == ["json_schema", *["json_object"] * 2]


@pytest.mark.parametrize(
    "reply, reason",
    [
        (Reply("{", "length"), "cut_off"),
        (Reply("", extra={"refusal": "No."}), "refused"),
        (Reply(""), "empty"),
        (Reply("Sure!"), "invalid"),
        (Reply(status=401), "rejected"),
        (Reply(status=429, retry_after=600), "rate_limited"),
    ],
)
async def test_each_failure_has_its_reason(server, model, reply, reason):
    server.reset(in_order(reply))
    with pytest.raises(ModelError) as caught:
        await ask(model)
    assert caught.value.reason == reason


async def test_a_prompt_past_the_window_is_too_long_and_a_passing_failure_is_retried(server, model, monkeypatch):
    server.reset(in_order(Reply(status=503, retry_after=0.01), FACTS))
    assert await ask(model) == ProposedFacts(facts=[])
    monkeypatch.setattr(server, "window", 5)
    with pytest.raises(ModelError, match="too_long"):
        await ask(model)


async def test_openais_key_is_not_sent_to_another_server(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    server.reset(in_order(FACTS))
    model = _model(Settings(model="local", model_api="openai", model_url=server.url))
    with pytest.raises(ModelError, match="rejected"):
        await ask(model)
    await model.close()
    assert "authorization" not in httpx2.Headers(server.received[0].headers)


def test_a_subtask_runs_its_tool_loop_through_the_service(server, tmp_path):
    quote, thought = "The gate code is 4417.", {"reasoning_content": "Hm."}
    wrong = call("report", status="answered", answer="9999", quotes=["The gate code is 9999."])
    right = call("report", status="answered", answer="4417", quotes=[quote])
    server.reset(in_order(Reply([wrong], extra=thought), Reply([right], extra=thought)))
    reached = {"model": "deepseek-chat", "model_api": "openai", "model_url": server.url, "model_api_key": server.key}
    with in_background(Settings(data=tmp_path, port=0, **reached)) as running, Client(running.url) as client:
        reply = client.delegate("s", [{"question": "What is the gate code?", "text": f"Welcome. {quote} Goodbye."}])
    assert (reply.findings[0].answer, server.rejected) == ("4417", [])
    assert len(results(server.requests[1])) == 1 and "max_tokens" in server.requests[1]
