import json
import random
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from fourfold.client import FourfoldError
from tests.proxy.chat import LOOKUP, kinds, results, user
from tests.support.anthropic_server import Reply, call, in_order, text, thinking
from tests.support.messages import unmarked


def looking_up(request):
    return Reply([thinking(), call("lookup", n=len(request["messages"]))])


def recalled(talk, **arguments):
    """What the model is told when it calls `fourfold_recall` in this conversation."""
    talk.upstream.script = in_order(Reply([call("fourfold_recall", **arguments)]), "Done.")
    talk.say("Look back, please.")
    return json.dumps(talk.sent["messages"][-1])


def test_any_replica_continues_a_session(chat, replica, client):
    talk = chat()
    talk.say()
    first = talk.session
    with replica() as url, httpx2.Client(base_url=url) as talk.http:
        talk.say("Second.")
    assert (talk.session, client.messages(first).messages) == (first, talk.messages[:-1])


def test_an_edited_history_is_no_refusal_and_its_shared_turns_are_billed_once(chat, http):
    talk = chat()
    before = http.get("/v1/usage").json()["total"]
    for words in ("First.", "Second.", "Third."):
        talk.say(words)
    root = talk.session
    del talk.messages[2:]
    talk.say("Second, edited.")
    after = http.get("/v1/usage").json()["total"]
    assert talk.session != root
    assert (after["turns"] - before["turns"], after["estimated"] - before["estimated"]) == (4, 2)
    assert http.get("/v1/refusals", params={"session": root}).json() == {"refusals": []}


def test_a_moving_breakpoint_and_a_reshaped_history_stay_in_one_session(chat):
    talk, sessions = chat(), set()
    for n in range(6):
        talk.say([text(f"Question {n}") | {"cache_control": {"type": "ephemeral"}}])
        sessions.add(talk.session)
        asked, answered = talk.messages[-2:]
        talk.messages[-2] = {"content": asked["content"][0]["text"], "role": "user"}
        answered["content"][0]["citations"] = None
    assert len(sessions) == 1


def test_a_client_that_sends_replies_of_its_own_stays_in_one_session(chat, client):
    talk, sessions = chat(), set()
    for n in range(4):
        sessions.add(talk.post().headers["x-fourfold-session"])
        talk.messages += [{"role": "assistant", "content": "Recorded."}, user("ok")] * (n + 1)
    assert len(sessions) == 1
    assert client.messages(*sessions).messages == talk.sent["messages"] == talk.messages[:13]


def test_a_regenerated_reply_replaces_the_first(chat, client):
    talk = chat()
    talk.say()
    talk.say("Write a poem.")
    again = talk.rewound(3)
    again.say()
    again.say("Better.")
    assert again.sent["messages"] == again.messages[:-1] == client.messages(again.session).messages
    assert again.session == talk.session


@pytest.mark.parametrize("named", [False, True])
def test_an_edited_turn_forks_with_its_thinking_and_both_branches_go_on(chat, upstream, client, session, named):
    upstream.script = looking_up
    talk = chat(tools=[LOOKUP], headers={"x-fourfold-session": session} if named else {})
    reply = talk.say()
    for n in range(20):
        reply = talk.say(results(reply, f"result {n}"))
    fork = talk.rewound(4)
    fork.say(results(fork.messages[-1], "another result"))
    assert fork.session != talk.session
    assert (talk.session == session) == named
    for branch in (fork, talk):
        before = branch.session
        branch.say(results(branch.messages[-1], "one more"))
        assert branch.session == before
        assert branch.sent["messages"] == branch.messages[:-1] == client.messages(before).messages


def test_a_fork_of_a_rewritten_session_has_the_same_window_and_references(chat, upstream):
    upstream.script = looking_up
    talk = chat(tools=[LOOKUP], policy={"budget": 3000})
    reply = talk.say()
    for n in range(16):
        reply = talk.say(results(reply, f"parcel {n} " + "is on its way and " * 40))
    earlier = upstream.requests[-2]["messages"]
    assert "parcel 0 " + "is on its way and " * 40 not in json.dumps(earlier)
    fork = talk.rewound(-2)
    upstream.script = lambda request: "Noted."
    fork.say(results(fork.messages[-1], "lost"))
    assert fork.sent["messages"][:-2] == unmarked(earlier)
    assert "parcel 0 " + "is on its way and " * 40 in recalled(fork, ref="m3")


def test_conversations_that_open_alike_at_the_same_time_stay_apart(chat, upstream, client):
    upstream.script = looking_up

    def converse(name):
        talk = chat(tools=[LOOKUP])
        reply = talk.say()
        for n in range(3):
            reply = talk.say(results(reply, f"{name} {n}"))
        return talk

    with ThreadPoolExecutor(4) as pool:
        talks = list(pool.map(converse, "abcd"))
    assert len({talk.session for talk in talks}) == 4
    for talk in talks:
        assert talk.messages[:-1] == client.messages(talk.session).messages
        assert talk.messages[:-1] in [unmarked(sent["messages"]) for sent in upstream.requests]


