"""Which requests are one conversation, and what the user's other conversations know of it."""

import json

import pytest

from fourfold.adapters.jetstream.streams import KEYS
from fourfold.proxy.compaction import asks_for_summary
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from tests.proxy.chat import LOOKUP, results, user
from tests.support.anthropic_server import Reply, call, in_order, thinking

SUMMARISE = "Your task is to create a detailed summary of the conversation so far. " + "Keep every file name. " * 400
LOCKER = "What is my locker code at the gym?"


@pytest.fixture
def known(client, session):
    """What a new conversation of the user is shown for a question."""

    def ask(question=LOCKER):
        return json.dumps(client.turn(f"new-{session}", question, user=session, mode="preview").request)

    return ask


def recalled(talk, **arguments):
    script, talk.upstream.script = (
        talk.upstream.script,
        in_order(Reply([call("fourfold_recall", **arguments)]), "Done."),
    )
    talk.say("Look back, please.")
    talk.upstream.script = script
    return json.dumps(talk.sent["messages"][-1])


@pytest.mark.parametrize("named", [False, True])
def test_recall_follows_the_branch_that_a_conversation_is_on(chat, known, session, named):
    talk = chat(headers={"x-fourfold-user": session} | ({"x-fourfold-session": session} if named else {}))
    talk.messages = [user("My bicycle lock code is 5150.")]
    talk.say()
    talk.say("My locker code at the gym is 1111.")
    edited = talk.rewound(2)
    edited.say("My locker code at the gym is 2222.")
    assert "2222" in known() and "1111" not in known()
    assert known("What is my bicycle lock code?").count("5150") == 1
    talk.say("Thanks.")
    assert "1111" in known() and "2222" not in known()


def test_an_edited_first_message_is_not_recalled(chat, known, session):
    for code in (1111, 2222):
        talk = chat(headers={"x-fourfold-user": session, "x-fourfold-session": session})
        talk.messages = [user(f"My locker code at the gym is {code}.")]
        talk.say()
        talk.say("Thanks.")
    assert "2222" in known() and "1111" not in known()


@pytest.mark.parametrize("canned", [False, True])
@pytest.mark.parametrize("with_user", [False, True])
@pytest.mark.parametrize("erased", [0, 1])
async def test_conversations_that_open_alike_are_erased_apart(
    chat, upstream, client, service, session, canned, with_user, erased
):
    if canned:
        upstream.script = lambda request: "How can I help?"
    talks = [chat(headers={"x-fourfold-user": session} if with_user else {}) for _ in range(2)]
    for talk in talks:
        talk.say()
    for talk, words in zip(talks, ("Tell me about kettles.", "Tell me about toasters."), strict=True):
        talk.say(words)
    gone, kept = talks[erased], talks[1 - erased]
    assert client.erase_session(gone.session).sessions == 1
    before = kept.session
    kept.say("Go on.")
    assert (kept.session, client.messages(before).messages) == (before, kept.messages[:-1])
    async with connected(Settings(), service.nats_url) as runtime:
        marks = await runtime.store.subjects(KEYS, "fourfold.keys.mark.default.*.session.*.*")
        left = [(await runtime.store.last(KEYS, mark)).data for mark in marks]
    assert not [data for data in left if f'"{gone.session}"'.encode() in data]


def test_conversations_that_open_alike_recall_each_other(chat, session):
    first, second = (chat(headers={"x-fourfold-user": session}) for _ in range(2))
    first.say()
    first.say("My locker code at the gym is 774199.")
    second.say()
    second.say(LOCKER)
    assert "774199" in json.dumps(second.sent)


