import asyncio
import json
import logging
import socket
import time

import anthropic
import httpx2
import nats
import pytest

from tests.proxy.chat import LOOKUP, MODEL, events, results, user
from tests.support.anthropic_server import Reply, call, in_order, text, thinking
from tests.support.files import readable
from tests.support.messages import unmarked

both_ways = pytest.mark.parametrize("stream", [False, True])


@both_ways
def test_a_conversation_under_budget_reaches_upstream_with_its_messages_unchanged(chat, upstream, client, stream):
    calls = [thinking(), text("Looking\u2028it up."), call("lookup", n=2**70), call("lookup", q="你好 🙂")]
    upstream.reset(in_order(Reply(calls), Reply([thinking(), text("Found.")]), "Bye."))
    talk = chat(system="Be brief.", tools=[LOOKUP], stream=stream)
    first = talk.say()
    talk.say([*results(first, "line 1\n  line 2 <|endoftext|>"), text("Go on.")])
    talk.messages.append(user([{"type": "hologram", "depth": 3}]))
    talk.say("Thanks.")

    assert [unmarked(sent["messages"]) for sent in upstream.requests] == [talk.messages[:n] for n in (1, 3, 6)]
    assert client.messages(talk.session).messages == talk.messages[:6]


def test_a_change_of_system_prompt_or_tools_keeps_every_message(chat):
    talk = chat(system="It is Monday.", tools=[LOOKUP])
    talk.say()
    for n in range(6):
        talk.say(f"Question {n}?")
    talk.fields |= {"system": "It is Tuesday."}
    talk.say("And now?")
    assert (talk.sent["messages"], talk.sent["system"][0]["text"]) == (talk.messages[:-1], "It is Tuesday.")

    del talk.fields["system"], talk.fields["tools"]
    talk.say("And now?")
    assert talk.sent["messages"] == talk.messages[:-1]
    assert "system" not in talk.sent
    assert "tools" not in talk.sent


@pytest.mark.parametrize(
    "given",
    [
        {"x-api-key": "dummy-key", "anthropic-version": "2023-06-01"},
        {"authorization": "Bearer dummy-key", "anthropic-version": "2026-10-21"},
    ],
)
def test_headers_betas_and_unknown_fields_pass_and_ours_do_not(chat, upstream, given):
    editing = {"edits": [{"type": "clear_tool_uses_20250919"}]}
    talk = chat(context_management=editing, novelty={"a": [1]}, policy={"compression": "anthropic"})
    passed = given | {"anthropic-beta": "context-management-2025-06-27,new-2027-01-01", "x-app": "cli"}
    talk.headers = passed | {"x-fourfold-key": "ours", "x-fourfold-policy": talk.headers["x-fourfold-policy"]}
    response = talk.post("/v1/messages?beta=true")

    (received,) = upstream.received
    assert received.path == "/v1/messages?beta=true"
    assert received.headers.items() >= passed.items()
    assert received.headers["host"] == upstream.url.removeprefix("http://")
    assert not [name for name in received.headers if "fourfold" in name]
    assert received.body.items() >= {"context_management": editing, "novelty": {"a": [1]}, "max_tokens": 1000}.items()
    assert response.headers["request-id"].startswith("req_")


def test_the_betas_of_server_side_compression_join_the_clients(chat, upstream):
    chat(policy={"compression": "anthropic"}, headers={"anthropic-beta": "new-2027-01-01"}).say()
    (received,) = upstream.received
    assert received.body["context_management"]["edits"]
    assert {"new-2027-01-01", "context-management-2025-06-27"} <= set(received.headers["anthropic-beta"].split(","))


def test_a_clients_compaction_block_makes_the_round_trip(chat, upstream):
    summary = {"type": "compaction", "content": "They said hello."}
    upstream.reset(in_order(Reply([summary, thinking(), text("Hi.")]), "Fine."))
    editing = {"edits": [{"type": "compact_20260112"}]}
    talk = chat(context_management=editing, headers={"anthropic-beta": "compact-2026-01-12"})
    assert talk.say()["content"][0] == summary
    talk.say("How are you?")
    assert talk.messages[1] in talk.sent["messages"]
    assert (talk.sent["messages"][-1], talk.sent["context_management"]) == (talk.messages[2], editing)


def test_a_prefill_stays_last_and_the_session_goes_on(chat, upstream):
    talk = chat(model="claude-haiku-4-5")
    talk.messages.append({"role": "assistant", "content": "{"})
    response = talk.post()
    assert talk.sent["messages"] == talk.messages
    talk.messages[-1] = {"role": "assistant", "content": "{" + response.json()["content"][0]["text"]}
    talk.say("Again.")
    assert (talk.sent["messages"], talk.session) == (talk.messages[:-1], response.headers["x-fourfold-session"])


