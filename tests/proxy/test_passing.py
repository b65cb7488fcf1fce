"""A client that adds the time or the open page to each request, and drops it from the next."""

import json

import pytest

from tests.proxy.chat import message_of, user
from tests.proxy.openai_chat import Talk
from tests.support.anthropic_server import Reply, call, in_order, text, thinking


def blocks(*texts):
    return user([{"type": "text", "text": words} for words in texts])


PLACES = {
    "after": lambda history, page: [*history, user(page)],
    "before": lambda history, page: [*history[:-1], user(page), history[-1]],
    "first block": lambda history, page: [*history[:-1], blocks(page, history[-1]["content"])],
    "last block": lambda history, page: [*history[:-1], blocks(history[-1]["content"], page)],
}


@pytest.mark.parametrize("place, named", [*((place, False) for place in PLACES), ("after", True)])
def test_it_stays_in_one_session_and_the_text_is_no_message(chat, upstream, http, session, place, named):
    upstream.reset(lambda request: Reply([thinking(), text(f"Reply {len(upstream.requests)}.")]))
    talk, sessions = chat(headers={"x-fourfold-session": session} if named else {}), set()
    for turn in range(6):
        response = talk.post(messages=PLACES[place](talk.messages, f"The open page is page-{turn}."))
        sessions.add(response.headers["x-fourfold-session"])
        sent = json.dumps(talk.sent)
        assert f"page-{turn}" in sent and sent.count(session) == 1 and ("page-0" in sent) == (turn == 0)
        assert all(sent.count(f"Question {earlier}.") == 1 for earlier in range(turn))
        talk.messages += [{"role": "assistant", "content": message_of(response)["content"]}, user(f"Question {turn}.")]

    (name,) = sessions
    stored = http.get(f"/v1/sessions/{name}/messages").text
    assert "Question 4." in stored and not [turn for turn in range(1, 6) if f"page-{turn}" in stored]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_it_does_so_in_a_tool_loop_with_hidden_rounds(sdk, provider, session, api):
    recall = Reply([call("fourfold_recall", ref="m1")])
    provider.reset(in_order(recall, Reply([call("lookup", key=1)]), recall, Reply([call("lookup", key=2)])))
    talk = Talk(sdk, api, False, tools=True)
    for turn in range(4):
        now = {"role": "developer", "content": f"It is 10:0{turn}."}
        talk.say(None if turn else session, lambda history, now=now: [*history, now]).answer("Found.")
        assert now["content"] in json.dumps(provider.requests[-1])
    assert len(set(talk.sessions)) == 1 and json.dumps(provider.requests[-1]).count("Found.") == 3


def test_text_in_that_place_that_the_client_keeps_becomes_a_message_after_all(sdk, provider, session):
    talk = Talk(sdk, "chat", False)
    for said in (session, "One.", "Two."):
        talk.say(said, lambda history: [*history, user("It is noon.")])
    talk.history.append(user("Three."))
    talk.say("Please keep this.").say("Four.")

    sent = json.dumps(provider.requests[-1])
    assert len(set(talk.sessions)) == 1 and sent.count("Please keep this.") == sent.count("Three.") == 1
    assert {"type": "text", "text": "Please keep this."} in provider.requests[-1]["messages"][-3]["content"]
