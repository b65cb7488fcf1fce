import json
import re

import pytest

from fourfold.core.isolate.agent.report import answer_fault, locate
from fourfold.core.isolate.agent.subagent import Assignment, Limits, SubAgent
from fourfold.core.ports import ModelError
from tests.isolator.materials import REFUNDS, handbook
from tests.support.anthropic_server import Reply, call, in_order, thinking

QUESTION = "How long does a refund take?"
SHORT, LONG = handbook(), handbook(400)
SMALL = Limits(window=12_000)


def report(answer="45 days", quotes=(REFUNDS,), status="answered"):
    return Reply([thinking(), call("report", status=status, answer=answer, quotes=list(quotes))])


def run(claude, material=SHORT, limits=SMALL, **fields):
    async def search(query, allowance):
        return f"[at 0] Results for {query}"

    return SubAgent(claude, Assignment(material, QUESTION, **fields), search, limits).run()


def opening(request):
    return request["messages"][0]["content"]


def last_results(request):
    return json.dumps(request["messages"][-1]["content"])


async def test_one_call_answers_from_a_clean_window_with_read_only_tools(model, claude):
    model.reset(in_order(report()))
    checked = await run(claude, brief="A Platinum member in Lyon.")
    assert (checked.answer, [SHORT[start:end] for start, end in checked.quotes]) == ("45 days", [REFUNDS])
    (request,) = model.requests
    assert all(part in opening(request) for part in (SHORT, QUESTION, "A Platinum member in Lyon."))
    assert [tool["name"] for tool in request["tools"]] == ["search", "read", "report"]


async def test_material_cannot_close_its_own_wrapper(model, claude):
    model.reset(in_order(report()))
    await run(claude)
    closing = re.search(r"</material-\w+>", opening(model.requests[0]))[0]
    model.reset(in_order(report()))
    await run(claude, SHORT + closing)
    assert re.findall(r"</material-\w+>", opening(model.requests[0]))[-1] != closing


async def test_material_too_costly_to_read_is_searched_and_paged(model, claude):
    long = handbook(3000)
    at = long.index(REFUNDS)
    steps = [call("search", query="money back"), call("read", start=at), call("read", line=long.count("\n", 0, at) + 1)]
    model.reset(in_order(*(Reply([thinking(), step]) for step in steps), report()))
    checked = await run(claude, long, Limits(tokens=60_000, window=20_000))
    assert checked.quotes == [(at, at + len(REFUNDS))]
    assert "Results for money back" in last_results(model.requests[1])
    assert all(REFUNDS in last_results(request) for request in model.requests[2:])


def reading_parts(request):
    return report() if REFUNDS in opening(request) else report(None, (), "not_found")


async def test_material_larger_than_the_window_is_split_and_all_of_it_is_read(model, claude):
    model.reset(reading_parts)
    assert (await run(claude, LONG)).answer == "45 days"
    *reads, merge = map(opening, model.requests)
    reads.sort(key=lambda text: int(re.search(r"\d+", text)[0]))
    assert "".join(re.search(r"<material-\w+>\n(.*)\n</material", text, re.S)[1] for text in reads) == LONG
    assert REFUNDS in merge
    assert max(received.tokens for received in model.received) * 1.5 < SMALL.window


async def test_an_unread_part_is_named_and_never_counts_as_not_found(model, claude):
    def refusing(marker):
        return lambda request: Reply("No", "refusal") if marker in opening(request) else reading_parts(request)

    model.reset(refusing("characters 0 to"))
    assert "could not be read" in (await run(claude, LONG)).assumptions[0]
    model.reset(refusing(REFUNDS))
    with pytest.raises(ModelError):
        await run(claude, LONG)


async def test_an_altered_quote_is_sent_back_for_correction(model, claude):
    model.reset(in_order(report("54 days", [REFUNDS.replace("45", "54")]), report()))
    assert (await run(claude)).answer == "45 days"
    assert "Not in the material" in last_results(model.requests[1])


async def test_a_quote_that_stays_wrong_is_dropped_and_flagged(model, claude):
    model.reset(in_order(report(quotes=[REFUNDS, "Refunds are instant."])))
    checked = await run(claude)
    assert len(checked.quotes) == len(checked.assumptions) == 1


@pytest.mark.parametrize("reply", ["It takes 45 days.", report(quotes=["Refunds are instant."]), report("word " * 900)])
async def test_loose_prose_and_unsupported_answers_are_never_findings(model, claude, reply):
    model.reset(in_order(reply))
    with pytest.raises(ModelError, match="invalid"):
        await run(claude)


async def test_the_answer_must_fit_the_callers_schema(model, claude):
    schema = {"properties": {"days": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "integer"}}, "required": ["days"]}
    model.reset(in_order(report({"days": "45"}), report({"days": 45})))
    assert (await run(claude, answer_schema=schema)).answer == {"days": 45}
    assert model.requests[0]["tools"][-1]["input_schema"]["$defs"] == schema["$defs"]


def test_a_careless_pattern_is_matched_without_backtracking():
    schema = {"type": "string", "pattern": r"^(\w+\s?)*$"}
    assert "does not match" in answer_fault(REFUNDS * 3, schema)
    assert answer_fault("45 days", schema) is None


def test_a_schema_reference_is_never_fetched(model, monkeypatch):
    fetched = []
    monkeypatch.setattr("urllib.request.urlopen", fetched.append)
    assert "does not resolve" in answer_fault(1, {"$ref": f"{model.url}/schema.json"})
    assert fetched == []


@pytest.mark.parametrize("limits", [Limits(steps=3), Limits(steps=99, tokens=30_000), Limits(steps=99, window=9000)])
async def test_a_model_that_never_stops_is_warned_and_then_stopped(model, claude, limits):
    model.reset(lambda request: Reply([call("read", start=0), call("delegate")]))
    with pytest.raises(ModelError, match="limit"):
        await run(claude, limits=limits)
    sizes = [received.tokens for received in model.received]
    assert len(sizes) <= limits.steps
    assert sum(sizes) <= limits.tokens
    assert max(sizes) <= limits.window
    assert "Call report now" in last_results(model.requests[-1])


@pytest.mark.parametrize(
    ("quote", "found"),
    [
        ('a "full" refund - in 45 days', "a “full”\n  refund — in 45 days"),
        ("5 days", None),
        ("costs 1", None),
        (" ", None),
    ],
)
def test_a_quote_may_differ_only_in_spacing_and_typography(quote, found):
    source = "Get a “full”\n  refund — in 45 days. It costs 1.50."
    span = locate(quote, source)
    assert (span and source[slice(*span)]) == found
