"""Deep reads and fan-outs through the running service."""

import base64
import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from fourfold.core.window.content import block_text
from tests.documents import samples
from tests.isolator.materials import FAILURE, REFUNDS, handbook, log
from tests.support.anthropic_rules import problems
from tests.support.anthropic_server import Reply, call, in_order

QUESTION, TEXT = "How long does a refund take?", handbook(150)
TIGHT = {"budget": 1500}


def asking(question=QUESTION, **titles):
    sources = {title: {"type": "text", "media_type": "text/plain", "data": text} for title, text in titles.items()}
    documents = [{"type": "document", "title": title, "source": source} for title, source in sources.items()]
    return [{"role": "user", "content": [*documents, {"type": "text", "text": question}]}]


def shown(reply):
    assert problems(reply.request) == []
    assert reply.tokens <= reply.receipt.budget
    contents = [message["content"] for message in reply.request["messages"]]
    return "\n".join(c if isinstance(c, str) else "\n".join(map(block_text, c)) for c in contents)


def report(answer="45 days", quote=REFUNDS, **fields):
    return Reply([call("report", status="answered", answer=answer, quotes=[quote])], **fields)


def test_each_oversized_document_adds_its_answer_under_its_title_and_a_preview_agrees(client, session):
    other = REFUNDS.replace("45", "30")
    messages = asking(France=TEXT, Spain=handbook(150, other, seed=1))
    preview = client.turn(session, messages, policy=TIGHT, mode="preview")
    reply = client.turn(session, messages, policy=TIGHT)
    window = shown(reply)
    assert window.index("France") < window.index(REFUNDS) < window.index("Spain") < window.index(other)
    assert preview.request == reply.request
    assert [edit.refs for edit in reply.receipt.edits if edit.move == "isolate"] == [("m1.1",), ("m1.2",)]


def test_a_question_typed_after_a_pasted_log_finds_the_line_and_is_not_its_own_answer(client, session):
    window = shown(client.turn(session, f"{log(3000)}\n\nWhy could the ledger not be written?", policy=TIGHT))
    assert FAILURE in window
    assert window.count("Why could the ledger") == 1


def test_a_huge_tool_result_becomes_the_lines_that_matter_and_stays_a_result(client, session):
    fetch = call("fetch_log", service="ledger")
    result = {"type": "tool_result", "tool_use_id": fetch["id"], "content": log(3000)}
    history = [
        {"role": "user", "content": "Why did the job stop?"},
        {"role": "assistant", "content": [fetch]},
        {"role": "user", "content": [result]},
    ]
    reply = client.turn(session, history, policy=TIGHT)
    assert FAILURE in shown(reply)
    assert FAILURE in block_text(reply.request["messages"][-1]["content"][0])


def test_a_pdf_too_large_for_the_budget_is_read_as_text(client, session):
    source = {
        "type": "base64",
        "media_type": "application/pdf",
        "data": base64.b64encode(samples.pdf(samples.shown(20, 200, REFUNDS))).decode(),
    }
    content = [{"type": "document", "source": source}, {"type": "text", "text": QUESTION}]
    assert REFUNDS in shown(client.turn(session, [{"role": "user", "content": content}], policy=TIGHT))


def test_passages_too_large_for_their_share_are_read_and_keep_their_document_ids(client, service, session):
    facts = {f"shop-{days}": REFUNDS.replace("45", str(days)) for days in (10, 20, 30, 40)}
    documents = [
        {"id": id, "text": f"{handbook(2, '', n)} {fact}".replace("\n", " ")}
        for n, (id, fact) in enumerate(facts.items())
    ]
    httpx2.put(f"{service.url}/v1/collections/{session}/documents", json={"documents": documents}, timeout=60)
    policy = {"budget": 400, "token_scale": 1, "own_tools": [], "collections": [session]}
    reply = client.turn(session, "When do customers get their money back?", policy=policy)
    assert [edit.type for edit in reply.receipt.edits if edit.move == "isolate"] == ["read"]
    assert reply.receipt.claims["passages"] > 0
    under = dict(re.findall(r"under (\S+)\] (.*)", shown(reply)))
    assert set(under) == {passage.document for passage in reply.receipt.passages} != set()
    assert all(facts[document] in text for document, text in under.items())


def test_a_quotes_offset_reads_it_back(client, session):
    client.turn(session, asking(Handbook=TEXT), policy=TIGHT)
    (finding,) = client.delegate(session, [{"question": QUESTION, "ref": "m1.1"}]).findings
    quote = next(quote for quote in finding.quotes if REFUNDS in quote.text)
    recall = call("fourfold_recall", ref="m1.1", offset=quote.start + quote.text.index(REFUNDS))
    reply = client.turn(session, [{"role": "assistant", "content": [recall]}])
    assert block_text(reply.request["messages"][-1]["content"][0]).startswith(REFUNDS)


