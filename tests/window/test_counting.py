from datetime import UTC, datetime

import pytest

from fourfold.core.window.catalogue import prices_of
from fourfold.core.window.models import model_named
from fourfold.replay.costs import Tariff
from fourfold_schemas.log import Setup
from tests.support.content import (
    code,
    code_result,
    function,
    function_call,
    pdf,
    prose,
    reference,
    search,
    text,
    tool,
    tool_message,
)
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems

SEARCH = {"type": "web_search_20250305", "name": "web_search"}
LINKED = {"type": "document", "source": {"type": "url", "url": "https://a.example/report.pdf"}}
TODAY = datetime(2027, 1, 1, tzinfo=UTC)


def cost(*blocks):
    return Offline().turn([user("Go."), assistant(list(blocks)), user("So?")], policy={"token_scale": 1}).tokens


def test_ciphertext_and_fetched_pdfs_cost_what_they_stand_for():
    fetch = {"type": "server_tool_use", "id": "f", "name": "web_fetch", "input": {}}
    page = {"type": "web_fetch_result", "url": "https://a.example", "content": pdf(2, padding=300_000)}
    assert 7000 < cost(*search("s", 30_000)) < 9000
    assert 6000 < cost(fetch, {"type": "web_fetch_tool_result", "tool_use_id": "f", "content": page}) < 6200


def test_a_deferred_tool_costs_nothing_until_it_is_loaded():
    session, tools = Offline(), [tool(f"t{n}", defer_loading=True, description=prose(n, 400)) for n in range(50)]
    first = session.turn([user("Go.")], tools=[tool("look"), *tools], policy={"budget": 2000, "token_scale": 1})
    loaded = session.turn([assistant([call("a")]), user([result("a", [reference("t7")])])])
    assert first.tokens < 200
    assert 400 < loaded.tokens - first.tokens < 700


def test_reasoning_counts_and_stays_with_its_call():
    session = Offline()
    session.turn([user("Go.")], format="openai", tools=[function("look")], policy={"budget": 4000, "token_scale": 1})
    for n, words in enumerate([600] * 8 + [9000]):
        calling = assistant(None, reasoning_content=prose(n, words), tool_calls=[function_call(f"c{n}")])
        request = session.turn([calling, tool_message(f"c{n}", "7")]).request
        assert sum(len(message.get("reasoning_content", "").split()) for message in request["messages"]) < 4000
        assert chat_problems(request | {"model": "deepseek-v4-pro"}) == []


@pytest.mark.parametrize(
    ("reply", "extra"),
    [
        (assistant("Found."), {"server_tool_use": {"web_search_requests": 2}}),
        (assistant("Found."), {"iterations": [{"type": "message"}] * 3}),
        (assistant("Found."), {"requests": 3}),
        (assistant([code("s"), code_result("s")]), {}),
    ],
)
@pytest.mark.parametrize("appended", [False, True])
def test_summed_usage_teaches_nothing(reply, extra, appended):
    session = Offline()
    first = session.turn([user(prose(1, 2000))])
    if appended:
        session.turn([reply], mode="append")
    usage = {"input_tokens": 3 * first.tokens, **extra}
    assert session.turn([reply, user("So?")][appended:], usage=usage).tokens < first.tokens + 200


def test_the_providers_tools_are_a_fixed_cost_and_the_scale_is_learnt_beside_it():
    session = Offline()
    assert 2200 < session.turn([user(prose(1, 1000))], tools=[SEARCH]).receipt.claims["tools"] < 2500
    for n in range(6):
        window = session.state.window
        usage = {"input_tokens": 5000 + int((1.5 if n < 1 else 1.3) * (window.sent - window.frame.fixed))}
        receipt = session.turn([assistant(prose(n, 1000)), user("More.")], usage=usage).receipt
        assert 5000 < receipt.claims["tools"] < 5300
    assert 1.3 < receipt.token_scale < 1.4


@pytest.mark.parametrize("price", [2000, 80_000])
def test_a_linked_pdf_is_priced_by_usage_and_leaves_the_scale_alone(price):
    session = Offline()
    session.turn([user([LINKED, text("Read this.")])])
    reply = session.turn([assistant("Read."), user("So?")], usage={"input_tokens": price})
    assert (reply.receipt.token_scale, reply.receipt.rewritten) == (1.5, False)
    assert price <= reply.tokens < price + 50


@pytest.mark.parametrize(
    ("name", "window", "host"),
    [
        ("claude-opus-5-6", 1_000_000, None),
        ("anthropic/claude-haiku-4.5", 200_000, None),
        ("eu.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000, "bedrock"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/global.anthropic.claude-opus-4-6-v1", 1_000_000, "bedrock"),
        ("claude-sonnet-4-5@20250929", 200_000, "vertex"),
        ("openai/gpt-5", 272_000, None),
        ("gpt-4", 8192, None),
        ("ft:gpt-4o-mini:acme::abc", 128_000, None),
        ("deepseek/deepseek-v4-pro", 1_000_000, None),
        ("our-own-model", None, None),
    ],
)
def test_a_model_is_known_by_any_of_its_spellings(name, window, host):
    assert (model_named(name).window, model_named(name).host) == (window, host)
    assert (prices_of(name, TODAY, 1000) is None) == (window is None)


def test_the_default_reply_leaves_room_in_a_small_window():
    assert Offline().turn([user("Go.")], format="openai", model="gpt-4").receipt.budget == 6144


@pytest.mark.parametrize(("model", "wanted"), [("claude-opus-5-6", 170), ("gpt-4o", 550), ("gpt-4", 1000), (None, 215)])
def test_a_cost_uses_the_models_own_cache_prices(model, wanted):
    tariff = Tariff.of(Setup(model=model))
    assert tariff.price(tariff.expected(1000, 900), TODAY)[0] == wanted


def test_a_report_that_no_tool_could_explain_does_not_take_the_budget():
    session = Offline()
    session.turn([user("Go.")], tools=[SEARCH])
    assert session.turn([assistant("Found."), user("So?")], usage={"input_tokens": 150_000}).tokens < 10_200