def test_tools_are_narrowed_only_if_policy_asks(chat):
    tools = [LOOKUP | {"name": f"tool_{n}"} for n in range(30)]
    for policy, offered in ((None, range(30, 31)), ({"max_tools": 5}, range(6))):
        talk = chat(tools=tools, policy=policy)
        talk.say()
        assert sum(t["name"].startswith("tool_") and not t.get("defer_loading") for t in talk.sent["tools"]) in offered


def test_policy_comes_from_the_setting_under_the_header_and_max_tokens(chat, replica, client):
    with replica(proxy_policy={"budget": 5000, "own_tools": []}) as url, httpx2.Client(base_url=url) as http:
        talk = chat(policy={"budget": 4000}, max_tokens=777)
        talk.http = http
        turn = talk.post().headers
    receipt = client.reply(turn["x-fourfold-session"], turn["x-fourfold-turn"]).receipt
    assert (receipt.budget, receipt.claims["reply"], "tools" in talk.sent) == (4000, 777, False)


@both_ways
def test_reported_usage_calibrates_the_counts(chat, upstream, client, stream):
    upstream.scale = 2.5
    talk = chat(system="Answer with care. " * 400, stream=stream)
    talk.say()
    talk.say("More.")
    assert client.reply(talk.session, "step-1").receipt.token_scale == 1.5
    assert 2.4 < client.reply(talk.session, "step-2").receipt.token_scale < 2.7


def test_count_tokens_counts_the_window_and_stores_nothing(chat, upstream, client):
    talk = chat(policy={"budget": 3000})
    talk.say()
    talk.messages.append(user("So many words. " * 4000))
    counted = talk.post("/v1/messages/count_tokens").json()["input_tokens"]
    assert len(client.messages(talk.session).messages) == 1
    talk.say()
    assert counted == upstream.received[-1].tokens <= 3000

    earlier = talk.rewound(2)
    earlier.messages.append(user("Few words."))
    earlier.post("/v1/messages/count_tokens")
    assert unmarked(upstream.received[-1].body["messages"]) == earlier.messages


@both_ways
def test_an_upstream_error_passes_with_its_retry_after(chat, upstream, stream):
    upstream.reset(in_order(Reply(status=429, retry_after=7)))
    response = chat(stream=stream).post()
    assert (response.status_code, response.headers["retry-after"]) == (429, "7")
    assert response.json() == {"type": "error", "error": {"type": "rate_limit_error", "message": "scripted failure"}}


@pytest.mark.parametrize("cut", ["clean", "drop", "error"])
@pytest.mark.parametrize("after", [5, -1])
def test_a_cut_stream_is_an_error_and_the_retry_is_clean(gateway, upstream, client, session, cut, after):
    broken = Reply([thinking(), text("Half an answer")], cut_after=after, cut=cut)
    upstream.reset(in_order(broken, Reply([thinking(), text("A whole answer")]), "Bye."))
    sdk = anthropic.Anthropic(base_url=gateway, api_key=upstream.key, default_headers={"x-fourfold-session": session})
    messages = [user("Hello")]

    def ask():
        with sdk.messages.stream(model=MODEL, max_tokens=100, messages=messages) as stream:
            return stream.get_final_message()

    with pytest.raises(anthropic.APIStatusError):
        ask()
    messages += [{"role": "assistant", "content": ask().content}, user("Thanks")]
    ask()
    assert upstream.requests[0] == upstream.requests[1]
    stored = client.messages(session).messages
    assert len(stored) == 3
    assert stored[1]["content"][1]["text"] == "A whole answer"


def test_a_stream_is_relayed_as_it_arrives_and_leaving_cancels_it(chat, upstream, http):
    upstream.reset(in_order(Reply([text("word")] * 200, pace=0.05)))
    talk = chat(stream=True)
    with http.stream("POST", "/v1/messages", json=talk.fields | {"messages": talk.messages}, headers=talk.headers) as r:
        assert "event: ping" in r.iter_lines()
    assert upstream.received[0].disconnected.wait(10)


def test_leaving_before_the_first_byte_cancels_the_upstream_call(chat, upstream, gateway):
    upstream.reset(in_order(Reply("Late", delay=60)))
    talk = chat()
    body = json.dumps(talk.fields | {"messages": talk.messages})
    headers = "".join(f"{name}: {value}\r\n" for name, value in talk.headers.items())
    with socket.create_connection(("127.0.0.1", httpx2.URL(gateway).port)) as connection:
        head = f"POST /v1/messages HTTP/1.1\r\nhost: 127.0.0.1\r\ncontent-length: {len(body)}\r\n{headers}\r\n"
        connection.sendall((head + body).encode())
        while not upstream.received:
            time.sleep(0.01)
    assert upstream.received[0].disconnected.wait(10)


