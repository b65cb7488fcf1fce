import json

import pytest

from fourfold.proxy.exchange import MAX_ROUNDS
from tests.proxy.chat import LOOKUP, events, kinds, message_of, results
from tests.support.anthropic_server import Reply, call, in_order, text, thinking

both_ways = pytest.mark.parametrize("stream", [False, True])


def recalling(*more, **options):
    return Reply(
        [thinking("I need the start."), text("One moment."), call("fourfold_recall", ref="m1"), *more], **options
    )


def input_tokens(usage):
    return sum(count for name, count in usage.items() if name.endswith("input_tokens"))


@both_ways
def test_an_own_call_is_served_unseen_and_stays_in_later_windows(chat, upstream, stream):
    upstream.script = in_order(recalling(), Reply([thinking("Got it."), call("lookup")]), "Done.")
    talk = chat(tools=[LOOKUP], stream=stream)
    reply = talk.say()
    first, second = talk.session, talk.sent["messages"]
    assert (kinds(reply), reply["stop_reason"]) == (["thinking", "text", "thinking", "lookup"], "tool_use")
    assert second[2]["content"][0]["content"] == [text(talk.messages[0]["content"])]
    assert input_tokens(reply["usage"]) == upstream.received[-1].tokens

    talk.say(results(reply, "42"))
    assert (talk.sent["messages"][:3], talk.session) == (second, first)
    assert [kinds(message) for message in talk.sent["messages"][3:]] == [["thinking", "lookup"], ["tool_result"]]


@both_ways
def test_an_own_call_beside_the_clients_is_answered_with_them(chat, upstream, stream):
    upstream.script = in_order(recalling(call("lookup", n=1)), Reply([thinking(), text("Done.")]))
    talk = chat(tools=[LOOKUP], stream=stream)
    reply = talk.say()
    assert (kinds(reply), reply["content"][-1]["input"]) == (["thinking", "text", "lookup"], {"n": 1})
    talk.say(results(reply, "42"))
    _, asked, answered = talk.sent["messages"]
    assert kinds(asked) == ["thinking", "text", "fourfold_recall", "lookup"]
    assert talk.messages[0]["content"] in json.dumps(answered)
    assert "42" in [block["content"] for block in answered["content"]]


def test_a_client_that_keeps_only_the_text_still_has_the_hidden_calls(chat, upstream):
    upstream.script = in_order(recalling(), Reply([thinking(), text("Here it is.")]), "Bye.")
    talk = chat()
    talk.say()
    talk.messages[-1]["content"] = "One moment.\nHere it is."
    talk.say("Thanks.")
    assert "fourfold_recall" in kinds(talk.sent["messages"][1])


def test_a_reply_that_the_client_reworded_is_sent_in_its_words_without_voided_thinking(chat, upstream):
    upstream.script = in_order(recalling(), Reply([thinking(), text("Here it is.")]), "Bye.")
    talk = chat()
    talk.say()["content"][-1]["text"] = "Reworded."
    talk.say("Thanks.")
    assert talk.sent["messages"][1]["content"] == [text("One moment."), text("Reworded.")]


@pytest.mark.parametrize("failure", [Reply("Half", cut_after=4), Reply(status=529)])
def test_a_failure_after_a_hidden_call_is_an_event_and_the_retry_starts_over(chat, upstream, failure):
    upstream.script = in_order(recalling(), failure, recalling(), Reply([thinking(), text("Whole.")]), "Bye.")
    talk = chat(stream=True)
    response = talk.post()
    assert events(response)[-1]["type"] == "error"
    assert "fourfold_recall" not in response.text
    talk.say()
    assert upstream.requests[2] == upstream.requests[0]
    talk.say("Thanks.")
    assert [kinds(message)[-1] for message in talk.sent["messages"][1::2]] == ["fourfold_recall", "text"]


@both_ways
def test_an_own_call_that_max_tokens_cut_off_is_dropped(chat, upstream, stream):
    upstream.script = in_order(recalling(stop_reason="max_tokens"), "Bye.")
    talk = chat(stream=stream)
    reply = talk.say()
    assert (kinds(reply), reply["stop_reason"]) == (["thinking", "text"], "max_tokens")
    talk.say("Go on.")
    assert talk.sent["messages"] == talk.messages[:-1]