def test_a_fan_out_keeps_order_marks_disagreement_and_names_what_failed(client, session):
    client.turn(f"{session}-other", asking(Private=TEXT), mode="append")
    tasks = [
        {"question": QUESTION, "text": TEXT},
        {"question": QUESTION, "text": handbook(fact=REFUNDS.replace("45", "30"))},
        {"question": "Who composed the Goldberg Variations?", "text": TEXT},
        {"question": QUESTION, "ref": "m1.1"},
        {"question": QUESTION, "document": "nothing"},
    ]
    findings = client.delegate(session, tasks).findings
    assert [finding.status for finding in findings] == ["answered", "answered", "not_found", "failed", "failed"]
    assert [finding.conflicts_with for finding in findings] == [(1,), (0,), (), (), ()]
    assert findings[0].answer == REFUNDS


def test_a_subtask_reads_a_document_of_a_collection(client, service, session):
    documents = [{"id": "terms", "title": "Terms", "text": handbook(5)}]
    httpx2.put(f"{service.url}/v1/collections/{session}/documents", json={"documents": documents}, timeout=60)
    task = {"question": QUESTION, "document": "terms"}
    named, unnamed = client.delegate(session, [task | {"collection": session}, task]).findings
    assert (named.answer, named.source, unnamed.status) == (REFUNDS, "Terms", "failed")
    client.turn(session, mode="append", policy={"collections": ["empty", session]})
    assert client.delegate(session, [task]).findings == (named,)


def test_the_model_can_delegate_and_gets_findings_as_the_tools_result(client, session):
    policy = {"budget": 3000, "own_tools": ["delegate"]}
    client.turn(session, asking("When is the canteen cleaned?", Handbook=TEXT), policy=policy)
    delegate = call("fourfold_delegate", tasks=[{"question": QUESTION, "ref": "m1.1"}])
    reply = client.turn(session, [{"role": "assistant", "content": [delegate]}])
    (result,) = reply.request["messages"][-1]["content"]
    assert result["tool_use_id"] == delegate["id"]
    assert REFUNDS in block_text(result)
    assert REFUNDS in shown(reply)


def test_a_sub_agent_knows_the_caller_but_not_the_transcript(model_client, model_server, session):
    model_server.reset(in_order(report()))
    history = [
        {"role": "user", "content": "I want to return a kettle."},
        {"role": "assistant", "content": "Kettles are splendid."},
        {"role": "user", "content": "I live in Lyon.", "pin": True},
    ]
    model_client.turn(session, history, system="You are Marvin.", mode="append")
    (finding,) = model_client.delegate(session, [{"question": QUESTION, "text": TEXT}]).findings
    assert (finding.answer, finding.method, finding.quotes[0].start) == ("45 days", "model", TEXT.index(REFUNDS))
    (sent,) = [json.dumps(request) for request in model_server.requests if REFUNDS in json.dumps(request)]
    assert [word in sent for word in ("return a kettle", "Lyon", "splendid", "Marvin")] == [True, True, False, False]


def test_the_brief_has_the_ledgers_facts_after_their_turn_has_left(model_client, model_server, session):
    model_server.reset(in_order(report()))
    model_client.turn(session, "My kettle leaks.", policy=TIGHT)
    for n in range(14):
        said = "Your order is ORD-48213." if n == 0 else handbook(2, "", n)
        model_client.turn(session, [{"role": "assistant", "content": said}, {"role": "user", "content": "Go on."}])
    model_client.delegate(session, [{"question": QUESTION, "text": TEXT}])
    (sent,) = [json.dumps(request) for request in model_server.requests if REFUNDS in json.dumps(request)]
    assert "ORD-48213" in sent


def test_a_models_deep_read_puts_only_its_finding_in_the_window(model_client, model_server, session):
    model_server.reset(in_order(report(), report("Another answer")))
    preview = model_client.turn(session, asking(Terms=TEXT), policy=TIGHT, mode="preview")
    reply = model_client.turn(session, asking(Terms=TEXT), policy=TIGHT)
    assert f"Answer: 45 days\n[at {TEXT.index(REFUNDS)}] {REFUNDS}" in shown(reply)
    assert "forklift" not in shown(reply)
    assert preview.request == reply.request


@pytest.mark.parametrize("reply", [Reply("No", "refusal"), Reply([call("report", status="not_found")])])
def test_the_window_has_excerpts_when_the_model_finds_nothing(model_client, model_server, session, reply):
    model_server.reset(in_order(reply))
    assert REFUNDS in shown(model_client.turn(session, asking(f"{QUESTION} ({session})", Terms=TEXT), policy=TIGHT))


def test_a_stalled_fan_out_holds_up_no_other_session(model_client, model_server, session):
    """It takes every one of the model's slots."""
    arrived, release = threading.Semaphore(0), threading.Event()

    def stall(request):
        arrived.release()
        release.wait(60)
        return report()

    model_server.reset(stall)
    with ThreadPoolExecutor() as pool:
        stalled = pool.submit(model_client.delegate, session, [{"question": QUESTION, "text": REFUNDS}] * 20)
        try:
            assert all(arrived.acquire(timeout=30) for _ in range(16))
            assert REFUNDS in shown(model_client.turn(f"{session}-other", asking(Rules=TEXT + "."), policy=TIGHT))
            assert not stalled.done()
        finally:
            release.set()
        assert [finding.method for finding in stalled.result().findings] == ["model"] * 20
