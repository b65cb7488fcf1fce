import asyncio
import json
from unittest.mock import AsyncMock

import pytest

from fourfold.adapters.jetstream import checkpoints
from fourfold.adapters.jetstream.revision import open_revision
from fourfold.adapters.jetstream.streams import BLOBS, KEYS, LOG
from fourfold.adapters.jetstream.tombstones import cutoff_now
from fourfold.client import AsyncClient, FourfoldError
from fourfold.replay.explanation import explain
from fourfold.replay.export import Export
from fourfold.replay.playback import play_back
from fourfold.replay.verification import verify
from fourfold.replay.whatif import compare
from fourfold.workers.writer.memory import Memories
from fourfold.workers.writer.message_erasure import MessageEraser
from fourfold.workers.writer.withdrawals import Withdrawals
from fourfold_schemas.admin import EraseMessage, Erasure
from fourfold_schemas.handover import Note, NoteLine
from fourfold_schemas.log import Noted, Revised
from fourfold_schemas.subjects import Key
from tests.admin.traces import QUESTION, Names, indexed, showing, streams_with, visit
from tests.support.crashes import Crash, Fuse
from tests.support.files import readable
from tests.support.messages import assistant, call, noise, result, user


def played(client, session):
    return play_back(Export([client.http.get(f"/v1/sessions/{session}/export").content]))


def verdict(client, session):
    return verify(session, played(client, session))


def shown(reply):
    return json.dumps(reply.request)


def chatter(client, session, turns):
    for n in range(turns):
        reply = client.turn(
            session, [assistant(f"Parcel {n} " + "is on its way and " * 60), user(f"And parcel {n + 1}?")]
        )
    return reply


async def test_an_erased_message_and_all_that_came_of_it_are_in_no_route_stream_or_index(
    keyed, acme, beside, session, marker
):
    policy, other = {"budget": 2500, "own_tools": ["recall", "memory", "scratchpad"]}, f"{session}-other"
    acme.turn(session, "I want to join the gym.", user=session, policy=policy, turn_id="t1")
    secret = user(f"The code of my locker is {marker}.", extra=noise())
    acme.turn(session, [assistant("Welcome."), secret], turn_id="t2")
    acme.remember(session, "locker", f"Locker code: {marker}", session=session, turn_id="t2")
    acme.remember(session, "city", "Lives in Lisbon.", session=session, turn_id="t1")
    note = call("c2", "memory", command="create", path="/memories/gym.md", file_text=f"Swims daily.\nCode {marker}")
    calls = [call("c1", "save", code=marker), note, call("c3", "fourfold_scratchpad", text=f"Saved {marker}")]
    acme.turn(session, [assistant(calls), user([result("c1", f"Stored {marker}")])])
    acme.turn(session, [assistant(f"I have saved {marker} for you."), user("Thanks.")])
    acme.delegate(session, [{"question": QUESTION, "ref": "m3"}])
    chatter(acme, session, 8)
    looks = [call("r1", "fourfold_recall", ref="m3"), call("r2", "fourfold_recall", query="locker code")]
    assert marker in shown(acme.turn(session, [assistant(looks)]))
    assert marker in shown(acme.turn(other, QUESTION, user=session))
    acme.turn(other, [assistant(f"It is {marker}."), user("Good.")])
    before, folder = acme.messages(session).messages, keyed.runtime.settings.data

    assert acme.erase_message(session, "m3").sessions == 2

    assert not await streams_with(beside.store, marker) and not indexed(folder, marker)
    files = [file for stream in (LOG, BLOBS) for file in folder.glob(f"nats/**/{stream}/msgs/*.blk")]
    assert files and not [file for file in files if marker.encode() in readable(file.read_bytes())]
    after = acme.messages(session).messages
    assert [n for n, pair in enumerate(zip(before, after, strict=True), 1) if pair[0] != pair[1]] == [3, 4, 5, 6]
    assert [after[2], after[5]] == [user("[This message was erased.]"), assistant("I have saved [erased] for you.")]
    assert [memory.key for memory in acme.memories(session).memories] == ["city"]
    view = {"input": {"command": "view", "path": "/memories/gym.md"}}
    assert "Swims daily." in acme.http.post(f"/v1/users/{session}/memory-tool", json=view).text
    for name in (session, other):
        assert marker not in shown(acme.turn(name, [assistant("Anything else?"), user(QUESTION)]))
    assert "join the gym" in shown(acme.turn(session, [assistant([call("r3", "fourfold_recall", ref="m1")])]))
    assert acme.erase_message(session, "m3").sessions == 0
    assert not showing(visit(acme, Names(session, session), methods=["get"]), marker)