def test_a_model_that_keeps_calling_is_made_to_answer(chat, upstream):
    upstream.script = lambda request: "At last." if request.get("tool_choice") == {"type": "none"} else recalling()
    assert chat().say()["content"][-1] == text("At last.")
    assert len(upstream.requests) == MAX_ROUNDS + 1


def test_a_model_that_never_answers_ends_in_an_error(chat, upstream):
    upstream.script = lambda request: recalling()
    assert chat().post().json()["error"]["type"] == "api_error"
    assert len(upstream.requests) == MAX_ROUNDS + 1


def test_a_clients_tool_of_the_same_name_is_the_clients(chat, upstream):
    upstream.script = lambda request: recalling()
    assert "fourfold_recall" in kinds(chat(tools=[LOOKUP | {"name": "fourfold_recall"}]).say())


def test_memory_and_delegation_are_served_within_the_request_too(chat, upstream, client, session):
    note = call("memory", command="create", path="/memories/notes.txt", file_text="Likes tea.")
    task = {"question": "When does the shop close?", "text": "The shop closes at six. It sells kettles."}
    upstream.script = in_order(Reply([note, call("fourfold_delegate", tasks=[task])]), "At six.")
    talk = chat(policy={"own_tools": ["memory", "delegate"]}, headers={"x-fourfold-user": session})
    assert talk.say()["content"] == [text("At six.")]
    assert "closes at six" in json.dumps(talk.sent["messages"][-1])
    assert "Likes tea." in client.memory_tool(session, {"command": "view", "path": "/memories/notes.txt"}).content


@both_ways
def test_rounds_share_a_container_and_the_bill_for_all_stands_beside_the_last_ones_input(chat, upstream, stream):
    container = {"id": "box_1", "expires_at": "2027-01-01T00:00:00Z"}
    upstream.script = in_order(recalling(extra={"container": container}), "Done.")
    response = chat(tools=[LOOKUP], stream=stream, container={"skills": []}).post()
    ending = events(response)[-2] if stream else response.json()
    assert upstream.requests[-1]["container"] == {"skills": [], "id": "box_1"}
    assert ending.get("delta", ending)["container"] == container
    assert input_tokens(ending["usage"]) == upstream.received[-1].tokens
    assert input_tokens(ending["usage"]["billed"]) == sum(received.tokens for received in upstream.received)


@both_ways
@pytest.mark.parametrize(("name", "told"), [("lookup", 1), ("fourfold_recall", 0)])
def test_an_incomplete_block_is_relayed_and_never_stored(chat, upstream, stream, name, told):
    upstream.script = in_order(recalling(), Reply("Half", stop_reason="max_tokens", incomplete=call(name)), "Bye.")
    talk = chat(tools=[LOOKUP], stream=stream)
    response = talk.post()
    seen = events(response) if stream else response.json()["incomplete_content"]
    assert sum(bool(item.get("incomplete") or item.get("partial_json")) for item in seen) == told
    talk.messages.append({"role": "assistant", "content": message_of(response)["content"][:3]})
    talk.say("Go on.")
    assert [kinds(message)[-1] for message in talk.sent["messages"][1::2]] == ["fourfold_recall", "text"]


SHAPE = {"type": "json_schema", "schema": {"type": "object", "additionalProperties": False}}


@pytest.mark.parametrize(
    "fields",
    [{"output_config": {"format": SHAPE}}, {"tools": [LOOKUP], "tool_choice": {"type": "tool", "name": "lookup"}}],
)
def test_a_request_that_fixes_the_shape_of_its_reply_gets_no_own_tool(chat, fields):
    talk = chat(policy={"budget": 1000}, model="claude-haiku-4-5", **fields)
    talk.messages[0]["content"] += " Far too long." * 1000
    talk.say()
    assert "fourfold_recall" not in json.dumps(talk.sent)


def test_the_clients_automatic_breakpoint_gives_way_to_marks_on_blocks(chat, upstream):
    chat(cache_control={"type": "ephemeral"}, model="us.anthropic.claude-opus-4-6-v1").say()
    assert "cache_control" in upstream.requests[-1]["messages"][-1]["content"][-1]
