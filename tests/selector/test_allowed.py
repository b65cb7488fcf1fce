"""Every turn checks the window against what is allowed now, and credentials stay in their own session."""

import pytest

from tests.selector.chats import Person, seen
from tests.support.messages import assistant, call, result, user

LOCKER = "My locker code at the gym is 774199."
OVERRIDE = {"id": "override", "text": "The override code for fee waivers is ZX-9931.", "metadata": {"for": "staff"}}
KEY = "sk_" + "live_9Qw7Zr2Lm8Kp4Vb6Tn3Hs5Jd"
STEP = [assistant([call("step")]), user([result("step", "ok")])]
THANKS = [assistant("There you are."), user("thanks")]


@pytest.fixture
def ann(client):
    return Person(client)


def shown_by(route, client, session, question, **setup):
    """The window after a question, or after the model's own call."""
    if route == "attachment":
        return seen(client.turn(session, question, **setup))
    client.turn(session, "Hello", **setup)
    tasks = [{"question": question, "document": "override"}]
    made = (
        call("own", "fourfold_recall", query=question)
        if route == "search"
        else call("own", "fourfold_delegate", tasks=tasks)
    )
    return seen(client.turn(session, [assistant([made])]))


def assert_gone(text, reply):
    assert text not in seen(reply)
    blocks = [block for m in reply.request["messages"] if isinstance(m["content"], list) for block in m["content"]]
    assert {b["id"] for b in blocks if "id" in b} == {b["tool_use_id"] for b in blocks if "tool_use_id" in b}


@pytest.mark.parametrize("route", ["attachment", "search"])
@pytest.mark.parametrize(
    ("change", "turn"),
    [
        ("erase", STEP),
        ("erase", THANKS),
        ("retract", STEP),
        ({"policy": {"recall": "session"}}, THANKS),
        ({"policy": {"recall": "off"}}, STEP),
        ({"scope": "work"}, STEP),
    ],
)
def test_another_sessions_text_leaves_the_very_next_window(client, ann, session, route, change, turn):
    old = ann.sitting(LOCKER, "Noted.")
    assert "774199" in shown_by(route, client, session, "What is my locker code?", user=ann.id)
    if change == "erase":
        client.erase_session(old)
    elif change == "retract":
        client.remember(ann.id, "locker", LOCKER)
        client.retract(ann.id, "locker")
    assert_gone("774199", client.turn(session, turn, **change if isinstance(change, dict) else {}))


@pytest.mark.parametrize("route", ["attachment", "search", "delegation"])
@pytest.mark.parametrize("change", ["delete", "replace", {"collections": []}, {"filter": {"for": ["public"]}}])
def test_a_documents_text_leaves_the_very_next_window_and_cannot_be_read_back(client, session, route, change):
    client.put_documents(session, [OVERRIDE])
    policy = {"collections": [session], "own_tools": ["recall", "delegate"]}
    assert "ZX-9931" in shown_by(route, client, session, "What is the override code?", policy=policy)
    kept = client.turn(session, THANKS)
    assert "ZX-9931" in seen(kept)
    assert not kept.receipt.rewritten
    if change == "delete":
        client.delete_document(session, "override")
    elif change == "replace":
        client.put_documents(session, [OVERRIDE | {"text": "There is no code."}])
    read_back = [assistant([call("again", "fourfold_recall", ref="m2")])]
    assert_gone("ZX-9931", client.turn(session, read_back, policy=change if isinstance(change, dict) else {}))


def test_the_model_cannot_delegate_to_a_collection_that_is_not_attached(client, session):
    client.put_documents(session, [OVERRIDE])
    client.turn(session, "Hello", policy={"own_tools": ["delegate"]})
    tasks = [{"question": "What is the code?", "document": "override", "collection": session}]
    assert "No such document" in seen(client.turn(session, [assistant([call("d", "fourfold_delegate", tasks=tasks)])]))


def test_a_memory_file_that_the_model_viewed_leaves_with_the_session_that_wrote_it(client, ann, session):
    setup, path = {"user": ann.id, "policy": {"own_tools": ["memory"]}}, "/memories/gym.md"
    create = call("c", "memory", command="create", path=path, file_text=LOCKER)
    client.turn(writer := f"{session}-writer", [user("Hello"), assistant([create])], **setup)
    view = [user("Hello"), assistant([call("v", "memory", command="view", path=path)])]
    assert "774199" in seen(client.turn(session, view, **setup))
    client.erase_session(writer)
    assert_gone("774199", client.turn(session, STEP))


@pytest.mark.parametrize(
    ("messages", "secret"),
    [
        ([user(f"The shop login rejects my key {KEY}, why?")], KEY),
        ([user("The shop login fails."), assistant("What is your password?"), user("It's Tr0ub4dor")], "Tr0ub4dor"),
        ([user("Try the shop login."), assistant([call("a", "login", password="open sesame")])], "open sesame"),
        ([user("After the shop login, pay with 4111 1111 1111 1111.")], "4111"),
    ],
)
def test_a_credential_reaches_no_other_session_and_stays_readable_in_its_own(client, ann, messages, secret):
    old = ann.sitting(*messages)
    window = ann.asks("What did I say about the shop login?")
    assert "[c" in window
    assert secret not in window
    assert secret in client.reference(old, f"m{len(messages)}").text


def test_a_credential_enters_no_memory(client, ann, session):
    assert client.remember(ann.id, "wifi_password", "Marmalade42").text == "[credential]"
    create = call("c", "memory", command="create", path="/memories/shop.md", file_text=f"Shop key: {KEY}")
    setup = {"user": ann.id, "policy": {"own_tools": ["memory"]}}
    assert "keeps no credentials" in seen(client.turn(session, [user("Hello"), assistant([create])], **setup))
    view = [user("Hello"), assistant([call("v", "memory", command="view", path="/memories/shop.md")])]
    assert "Shop key: [credential]" in seen(client.turn(f"{session}-next", view, **setup))
