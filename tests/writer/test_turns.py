import asyncio
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from anthropic.types import Message

from fourfold.client import AsyncClient, Client, FourfoldError
from fourfold_schemas.turns import MAX_BODY_BYTES
from tests.support.anthropic_rules import problems
from tests.support.messages import assistant, call, dump, result, unmarked, user
from tests.support.processes import free_port

TIGHT = {"budget": 1000, "token_scale": 1.0}


def refusal(function, *args, **kwargs):
    with pytest.raises(FourfoldError) as raised:
        function(*args, **kwargs)
    return raised.value.error


def test_a_turn_comes_back_as_a_request_whose_claims_add_up(client, session):
    reply = client.turn(session, "Where is ORD-48213?", system="Be brief.", model="claude-opus-5-6")
    assert unmarked(reply.request["messages"]) == [user("Where is ORD-48213?")]
    assert reply.request["system"][0]["text"] == "Be brief."
    assert problems(reply.request) == []
    assert sum(reply.receipt.claims.values()) - reply.receipt.claims["reply"] == reply.tokens > 0


def test_an_id_gives_its_first_reply_again_however_old(client, session):
    first = client.turn(session, "one", turn_id="first", policy=TIGHT)
    for n in range(40):
        client.turn(session, [assistant("word " * 60), user(f"next {n}")])
    assert client.turn(session, "one", turn_id="first", policy=TIGHT) == first == client.reply(session, "first")
    error = refusal(client.turn, session, "two", turn_id="first")
    assert (error.type, error.status, error.field, error.stored) == ("conflict", 409, "turn_id", False)
    assert len(client.messages(session).messages) == 81


def test_the_same_message_three_times_is_three_messages(client, session):
    for _ in range(3):
        reply = client.turn(session, "yes")
    assert unmarked(reply.request["messages"]) == [user("yes")] * 3


def test_racing_turns_and_their_copies_are_each_stored_once(client, session):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda n: client.turn(session, f"turn {n // 2}", turn_id=f"t{n // 2}"), range(24)))
    assert replies[::2] == replies[1::2]
    assert sorted(m["content"] for m in client.messages(session).messages) == sorted(f"turn {n}" for n in range(12))


def test_a_preview_stores_nothing_and_equals_the_window_that_follows(client, session):
    client.turn(session, mode="preview", messages="never stored", user="someone else")
    assert refusal(client.messages, session).type == "not_found"
    client.turn(session, "Start.", policy=TIGHT)
    rewrites = 0
    for n in range(20):
        messages = [assistant(f"Shelf {n} holds part K-{n}7. " * 12), user(f"And what does shelf {n // 2} hold?")]
        preview = client.turn(session, messages, mode="preview", turn_id=f"t{n}")
        assert client.turn(session, messages, turn_id=f"t{n}") == preview
        rewrites += preview.receipt.rewritten
    assert rewrites and len(client.messages(session).messages) == 41


def test_appends_enter_the_next_window_and_page_back_as_published(client, session):
    history = [(assistant if n % 2 else user)(f"line {n}", at="2026-01-02 03:04", name="Ana") for n in range(1201)]
    for start in range(0, len(history), 400):
        assert client.turn(session, history[start : start + 400], mode="append").request == {}
    assert unmarked(client.turn(session).request["messages"])[-1] == user("line 1200")
    first = client.messages(session)
    rest = client.messages(session, first.next)
    assert first.messages + rest.messages == history and rest.next is None


@pytest.mark.parametrize("id", ["a@b.com", "chat:1.2/*", "..", "a b>", "__YQ", "%2F?#", "客户😀" * 85])
def test_any_text_is_an_id(client, id):
    reply = client.turn(id, f"Hello from {id}", turn_id=id, user=id)
    assert client.reply(id, id) == reply
    assert client.messages(id).messages == [user(f"Hello from {id}")]


@pytest.mark.parametrize(
    ("fields", "kind", "field"),
    [
        ({"messages": [{"role": "robot", "content": "x"}]}, "invalid_request", "messages.0.role"),
        ({"messages": [user([{"type": "text"}])]}, "invalid_request", "messages.0.content.0.text"),
        ({"messages": [user(7)]}, "invalid_request", "messages.0.content"),
        ({"messages": [{"role": "user", "text": "x"}]}, "invalid_request", "messages.0.content"),
        ({"messages": [user("x", at="soon")]}, "invalid_request", "messages.0.at"),
        ({"messages": [{"role": "tool", "content": "x", "tool_call_id": "1"}]}, "invalid_request", "messages.0.role"),
        ({"policy": {"budgte": 5}}, "invalid_request", "policy.budgte"),
        ({"tools": [{"name": "a"}, {"name": "a"}]}, "invalid_request", "tools.1.name"),
        ({"system": "rule " * 2000}, "over_budget", "system"),
        ({"user": "another"}, "conflict", "user"),
        ({"turn_id": "x" * 257}, "invalid_request", "turn_id"),
    ],
)
def test_bad_input_names_its_field_and_the_session_goes_on(client, session, fields, kind, field):
    client.turn(session, "one", user=session, policy=TIGHT)
    error = refusal(client.turn, session, **({"messages": "lost"} | fields))
    assert (error.type, error.field, error.stored) == (kind, field, False)
    assert unmarked(client.turn(session, "two").request["messages"]) == [user("one"), user("two")]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 400),
        (b"[]", 400),
        (b"\xff", 400),
        (b'{"tools":[{"name":"a","x":1e999}]}', 400),
        (b'{"tools":' + b"[" * 100 + b"]" * 100 + b"}", 413),
    ],
)
def test_an_unreadable_body_gets_a_typed_error(client, session, body, status):
    response = client.http.post(f"/v1/sessions/{session}/turns", content=body)
    assert (response.status_code, set(response.json()["error"]) >= {"type", "message"}) == (status, True)