def test_replay_says_which_windows_lost_a_message_and_still_checks_the_rest(acme, session, marker):
    first = acme.turn(session, "Hello.", turn_id="t1", policy={"budget": 1500})
    acme.turn(session, [assistant("Hi."), user(f"My code is {marker}.")], turn_id="t2")
    chatter(acme, session, 18)
    acme.erase_message(session, 3)
    chatter(acme, session, 2)
    found = verdict(acme, session)
    assert (found.difference, found.turns, found.windows, found.erased) == (None, 22, 3, 19)
    past = acme.reply(session, "t2")
    assert acme.reply(session, "t1") == first and "was erased" in shown(past) and "erased" in past.receipt.warnings[-1]
    assert compare(session, played(acme, session), {"budget": 3000}).after.windows == 22
    assert acme.http.get(f"/v1/sessions/{session}/view", params={"turn": 2}).json()["redacted"]
    assert [cause.type for cause in explain(played(acme, session), 5, marker).causes] == ["erased"]
    acme.erase_message(session, 1)
    assert verdict(acme, session).erased == 22 and "Hello." not in shown(chatter(acme, session, 1))


@pytest.mark.parametrize("format", ["anthropic", "openai"])
@pytest.mark.parametrize("n", [1, 2, 3, 4])
async def test_any_message_of_a_tool_step_can_go_and_leave_a_valid_request(acme, beside, session, marker, format, n):
    said = [marker if at == n else "plain" for at in range(1, 5)]
    if format == "anthropic":
        step = [assistant([call("c1", "look", what=said[1])]), user([result("c1", said[2])])]
    else:
        function = {"name": "look", "arguments": json.dumps({"what": said[1]})}
        step = [{"role": "assistant", "tool_calls": [{"id": "c1", "type": "function", "function": function}]}]
        step.append({"role": "tool", "tool_call_id": "c1", "content": said[2]})
    acme.turn(session, [user(said[0]), *step], format=format)
    acme.turn(session, [assistant(said[3])], mode="append")
    acme.erase_message(session, f"m{n}")
    reply = acme.turn(session, "Go on.")
    assert len(reply.request["messages"]) == 5 and not reply.receipt.warnings
    assert not await streams_with(beside.store, marker)


