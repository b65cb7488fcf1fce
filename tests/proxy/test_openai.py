"""Chat Completions and Responses, through OpenAI's own SDK."""

import json
from functools import partial

import openai
import pytest

from fourfold.proxy.apis.chat_stream import ChatStream
from fourfold.proxy.exchange import MAX_ROUNDS
from fourfold.wiring.process import connected
from tests.admin.traces import streams_with
from tests.proxy.openai_chat import MODEL, Talk
from tests.support.anthropic_server import Reply, call, in_order, text, thinking
from tests.support.openai_server import history, results, tool_names


@pytest.fixture(params=["chat", "chat-stream", "responses", "responses-stream"])
def talk(request, sdk, provider):
    api, _, stream = request.param.partition("-")
    return partial(Talk, sdk, api, bool(stream))


@pytest.fixture(params=["chat", "responses"])
def plain(request, sdk, provider):
    return partial(Talk, sdk, request.param, False)


def recall():
    return call("fourfold_recall", ref="m1", offset=None, query=None)


def test_a_history_that_fits_goes_as_it_came_and_stays_in_one_session(talk, provider, session):
    provider.reset(in_order(Reply([thinking(), text("Looking."), call("lookup", key=1), call("lookup", key=2)]), "Hi."))
    chat = talk(tools=True, temperature=0.5)
    chat.history.append({"role": "developer", "content": "Be brief."})
    chat.say(f"Hello, {session}.").answer("Found.").say().say("Thanks.")

    sent = provider.requests[-1]
    assert history(sent) == chat.history[:-1] and sent["temperature"] == 0.5
    assert len(set(chat.sessions)) == 1 and chat.text == "Hi."


def test_a_new_system_prompt_keeps_the_session_and_an_edit_branches(plain, provider, session):
    chat = plain()
    chat.history.append({"role": "system", "content": "You sort requests."})
    chat.say(f"Hello, {session}.").say("I want a refund.")
    chat.history[0] = {"role": "system", "content": "You handle refunds."}
    chat.say("Order 7.")
    assert len(set(chat.sessions)) == 1
    assert history(provider.requests[-1])[0] == chat.history[0] and "sort" not in json.dumps(provider.requests[-1])

    del chat.history[-2:]
    chat.say("Order 8.")
    assert chat.sessions[-1].startswith(chat.sessions[0] + "--branch-")
    assert [item["content"] for item in history(provider.requests[-1])[1::2]] == [
        f"Hello, {session}.",
        "I want a refund.",
        "Order 8.",
    ]


def test_own_rounds_are_hidden_from_the_client_and_kept_for_the_model(talk, provider, session):
    first = Reply([text("One moment."), thinking(), recall()])
    provider.reset(in_order(first, Reply([thinking(), text("Got it."), recall(), call("lookup", key=3)]), "Done."))
    chat = talk(tools=True).say(f"The code is {session}.")

    assert chat.text.replace("\n", "") == "One moment.Got it." and [c[1:] for c in chat.calls] == [
        ("lookup", {"key": 3})
    ]
    assert "fourfold_" not in chat.reply.model_dump_json() + str(getattr(chat, "events", ""))
    inputs = "prompt_tokens" if chat.api == "chat" else "input_tokens"
    assert chat.usage[inputs] == provider.received[1].tokens
    assert chat.usage["billed"][inputs] == sum(received.tokens for received in provider.received)
    if chat.stream and chat.api == "responses":
        assert [event.sequence_number for event in chat.events] == list(range(len(chat.events)))
        added = [event for event in chat.events if event.type == "response.output_item.added"]
        assert [(e.output_index, e.item.id) for e in added] == list(enumerate(item.id for item in chat.reply.output))
    elif chat.stream:
        assert len({chunk.id for chunk in chat.events}) == 1
        assert [c.finish_reason for chunk in chat.events for c in chunk.choices if c.finish_reason] == ["tool_calls"]

    chat.answer("Found.").say()
    said = results(provider.requests[-1])
    assert len(said) == 3 and "Found." in said and len(set(chat.sessions)) == 1
    assert json.dumps(provider.requests[-1]).count("Got it.") == 1


def test_a_last_message_of_the_assistants_goes_as_it_is(sdk, provider, session):
    chat = Talk(sdk, "chat", False)
    chat.history += [{"role": "user", "content": session}, {"role": "assistant", "content": "The answer is"}]
    chat.say().say("Why?")
    assert provider.requests[0]["messages"] == chat.history[:2] and len(set(chat.sessions)) == 1
    assert json.dumps(provider.requests[1]).count("The answer is") == 1


def test_a_model_that_only_recalls_is_made_to_answer(plain, provider, session):
    provider.reset(lambda request: "Enough." if request.get("tool_choice") == "none" else Reply([recall()]))
    assert plain(tools=True).say(session).text == "Enough." and len(provider.requests) == MAX_ROUNDS + 1


def test_a_hidden_round_sends_back_no_reasoning_that_the_provider_did_not_store(sdk, provider, session):
    provider.reset(in_order(Reply([thinking(), recall()]), "Done."))
    assert Talk(sdk, "responses", False, tools=True, store=False).say(session).text == "Done."


def test_a_history_with_hidden_rounds_can_go_on_in_another_session(sdk, provider, session):
    provider.reset(in_order(Reply([thinking(), recall()]), Reply([thinking(), text("Done.")]), "Again."))
    chat = Talk(sdk, "responses", False, tools=True).say(session)
    chat.headers["x-fourfold-scope"] = "elsewhere"
    assert chat.say("And?").text == "Again." and len(set(chat.sessions)) == 2


