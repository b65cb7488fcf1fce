"""Listing, showing, tailing and replaying through a running gateway."""

import json
import re
import shutil
from contextlib import closing
from itertools import islice, pairwise

import httpx2
import pytest

from fourfold.client import Client, FourfoldError
from fourfold.client.inspection import Inspector
from fourfold.gateway import inspector as routes
from fourfold.replay.changes import parse_changes
from fourfold.replay.explanation import explain
from fourfold.replay.verification import verify
from fourfold.replay.whatif import compare
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold_schemas.inspection import Activity
from tests.replay import stories
from tests.replay.logs import read
from tests.support.anthropic_server import AnthropicServer


def test_show_gives_every_reply_again_by_id_or_number(inspector, support, tool_loop):
    for story in (support, tool_loop):
        for reply in story.replies:
            view = inspector.view(story.session, reply.turn_id)
            assert view.reply.model_dump_json() == reply.model_dump_json()
        assert inspector.view(story.session, view.turn) == inspector.view(story.session) == view
    assert inspector.view(support.session, 1).status == "stored"
    assert inspector.view(tool_loop.session, 17).error.type == "over_budget"
    for turn in (0, 19, "nothing"):
        with pytest.raises(FourfoldError, match="numbered 1 to 18"):
            inspector.view(tool_loop.session, turn)


def test_a_view_says_what_entered_and_left_the_window(inspector, tool_loop):
    views = [inspector.view(tool_loop.session, turn) for turn in range(1, 17)]
    assert any(view.removed for view in views)
    for before, view in pairwise(views):
        kept = {part.text for part in view.parts if not part.new}
        assert kept | {part.text for part in view.removed} == {part.text for part in before.parts}
        assert bool(view.removed) <= view.reply.receipt.rewritten


def test_notes_and_fan_outs_replay_after_a_restart_with_no_model_no_index_and_no_worker(fourfold, tmp_path):
    with AnthropicServer(stories.model) as model:
        assisted = {"model": "claude-haiku-5-5", "model_api_key": model.key, "model_url": model.url}
        with in_background(Settings(data=tmp_path, port=0, **assisted)) as first, Client(first.url) as client:
            _, delegation, *_, last = replies = stories.assisted(client, "s")
    assert [finding.method for finding in delegation.findings] == ["model", "model", None]
    for folder in tmp_path.iterdir():
        if folder.name != "nats":
            shutil.rmtree(folder)
    with in_background(Settings(data=tmp_path, port=0), roles=()) as second, Inspector(second.url) as inspector:
        outcome = fourfold("replay", "--all", "--json", url=second.url)
        assert (outcome.exit_code, json.loads(outcome.stdout)["windows"]) == (0, len(replies) - 1)
        assert inspector.view("s").reply == last
        subtasks = inspector.view("s", delegation.turn_id).subtasks
        assert [task.finding for task in subtasks] == list(delegation.findings)
        assert all(task.seconds > 0 for task in subtasks)


def test_a_body_too_large_for_one_message_exports_and_replays(client, inspector, session):
    client.turn(session, "x" * 300_000 + " the end", mode="append", policy={"recall": "off"})
    export = b"".join(inspector.export(session))
    assert b"x" * 300_000 + b" the end" in export
    assert verify(session, read(export)).turns == 1


def test_sessions_are_listed_newest_first_in_pages_and_an_erased_one_is_gone(client, inspector, service, session):
    names = [f"{session}{ending}" for ending in ("", " a@b.com", "/*.>你")]
    for name in (*names, names[0]):
        client.turn(name, "first life" if name == names[2] else "Hello.", mode="append", user=session)
    listed = [(one.session, one.user, one.turns) for one in inspector.sessions(session)]
    assert listed == [(names[0], session, 2), (names[2], session, 1), (names[1], session, 1)]
    query = {"contains": session.upper(), "limit": 2}
    first = inspector.http.get("/v1/sessions", params=query).json()
    second = inspector.http.get("/v1/sessions", params=query | {"before": first["next"]}).json()
    assert [(one["session"], one["user"]) for one in first["sessions"] + second["sessions"]] == [x[:2] for x in listed]
    assert second["next"] is None

    client.erase_session(names[2])
    assert [one.session for one in inspector.sessions(session)] == names[:2]
    with pytest.raises(FourfoldError, match="no such session"):
        list(inspector.export(names[2]))
    client.turn(names[2], "second life", user=session)
    export = b"".join(inspector.export(names[2]))
    assert (b"first life" in export, verify("s", read(export)).windows) == (False, 1)
    assert inspector.view(names[2], 1).parts[-1].text == "second life"


def test_a_short_list_is_the_start_of_the_whole_one(client, inspector, session):
    for n in (*range(14), 3, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13, 13):
        client.turn(f"{session}-{n}", "Hello.", mode="append")
    client.erase_session(f"{session}-12")
    first = inspector.http.get("/v1/sessions", params={"limit": 1}).json()
    second = inspector.http.get("/v1/sessions", params={"limit": 2, "before": first["next"]}).json()
    assert [one["session"] for one in first["sessions"] + second["sessions"]] == [f"{session}-{n}" for n in (13, 3, 11)]


