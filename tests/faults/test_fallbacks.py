"""No message fails its session or its user for good."""

import json
import time

import pytest

from fourfold.adapters.index.payload_file import PayloadFile
from fourfold.core import turn
from fourfold.core.offload import stop_if_abandoned
from fourfold.core.select import indexing
from fourfold.core.select.selection import TurnSelector
from fourfold.replay.export import Export
from fourfold.replay.playback import play_back
from fourfold.replay.verification import verify
from fourfold.workers.isolator.investigator import Investigator
from fourfold.workers.writer import progress, sequencer
from fourfold_schemas.errors import FourfoldError
from tests.support.anthropic_rules import problems
from tests.support.messages import assistant, call, result, user

TOOLS = [{"name": "look", "input_schema": {"type": "object"}}]


def fail(*_, **__):
    raise KeyError


def look(client, session, lines):
    output = "\n".join(f"Post {n} is about kettles." for n in range(lines))
    messages = [user("List the posts."), assistant([call("t")]), user([result("t", output)])]
    return client.turn(session, messages, tools=TOOLS, policy={"budget": 2000})


def goes_on_and_replays(client, session):
    assert "Thanks" in str(client.turn(session, [assistant("Done."), user("Thanks")]).request)
    verdict = verify(session, play_back(Export([client.http.get(f"/v1/sessions/{session}/export").content])))
    assert (verdict.windows, verdict.difference) == (2, None)


@pytest.mark.parametrize(
    ("owner", "step", "lines"),
    [(TurnSelector, "select", 3), (turn, "compress", 2000), (Investigator, "deep_read", 2000)],
    ids=["select", "compress", "isolate"],
)
def test_a_move_that_fails_gives_a_plain_window_with_a_warning(client, session, monkeypatch, owner, step, lines):
    with monkeypatch.context() as patch:
        patch.setattr(owner, step, fail)
        reply = look(client, session, lines)
    assert "plain fallback" in str(reply.receipt.warnings)
    assert problems(reply.request) == [] and "Post 0 is" in str(reply.request)
    goes_on_and_replays(client, session)


def test_a_proposal_that_cannot_be_sent_is_replaced_before_it_is_committed(client, session, monkeypatch):
    real = progress.reply_for
    with monkeypatch.context() as patch:
        patch.setattr(
            progress, "reply_for", lambda state, event: (real if event.draft.fallback else fail)(state, event)
        )
        assert "plain fallback" in str(look(client, session, lines=3).receipt.warnings)
    goes_on_and_replays(client, session)


def test_a_move_that_runs_out_of_time_is_stopped(client, session, monkeypatch):
    stopped = []

    def endless(*_, **__):
        try:
            while True:
                stop_if_abandoned()
                time.sleep(0.01)
        finally:
            stopped.append(True)

    with monkeypatch.context() as patch:
        patch.setattr(turn, "compress", endless)
        patch.setattr("fourfold.workers.fallbacks.COMPRESS_SHARE", 0.005)
        assert "plain fallback" in str(look(client, session, lines=6000).receipt.warnings)
    goes_on_and_replays(client, session)
    assert stopped


def test_the_index_goes_on_past_a_message_that_it_cannot_take(client, session, monkeypatch):
    real = indexing.of_messages
    monkeypatch.setattr(indexing, "of_messages", lambda *given: (fail if "poison" in str(given[2]) else real)(*given))
    client.turn(f"{session}-a", "This is poison.", user=session, mode="append")
    client.turn(f"{session}-b", "My locker code is 7741.", user=session, mode="append")
    assert "7741" in json.dumps(client.turn(session, "What is my locker code?", user=session).request)


def test_a_turn_that_the_writer_fails_on_is_set_aside(client, session, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(FourfoldError, match="internal: The writer failed") as raised:
        patch.setattr(sequencer, "ticket_for", fail)
        client.turn(session, "One")
    assert raised.value.error.stored is False
    assert session in [letter.session for letter in client.dead_letters().letters]
    assert "Two" in str(client.turn(session, "Two").request)
    client.erase_session(session)


def test_the_probes_show_an_index_that_is_damaged_until_it_is_back(client, session, monkeypatch):
    def status():
        return client.http.get("/readyz").json()["status"], 'degraded{part="index"} 1' in client.http.get(
            "/metrics"
        ).text

    client.turn(f"{session}-a", "My locker code is 7741.", user=session, mode="append")
    monkeypatch.setattr("fourfold.workers.selector.engine.RETRY_SECONDS", 0.05)
    with monkeypatch.context() as patch:
        patch.setattr(PayloadFile, "get", fail)
        assert "Search was skipped" in str(
            client.turn(f"{session}-b", "My locker code?", user=session).receipt.warnings
        )
        assert status() == ("degraded", True)
    while status() != ("ok", False):
        time.sleep(0.05)
    assert "7741" in json.dumps(client.turn(session, "What is my locker code?", user=session).request)