def test_an_oversized_request_is_refused(client, session):
    response = client.http.post(f"/v1/sessions/{session}/turns", content=b" " * (MAX_BODY_BYTES + 1))
    assert (response.status_code, response.json()["error"]["type"]) == (413, "too_large")


def test_a_first_message_past_the_budget_and_the_payload_limit_is_kept_whole(client, session):
    text = "".join(f"Entry {n} of the register is unremarkable.\n" for n in range(30_000)) + "Who signed it?"
    reply = client.turn(session, text, policy={"budget": 20_000})
    assert len(text) > 2**20 and reply.tokens <= 20_000 and problems(reply.request) == []
    assert "Who signed it?" in dump(reply.request) and "m1" in dump(reply.request)
    assert client.reference(session, "m1").text == text


def test_a_window_past_the_payload_limit_arrives_whole(client, session):
    text = "interdisciplinary " * 70_000
    reply = client.turn(session, text, policy={"budget": 900_000, "recall": "off"})
    assert unmarked(reply.request["messages"]) == [user(text)] and client.reply(session, reply.turn_id) == reply


@pytest.mark.parametrize("backend_answers", [False, True])
def test_recall_reads_a_long_result_back_exactly_page_by_page(client, session, backend_answers):
    line = json.dumps([{"sku": f"S-{n}", "note": "客户 😀 <|endoftext|>"} for n in range(1600)])
    reply = client.turn(
        session, [user("List."), assistant([call("a")]), user([result("a", line)])], policy={"budget": 40_000}
    )
    assert len(line) > 100_000 and line not in dump(reply.request) and "m3" in dump(reply.request["messages"][-1])
    read, offset = "", 0
    while offset is not None:
        id = f"r{offset}"
        messages = [assistant([call(id, "fourfold_recall", ref="m3", offset=offset)])]
        reply = client.turn(session, messages + [user([result(id, "unknown tool")])] * backend_answers)
        assert problems(reply.request) == [] and reply.tokens <= 40_000
        text, *more = reply.request["messages"][-1]["content"][0]["content"]
        read += text["text"]
        offset = int(re.search(r'"offset":(\d+)', more[0]["text"])[1]) if more else None
    assert read == line


def test_a_reference_resolves_only_in_its_own_session(client, session):
    client.turn(session + "a", [user("a"), assistant("b"), user("secret")])
    reply = client.turn(session, [user("Hi"), assistant([call("r", "fourfold_recall", ref="m3")])])
    assert reply.request["messages"][-1]["content"][0]["is_error"] and "secret" not in dump(reply.request)


def test_the_sdks_own_response_can_be_published_with_its_usage(client, session):
    first = client.turn(session, "word " * 2000, model="claude-opus-5-6")
    usage = {"input_tokens": 100, "cache_read_input_tokens": 2 * first.tokens, "output_tokens": 5}
    content = [{"type": "text", "text": "Done."}]
    response = Message(id="msg_1", type="message", role="assistant", model="m", content=content, usage=usage)
    reply = client.turn(session, [response, user("Thanks")], usage=response.usage)
    assert unmarked(reply.request["messages"])[1] == assistant(content)
    assert reply.receipt.token_scale > 2 * first.receipt.token_scale


async def test_the_async_client_has_the_same_methods(service, session):
    async with AsyncClient(service.url) as client:
        replies = await asyncio.gather(*(client.turn(f"{session}{n}", f"hello {n}") for n in range(5)))
        assert await client.reply(f"{session}3", replies[3].turn_id) == replies[3]


def test_the_client_says_when_no_gateway_answers():
    error = refusal(Client(f"127.0.0.1:{free_port()}", retries=0).turn, "s", "hi")
    assert (error.type, error.stored) == ("unavailable", None) and "fourfold serve" in error.message


def test_the_client_and_the_help_import_nothing_heavy():
    code = "import sys, fourfold.client, fourfold.cli.main; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"anthropic", "faststream", "fastapi", "numpy", "tiktoken", "qdrant_client", "httpx2", "nats"}


def test_openapi_describes_the_turn_body(client):
    document = client.http.get("/openapi.json").json()
    assert "/v1/sessions/{session}/turns" in document["paths"]
    assert set(re.findall(r'#/components/schemas/([^"]+)', dump(document))) <= set(document["components"]["schemas"])