def test_every_request_in_a_tree_of_edits_gets_its_own_history(chat, upstream):
    upstream.script, chance = looking_up, random.Random(9)
    talks = [chat(tools=[LOOKUP])]
    talks[0].say()
    for _ in range(25):
        source = chance.choice(talks)
        talk = source.rewound(chance.choice([len(source.messages), chance.randint(1, len(source.messages))]))
        last = talk.messages[-1]
        talk.say(results(last, chance.choice("ab")) if last["role"] == "assistant" else None)
        assert talk.sent["messages"] == talk.messages[:-1]
        talks.append(talk)


def test_a_branch_recalls_the_users_other_conversations_and_never_its_sibling(chat, upstream, session):
    headers = {"x-fourfold-user": session}
    other = chat(headers=headers)
    other.messages = [user("My bicycle lock code is BIKE-1188.")]
    other.say()
    talk = chat(headers=headers)
    talk.say()
    talk.say("My locker code is LOCK-4471.")
    talk.say("Thanks.")
    seen = len(upstream.requests)

    fork = talk.rewound(2)
    fork.say("My shed code is SHED-9035. What is my locker code?")
    assert "BIKE-1188" in recalled(fork, query="locker code, bicycle lock code") + json.dumps(fork.sent)
    recalled(fork, ref="m3")
    assert "LOCK-4471" not in json.dumps(upstream.requests[seen:])
    recalled(talk, query="shed code")
    assert "SHED-9035" not in json.dumps(talk.sent)


def test_the_same_opening_later_gets_what_is_known_by_then(chat, http, session):
    def ask(address):
        http.put(f"/v1/users/{session}/memories/address", json={"text": f"Lives at {address}."}).raise_for_status()
        talk = chat(headers={"x-fourfold-user": session})
        talk.messages = [user("What address do I live at?")]
        talk.say()
        return json.dumps(talk.sent)

    assert "4 Elm Street" in ask("4 Elm Street")
    assert "9 Oak Road" in ask("9 Oak Road")


@pytest.mark.parametrize("named", [False, True])
def test_a_history_that_the_client_compacted_is_sent_as_the_client_has_it(chat, session, named):
    talk = chat(headers={"x-fourfold-session": session} if named else {}, policy={"recall": "off"})
    talk.say()
    talk.say("A long story.")
    talk.messages = [user(f"Summary of {session}."), *talk.messages[-1:]]
    talk.say("Go on.")
    compacted = talk.session
    talk.say("And on.")
    assert (talk.sent["messages"], talk.session) == (talk.messages[:-1], compacted)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("header", [{"x-api-key": "other-key"}, {"x-fourfold-user": "someone-else"}])
def test_another_credential_or_user_gets_another_session(chat, session, header, named):
    shared = {"x-fourfold-session": session} if named else {}
    mine, theirs = chat(headers=shared), chat(headers=shared | header)
    mine.say()
    theirs.say()
    assert mine.session != theirs.session


def test_a_session_that_began_elsewhere_is_left_alone(chat, client, session):
    client.turn(session, "Published by a backend.")
    talk = chat(headers={"x-fourfold-session": session})
    talk.say()
    assert talk.sent["messages"] == talk.messages[:1]
    assert client.messages(session).messages == [user("Published by a backend.")]


def test_erasing_a_session_takes_its_branches_and_a_later_request_starts_afresh(chat, http, client, session):
    talk = chat(headers={"x-fourfold-session": session})
    talk.say()
    talk.say("One way.")
    fork = talk.rewound(2)
    fork.say("Another way.")
    http.delete(f"/v1/sessions/{session}").raise_for_status()
    with pytest.raises(FourfoldError, match="not_found"):
        client.messages(fork.session)
    fork.say("Still there?")
    assert fork.sent["messages"] == fork.messages[:-1]


def test_a_history_whose_branch_was_erased_is_whole_again(chat, http):
    talk = chat()
    talk.say()
    talk.say("One way.")
    fork = talk.rewound(2)
    fork.say("Another way.")
    http.delete(f"/v1/sessions/{fork.session}").raise_for_status()
    for branch in (fork.rewound(3), fork):
        branch.say("Still there?" if branch is fork else None)
        assert branch.sent["messages"] == branch.messages[:-1]


def test_thinking_from_before_fourfold_is_left_out_since_the_tools_differ(chat, upstream):
    upstream.script = looking_up
    talk = chat(tools=[LOOKUP])
    with httpx2.Client(base_url=upstream.url) as direct:
        request = talk.fields | {"messages": talk.messages}
        reply = direct.post("/v1/messages", json=request, headers=talk.headers).json()
    talk.messages.append({"role": "assistant", "content": reply["content"]})
    talk.say(results(talk.say(results(reply, "first")), "second"))
    assert [kinds(message) for message in talk.sent["messages"][1::2]] == [["lookup"], ["thinking", "lookup"]]