def test_tail_streams_only_its_tenants_new_commits_and_can_resume(keyed, session):
    with Client(keyed, "ours") as ours, Client(keyed, "theirs") as theirs, Inspector(keyed, "theirs") as inspector:
        theirs.turn(session, "before", mode="append")
        with inspector.http.stream("GET", "/v1/events") as stream:
            ours.turn(session, "not theirs", mode="append", turn_id="ours")
            reply = theirs.turn(session, "during", turn_id="theirs")
            accepted, windowed = map(Activity.model_validate_json, islice(filter(None, stream.iter_lines()), 2))
        assert (accepted.session, accepted.turn, accepted.summary[:7]) == (session, 2, "theirs:")
        assert windowed.receipt == reply.receipt
        with closing(inspector.events(session, after=accepted.seq)) as events:
            assert next(events) == windowed


def test_a_gateway_that_stops_ends_its_live_streams_cleanly(service):
    with httpx2.Client(timeout=60) as http:
        with in_background(Settings(nats_url=service.nats_url, port=0), roles=()) as gateway:
            stream = http.send(http.build_request("GET", f"{gateway.url}/v1/events?session=quiet"), stream=True)
        assert stream.read().strip() == b""  # One that was cut off would raise.


def test_every_route_needs_a_key_and_shows_no_other_tenants_session(keyed, support):
    base = f"/v1/sessions/{support.session}"
    calls = [("GET", f"{base}/{route}", None) for route in ("view", "timeline", "export")]
    calls += [("POST", f"{base}/what-if", {"set": ["budget=3000"]}), ("POST", f"{base}/why", {"text": "wheel"})]
    with httpx2.Client(base_url=keyed) as http:
        for method, path, body in calls:
            assert http.request(method, path, json=body).status_code == 401
            assert http.request(method, path, json=body, headers={"x-fourfold-key": "theirs"}).status_code == 404
        assert [http.get(path).status_code for path in ("/v1/sessions", "/v1/events", "/ui")] == [401, 401, 200]
        assert support.session not in http.get("/v1/sessions", headers={"x-fourfold-key": "theirs"}).text


def test_the_timeline_is_the_same_in_pages_and_agrees_with_the_replies(inspector, tool_loop, monkeypatch):
    path = f"/v1/sessions/{tool_loop.session}/timeline"
    whole = inspector.http.get(path).json()["rows"]
    assert [row["tokens"] for row in whole if not row["failed"]] == [reply.tokens for reply in tool_loop.replies]
    monkeypatch.setattr(routes, "PAGE_TURNS", 4)
    pages = [inspector.http.get(path).json()]
    while pages[-1]["next"]:
        pages.append(inspector.http.get(path, params={"after": pages[-1]["next"]}).json())
    assert (len(pages), [row for page in pages for row in page["rows"]]) == (5, whole)


def test_the_gateway_answers_questions_as_the_command_does_and_stores_nothing(inspector, support):
    def ask(route, **body):
        return inspector.http.post(f"/v1/sessions/{support.session}/{route}", json=body).json()

    expected = compare(support.session, read(support.export), parse_changes(["budget=1500"]))
    assert ask("what-if", set=["budget=1500"]) == expected.model_dump(mode="json")
    assert ask("why", text="5521", turn=9) == explain(read(support.export), 9, "5521").model_dump(mode="json")
    assert ask("why", text=" ")["error"]["field"] == "text"
    assert ask("what-if", set=["budget=-1"])["error"]["field"] == "budget"
    assert b"".join(inspector.export(support.session)) == support.export


def test_users_text_reaches_a_terminal_as_text(fourfold, client, session, monkeypatch):
    name = f"{session} {stories.HOSTILE}"
    client.turn(name, stories.HOSTILE, user=name, turn_id=stories.HOSTILE)
    commands = (["sessions", "--user", name], ["show", name], ["replay", name], ["why", name, 1, "[/nothing] \x1b"])
    for command in commands:
        assert fourfold(*command, "--json").stdout.strip().isprintable()
        for terminal in ("0", "1"):
            monkeypatch.setenv("TTY_COMPATIBLE", terminal)
            monkeypatch.setenv("COLUMNS", "400")
            shown = re.sub(r"\x1b\[[\d;]*m", "", fourfold(*command).stdout)
            assert "[bold red]x[/nothing] \\x1b[2J\\x9b" in shown
            assert not re.search(r"[\x1b\x9b]", shown)


def test_many_sessions_are_all_replayed_and_one_that_is_missing_fails_the_command(fourfold, support, tool_loop):
    outcome = fourfold("replay", support.session, "missing.jsonl", tool_loop.session)
    assert (outcome.exit_code, outcome.stdout.splitlines()[-1]) == (1, "2 of 3 sessions replay identically.")
    assert "missing.jsonl: There is no such session or file" in outcome.stderr
    both = fourfold("replay", support.session, tool_loop.session, "--set", "budget=4000").stdout
    assert f"{sum(reply.tokens for reply in support.replies + tool_loop.replies):,}" in both