@both_ways
def test_connections_to_the_upstream_are_reused(chat, upstream, monkeypatch, stream):
    talk, accepted, accept = chat(stream=stream), [], upstream.verify_request
    talk.say()
    monkeypatch.setattr(upstream, "verify_request", lambda *peer: accepted.append(peer) or accept(*peer))
    talk.say("Again.")
    assert accepted == []


def test_an_upstream_that_is_down_gives_an_error_to_retry(chat, replica):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with replica(upstream_url=f"http://127.0.0.1:{closed.getsockname()[1]}") as url:
            talk = chat()
            response = talk.post(f"{url}/v1/messages")
    assert (response.status_code, response.json()["error"]["type"]) == (503, "api_error")
    assert "FOURFOLD_UPSTREAM_URL" in response.text


async def test_the_provider_key_reaches_neither_nats_nor_the_log(chat, service, caplog):
    caplog.set_level(logging.DEBUG)
    connection = await nats.connect(service.nats_url)
    tap = await connection.subscribe(">")
    await connection.flush()
    talk = chat(headers={"x-api-key": "other-key"})
    await asyncio.to_thread(lambda: (talk.say(), talk.say("More."), talk.rewound(2).say("Other.")))
    await connection.flush()
    traffic = [await tap.next_msg() for _ in range(tap.pending_msgs)]
    await connection.close()
    seen = repr([(message.subject, message.headers, readable(message.data)) for message in traffic])
    assert "Other." in seen
    assert "other-key" not in seen + caplog.text


@pytest.mark.parametrize(
    ("fields", "headers", "named"),
    [
        ({"messages": []}, {}, "messages"),
        ({"messages": ["hi"]}, {}, "messages.0"),
        ({"messages": [{"role": "robot", "content": "a"}, user("b")]}, {}, "messages.0.role"),
        ({"messages": [user("a"), {"role": "assistant", "content": [{"type": "text"}]}, user("b")]}, {}, "messages.1"),
        ({"model": None}, {}, "model"),
        ({"thread": {"type": "continue", "previous_message_id": "msg_1"}}, {}, "thread"),
        ({"max_tokens": "many"}, {}, "max_tokens"),
        ({"system": [{"text": "a"}]}, {}, "system"),
        ({"tools": [LOOKUP, LOOKUP]}, {}, "tools.1.name"),
        ({"system": "word " * 500}, {"x-fourfold-policy": '{"budget": 100}'}, "system"),
        ({}, {"x-fourfold-policy": "budget=5"}, "x-fourfold-policy"),
        ({}, {"x-fourfold-policy": '{"budgett": 5}'}, "x-fourfold-policy.budgett"),
        ({}, {"x-fourfold-session": "s" * 300}, "x-fourfold-session"),
    ],
)
def test_bad_input_is_named_in_anthropics_error_shape(chat, upstream, fields, headers, named):
    response = chat(headers=headers).post(**fields)
    body = response.json()
    assert (response.status_code, body["type"], body["error"]["type"]) == (400, "error", "invalid_request_error")
    assert body["error"]["message"].startswith(f"Fourfold: {named}")
    assert upstream.received == []


def test_a_body_past_the_limit_is_refused_in_anthropics_error_shape(http):
    response = http.post("/v1/messages", content=b" " * (32 * 2**20 + 1))
    assert (response.status_code, response.json()["error"]["type"]) == (413, "request_too_large")


def test_a_missing_gateway_key_is_refused_in_anthropics_error_shape(chat, replica, upstream):
    with replica(api_keys="acme:a-long-enough-key-for-a-test") as url:
        refused = chat(stream=True).post(f"{url}/v1/messages")
        assert (refused.status_code, refused.json()["error"]["type"]) == (401, "authentication_error")
        served = chat(stream=True, headers={"x-fourfold-key": "a-long-enough-key-for-a-test"}).post(
            f"{url}/v1/messages"
        )
    assert events(served)[-1]["type"] == "message_stop"
    assert len(upstream.received) == 1


def test_a_coding_agents_breakpoints_and_system_messages_are_accepted(chat, upstream):
    mark = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    upstream.script = lambda request: Reply([thinking(), call("lookup")])
    editing = {"edits": [{"type": "clear_thinking_20251015", "keep": "all"}]}
    system = [text("A header."), text("An identity.") | mark, text("The rules.") | mark]
    talk = chat(system=system, tools=[LOOKUP], context_management=editing, max_tokens=128_000, stream=True)
    talk.headers["anthropic-beta"] = "context-management-2025-06-27"
    talk.messages.append({"role": "system", "content": "The folder is empty."})
    reply = talk.say()
    for n in range(4):
        reply = talk.say([results(reply, f"file {n}")[0] | mark])
        talk.messages[-2] = user(results(talk.messages[-3], f"file {n}"))
    assert (talk.sent["messages"], talk.sent["system"]) == (unmarked(talk.messages[:-1]), system)
    assert upstream.requests[-1]["messages"][-1]["content"][0]["cache_control"] == mark["cache_control"]