async def test_commits_that_do_not_name_the_one_before_can_be_revised(acme, beside, session, marker, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr(checkpoints, "_PREVIOUS", "Unknown")
        for words in ("Hello.", marker, "Thanks."):
            acme.turn(session, words, turn_id=words[-1:] + str(len(words)))
    assert "Thanks." not in shown(acme.turn(session, "Goodbye.", replaces=".7"))
    acme.erase_message(session, "m2")
    assert "Hello." in shown(acme.turn(session, "Again.")) and not await streams_with(beside.store, marker)


async def test_a_session_whose_revision_broke_off_can_still_be_erased(acme, beside, session, marker):
    acme.turn(session, marker, user=session)
    key = (head := await beside.sessions.find("acme", session)).key
    await open_revision(beside.sessions, key, await beside.log.next(key.path, 0), head.seq, Revised(began=1))
    assert acme.erase_user(session).sessions == 1 and not await streams_with(beside.store, marker)
    assert acme.turn(session, "Anew.", user=session).receipt


async def test_a_models_notes_go_from_the_message_on_whatever_their_words(acme, beside, session, marker):
    for n, words in enumerate(("Hello.", "I have been unwell."), 1):
        acme.turn(session, words)
        line = NoteLine(field="Facts", n=n, text=f"{marker}-{n}")
        await beside.sessions.commit(
            await beside.sessions.find("acme", session), Noted(note=Note(lines=(line,), through=n))
        )
    chatter(acme, session, 1)
    acme.erase_message(session, "m2")
    assert await streams_with(beside.store, f"{marker}-1") and not await streams_with(beside.store, f"{marker}-2")


def test_what_others_said_too_is_left_alone(acme, session):
    said = [user("Where is order ORD-7001?"), assistant("ORD-7001 is in Leeds."), user("Send ORD-7001 to 9 Elm Road.")]
    later = [assistant("ORD-7001 will go to Elm Road."), user("Is Elm Road far?"), assistant("Elm Road is near.")]
    acme.turn(session, [*said, *later], mode="append")
    acme.erase_message(session, "m3")
    kept = [*said[:2], user("[This message was erased.]"), assistant("ORD-7001 will go to [erased]."), *later[1:]]
    assert acme.messages(session).messages == kept


@pytest.mark.parametrize(("ref", "kind"), [("m2", "not_found"), ("first", "invalid_request")])
def test_a_message_that_is_not_there_is_refused(acme, tenants, session, ref, kind):
    acme.turn(session, "Hello.", mode="append")
    with pytest.raises(FourfoldError, match=kind):
        acme.erase_message(session, ref)
    with pytest.raises(FourfoldError, match="not_found"):
        tenants["zenith"].erase_message(session, "m1")


async def test_it_leaves_every_branch_and_a_client_that_still_sends_it_does_not_bring_it_back(
    acme, beside, upstream, session, marker
):
    upstream.reset(lambda request: "OK")
    headers = {"x-api-key": upstream.key, "anthropic-version": "2023-06-01", "x-fourfold-session": session}

    def send(*words):
        messages = [user(marker), *(message for one in words for message in (assistant("OK"), user(one)))]
        body = {"model": "claude-haiku-5-5", "max_tokens": 50, "messages": messages}
        acme.http.post("/v1/messages", json=body, headers=headers).raise_for_status()
        return json.dumps(upstream.requests[-1])

    for words in ((), ("One way.",), ("Edited.",)):
        assert marker in send(*words)
    assert acme.erase_message(session, "m1").sessions == 2
    summary = "Your task is to create a detailed summary of the conversation so far."
    for words in (("One way.", "More."), ("Edited.", "More."), ("A third way.",), ("A third way.", summary)):
        assert marker not in send(*words)
    assert not await streams_with(beside.store, marker)


async def test_an_erasure_that_dies_after_any_write_is_finished_by_the_next(acme, beside, session, monkeypatch):
    fuse, marker = Fuse(beside.store, monkeypatch), f"crash{session}"
    memories = Memories(beside.bus, beside.sessions, beside.memories, extracts=False)
    withdrawals = Withdrawals(beside.sessions, AsyncMock(), AsyncMock())  # No turn is open or waiting.
    eraser = MessageEraser(beside.bus, beside.sessions, beside.memories, memories, withdrawals)
    for writes in range(1, 100):
        name = f"{session}-{writes}"
        acme.turn(
            name, [user("Hello."), assistant("Hi."), user(f"My locker code is {marker}.")], user=name, turn_id="t"
        )
        acme.remember(name, "locker", marker, session=name, turn_id="t")
        assert marker in shown(acme.turn(f"{name}-b", QUESTION, user=name))
        task = EraseMessage(key=Key.session("acme", name, None), n=3, cut=await cutoff_now(beside.store))
        fuse.writes_left = writes
        try:
            await eraser.erase(task)
            break
        except Crash:
            await beside.bus.call(task, Erasure)
        assert acme.messages(name).messages[:2] == [user("Hello."), assistant("Hi.")] and acme.reply(name, "t")
    monkeypatch.undo()
    assert 15 < writes < 99 and not await streams_with(beside.store, marker)
    assert not await beside.store.subjects(KEYS, "fourfold.keys.erasing.>")


async def test_turns_that_arrive_during_an_erasure_are_all_stored_once_and_in_order(
    keyed, acme, beside, session, marker
):
    acme.turn(
        session, [user("Hello."), assistant("Hi."), user(marker), assistant("Hi."), user(f"x{marker}")], user=session
    )
    async with AsyncClient(keyed.url, "acme-key", retries=0) as client:
        erasing, sent = asyncio.gather(*(client.erase_message(session, n) for n in (3, 5))), []
        while not erasing.done():
            sent += [assistant("Yes."), user(f"Number {len(sent)}.")]
            await client.turn(session, sent[-2:])
        await erasing
    assert acme.messages(session).messages[5:] == sent and verdict(acme, session).difference is None
    assert not await streams_with(beside.store, marker)