def test_a_streamed_hidden_round_keeps_the_reasoning_that_deepseek_needs_back(sdk, provider, session):
    provider.reset(in_order(Reply([recall()], extra={"reasoning_content": "I should look."}), "Done."))
    Talk(sdk, "chat", True, tools=True, model="deepseek-chat").say(session)
    assert provider.requests[-1]["messages"][1]["reasoning_content"] == "I should look."


def test_calls_that_come_whole_and_unnumbered_with_the_finish_reason_are_told_apart():
    calls = [
        {"id": name, "type": "function", "function": {"name": name, "arguments": "{}"}} for name in ("ours", "its")
    ]
    stream = ChatStream({"ours"}, None, "")
    chunk = stream.take({"id": "1", "choices": [{"index": 0, "delta": {"tool_calls": calls}, "finish_reason": "stop"}]})
    assert chunk["choices"] == [{"index": 0, "delta": {"tool_calls": [calls[1] | {"index": 0}]}, "finish_reason": None}]
    assert stream.reply()["choices"][0]["message"]["tool_calls"] == calls


def test_a_forced_call_or_several_choices_get_no_tools_of_ours(sdk, provider, session):
    Talk(sdk, "chat", False, tools=True, n=2).say(session)
    Talk(sdk, "responses", False, tools=True, tool_choice={"type": "function", "name": "lookup"}).say(session)
    assert list(map(tool_names, provider.requests)) == [["lookup"], ["lookup"]]


@pytest.mark.parametrize("api, stream", [("chat", True), ("responses", False)])
def test_a_tool_loop_keeps_its_budget(sdk, provider, session, api, stream):
    provider.reset(in_order(*(Reply([thinking(), call("lookup", key=key)]) for key in range(14)), "Done."))
    chat = Talk(sdk, api, stream, tools=True, policy={"budget": 1800}).say(f"Look up every key, {session}.")
    while chat.calls:
        chat.answer(" ".join(f"row {chat.calls[0][2]['key']}-{n} is fine." for n in range(40))).say()

    assert chat.text == "Done." and len(chat.sessions) == 15 and len(set(chat.sessions)) == 1
    assert max(received.tokens for received in provider.received) <= 1800
    assert "row 13-39" in results(provider.requests[-1])[-1] and session in json.dumps(provider.requests[-1])


def test_the_providers_error_comes_back_and_a_retry_gets_the_same_window(talk, provider, session):
    provider.reset(in_order(Reply(status=429, retry_after=7), "Hi."))
    chat = talk()
    with pytest.raises(openai.RateLimitError, match="scripted failure") as caught:
        chat.say(session)
    assert caught.value.response.headers["retry-after"] == "7"
    assert "--" not in chat.say().sessions[0] and provider.requests[0] == provider.requests[1]


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    "replies, words",
    [([Reply("A long reply.", cut_after=3)], "ended before"), ([Reply([recall()]), Reply(status=500)], "scripted")],
)
def test_a_stream_that_fails_ends_in_an_error_that_the_sdk_raises(sdk, provider, session, api, replies, words):
    provider.reset(in_order(*replies))
    with pytest.raises(openai.APIError, match=words):
        Talk(sdk, api, True, tools=True).say(session)


@pytest.mark.parametrize(
    "fields, param, remedy",
    [
        ({"previous_response_id": "resp_1"}, "previous_response_id", "send the whole history"),
        ({"conversation": "conv_1"}, "conversation", "send the whole history"),
        ({"background": True}, "background", "stream"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}, {"role": "user", "content": "Hi"}]}, "input.0", "store"),
        ({"input": [{"type": "function_call_output", "output": "?"}]}, "input.0.call_id", "required"),
        ({"input": [{"role": ["user"]}, {"type": 3}, {"role": "user", "content": "Hi"}]}, "input.1.type", "string"),
    ],
)
def test_what_cannot_be_served_is_refused_with_its_remedy(sdk, provider, fields, param, remedy):
    with pytest.raises(openai.BadRequestError, match=f"Fourfold: .*{remedy}") as caught:
        sdk.responses.create(**{"model": MODEL, "input": "Hello."} | fields)
    assert caught.value.param == param and not provider.requests


def test_a_fault_is_named_by_its_place_in_the_body_and_too_much_has_openais_code(sdk, provider, session):
    opening = [{"role": "system", "content": "Be brief. " * 200}, {"role": "user", "content": session}]
    with pytest.raises(openai.BadRequestError) as caught:
        sdk.chat.completions.create(model=MODEL, messages=[*opening, {"role": "robot"}, opening[1]])
    assert caught.value.param == "messages.2.role"
    with pytest.raises(openai.BadRequestError) as caught:
        sdk.chat.completions.create(model=MODEL, messages=opening, extra_headers={"x-fourfold-policy": '{"budget":99}'})
    assert caught.value.code == "context_length_exceeded"


@pytest.mark.parametrize(
    "path, words",
    [
        ("/chat/completions", "/v1/chat/completions. Add /v1"),
        ("/responses", "/v1/responses. Add /v1"),
        ("/messages", "/v1/messages. Add /v1"),
        ("/v1/v1/messages", "/v1/messages. Take /v1 off"),
        ("/v1/v1/messages/count_tokens", "/v1/messages. Take /v1 off"),
        ("/v1/chat/completions/chat/completions", "no other path"),
        ("/openai/v1/responses", "no other path"),
    ],
)
def test_a_wrong_base_path_is_told_the_right_one(http, path, words):
    response = http.post(path, json={})
    assert response.status_code == 404 and words in response.json()["error"]["message"]


async def test_the_callers_key_is_not_stored(plain, provider, session, service):
    plain().say(session).say("More.")
    async with connected(service.runtime.settings, service.nats_url) as runtime:
        assert await streams_with(runtime.store, session) and not await streams_with(runtime.store, provider.key)