@pytest.mark.parametrize(
    "shortened",
    [
        lambda old: [user("This session is being continued from a previous conversation. We spoke of sport.")],
        lambda old: [user("Bisher ging es um Sport und um das Wetter der nächsten Tage. " * 8)],
        lambda old: old[-2:],
        lambda old: [*old[:2], *old[-2:]],
    ],
    ids=["summary", "other language", "trimmed", "opening kept"],
)
def test_what_came_before_a_compaction_is_still_in_reach(chat, session, shortened):
    talk = chat(headers={"x-claude-code-session-id": session})
    talk.say()
    for words in ("My locker code at the gym is 774199.", "I swim on Mondays.", "Will it rain?"):
        talk.say(words)
    talk.messages = [*shortened(talk.messages), user("Go on.")]
    talk.post()
    talk.say()
    assert (talk.session, talk.sent["messages"][:-1]) == (session, talk.messages[:-2])
    assert "774199" in recalled(talk, ref="m3") and "774199" in recalled(talk, query="locker code")


def test_a_side_request_under_the_same_header_neither_hides_nor_outlives_the_conversation(chat, known, client, session):
    headers = {"x-fourfold-user": session, "x-claude-code-session-id": session}
    talk, side = chat(headers=headers, tools=[LOOKUP]), chat(headers=headers, system="Write a title.")
    talk.say()
    talk.say("My locker code at the gym is 774199.")
    side.messages = [user("Lockers.")]
    side.say()
    assert "774199" in known()
    talk.say("Thanks.")
    assert talk.session == session != side.session
    assert client.erase_session(session).sessions == 2


def test_a_clients_request_for_a_summary_is_sent_whole_and_is_not_stored(chat, client, session):
    talk = chat(headers={"x-claude-code-session-id": session}, policy={"budget": 1500})
    talk.say()
    for n in range(5):
        talk.say(f"Parcel {n} " + "is on its way and " * 70)
    assert talk.sent["messages"] != talk.messages[:-1]
    before = list(talk.messages)
    talk.say(SUMMARISE)
    assert talk.sent["messages"] == talk.messages[:-1] and "tools" not in talk.sent
    talk.messages = [user("Parcels.")]
    talk.say()
    assert client.messages(session).messages == [*before, user("Parcels.")]


@pytest.mark.parametrize(
    "words",
    [
        "Summarise our conversation so far.",
        "Summarise this conversation:\n" + "Tom: The lamp is broken.\n" * 20 + "Ann: Please continue.\n" * 20,
        "Give me a summary of the history of Rome. " * 10,
        "This session is being continued from a previous conversation. The summary of the chat follows. " * 5,
    ],
)
def test_other_talk_of_summaries_keeps_to_the_budget(words):
    assert not asks_for_summary({"messages": [user(words)]})


@pytest.mark.parametrize("first", [False, True])
def test_a_request_for_a_summary_in_other_words_may_stand_before_or_after_its_transcript(first):
    parts = ["Summarize the conversation, so that work can resume in a fresh window.", "user: Hello.\n" * 5000]
    assert asks_for_summary({"messages": [user("\n".join(parts if first else reversed(parts)))]})


def test_a_guests_conversation_and_its_branches_go_to_the_user_who_logs_in(chat, known, client, session):
    talk = chat(headers={"x-fourfold-session": session})
    talk.say()
    talk.say("My locker code at the gym is 1111.")
    edited = talk.rewound(2)
    edited.say("My locker code at the gym is 2222.")
    before, edited.headers = edited.session, edited.headers | {"x-fourfold-user": session}
    for words in ("I have logged in.", "Thanks."):
        edited.say(words)
    assert (edited.session, client.messages(before).messages) == (before, edited.messages[:-1])
    assert "2222" in known() and "1111" not in known()
    assert client.erase_user(session).sessions == 2
    assert not client.http.get("/v1/sessions", params={"contains": session}).json()["sessions"]


def test_a_thinking_tool_loop_goes_on_whichever_message_is_erased(chat, upstream, client):
    upstream.script = lambda request: Reply([thinking(), call("lookup", n=len(upstream.requests))])
    talk = chat(tools=[LOOKUP], thinking={"type": "adaptive"})
    reply = talk.say()
    for erased in (None, None, 4, 7, 1, 10):
        if erased:
            client.erase_message(talk.session, erased)
        reply = talk.say(results(reply, f"parcel-{len(talk.messages) + 1}"))
    assert "parcel-7" not in json.dumps(talk.sent) and "parcel-5" in json.dumps(talk.sent)
