"""The conversation's own model writes the note."""

import json
import time

import pytest

from fourfold.core.compress.note.in_conversation import OPENING
from fourfold.core.compress.note.verification import Written
from fourfold.replay.playback import play_back
from fourfold.replay.verification import verify
from fourfold_schemas.log import Commit
from tests.proxy.openai_chat import Talk
from tests.support.anthropic_server import Reply

POLICY = {"budget": 2000, "token_scale": 1.1, "note": {"by": "conversation"}}
FACTS = [
    {"text": "Gate code settled: GX-4417", "sources": [2]},
    {"text": "Alarm code settled: ZZ-9999", "sources": [2]},
]
NOTE = f"```json\n{json.dumps(dict.fromkeys(Written.model_fields, ()) | {'facts': FACTS})}\n```"


def asks_for_note(request):
    return OPENING in json.dumps(request)


def converse(server, say, http, answer):
    """Talks until the window has been rewritten. Gives the cost of each note that the log has."""
    server.reset(lambda request: answer if asks_for_note(request) else "The gate code is GX-4417. " + "Fine. " * 60)
    for turn in range(9):
        name = say(f"Question {turn}. " + "Some more words here. " * 25)
        asked = lambda: sum(received.status == 200 and asks_for_note(received.body) for received in server.received)  # noqa: E731
        while asked() > len(costs := [event["cost"] for event in events(http, name) if event["type"] == "noted"]):
            time.sleep(0.02)
    return name, costs


def commits(http, name):
    lines = map(json.loads, http.get(f"/v1/sessions/{name}/export").text.splitlines()[1:-1])
    return [(line["seq"], Commit.model_validate(line["commit"])) for line in lines]


def events(http, name):
    return [commit.event.model_dump() for _, commit in commits(http, name)]


@pytest.fixture(params=["messages", "chat", "responses"])
def conversation(request, chat, upstream, sdk, provider, session):
    """Its server, and a function that takes a turn and gives the session."""
    if request.param == "messages":
        talk = chat(policy=POLICY, stream=True)
        return upstream, lambda words: talk.say(words) and talk.session
    talk = Talk(sdk, request.param, True, policy=POLICY)
    return provider, lambda words: talk.say(f"{session}: {words}").sessions[-1]


def test_the_note_is_asked_for_after_the_cached_window_and_is_checked_and_billed(conversation, http):
    server, say = conversation
    name, costs = converse(server, say, http, NOTE)
    say("And now?")

    first = next(filter(asks_for_note, server.requests))
    window = server.requests[server.requests.index(first) - 1]
    assert first.get("tools") == window.get("tools") and not first.get("stream")
    assert costs[0]["cached_tokens"] > 1000 and costs[0]["input_tokens"] > costs[0]["cached_tokens"]
    last = json.dumps([request for request in server.requests if not asks_for_note(request)][-1])
    assert "Gate code settled" in last and "ZZ-9999" not in last
    billed = [cost for event in events(http, name) for cost in event.get("receipt", {}).get("note_costs", ())]
    assert billed[: len(costs)] == costs
    assert verify(name, play_back(commits(http, name))).difference is None


@pytest.mark.parametrize("answer, paid", [("I would rather not.", 1), (Reply(status=500), 0)])
def test_a_failure_costs_no_turn_and_is_not_repeated_at_once(sdk, provider, http, session, answer, paid):
    talk = Talk(sdk, "chat", False, policy=POLICY)
    _, costs = converse(provider, lambda words: talk.say(f"{session}: {words}").sessions[-1], http, answer)
    assert len(costs) == paid and sum(map(asks_for_note, provider.requests)) == 1


def test_it_is_off_by_default(sdk, provider, http, session):
    talk = Talk(sdk, "chat", False, policy={"budget": 2000})
    converse(provider, lambda words: talk.say(f"{session}: {words}").sessions[-1], http, NOTE)
    assert len(provider.requests) == 9
