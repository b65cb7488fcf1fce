import asyncio
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from fourfold.adapters.jetstream import memories as memory_log
from fourfold.adapters.jetstream.memories import MemoryLog
from fourfold.adapters.jetstream.store import GoneError
from fourfold.adapters.jetstream.streams import BLOBS, LOG
from fourfold.client import FourfoldError
from fourfold.core.window.own_tools import own_calls
from fourfold.workers.writer.memory import NO_USER, Memories
from fourfold_schemas.memory import CommitFacts, Fact, Remember, RunMemoryTool, Source, Statement, ToolCall
from fourfold_schemas.subjects import Key, token
from tests.memory.windows import ask, go_on, text_of
from tests.support.files import readable

OWN = {"own_tools": ["memory"]}


def create(name, text=""):
    return {"command": "create", "path": f"/memories/{name}", "file_text": text}


def insert(name, text):
    return {"command": "insert", "path": f"/memories/{name}", "insert_line": 0, "insert_text": text}


def view(name=""):
    return {"command": "view", "path": f"/memories/{name}"}


def calling(*inputs):
    blocks = [{"type": "tool_use", "id": f"t{uuid.uuid4().hex}", "name": "memory", "input": one} for one in inputs]
    return [{"role": "assistant", "content": blocks}]


def results(reply):
    blocks = reply.request["messages"][-1]["content"]
    return [(block["content"], block.get("is_error", False)) for block in blocks if block["type"] == "tool_result"]


def lines(client, user, name):
    return [row.partition("\t")[2] for row in client.memory_tool(user, view(name)).content.split("\n")[1:-1]]


def writer_on(runtime):
    return Memories(runtime.bus, runtime.sessions, runtime.memories, extracts=False)


async def stored_bytes(runtime, key):
    found = b""
    for stream, subject in ((LOG, f"fourfold.log.{key.path}"), (BLOBS, f"fourfold.blobs.{key.path}.>")):
        after = 0
        while entry := await runtime.store.next(stream, subject, after):
            found, after = found + entry.data, entry.seq
    return readable(found)


async def open_turn(runtime, key):
    """The state in which the session's last turn was answered."""
    opened = [entry async for entry in runtime.log.read(key.path) if entry.headers["Fourfold-Type"] == "accepted"]
    head = await runtime.sessions.at(key, opened[-1].seq)
    return head, [call for _, call in own_calls(head.state)]


def test_the_own_tool_keeps_files_from_one_session_to_the_next(client, user, session):
    first = client.turn(session, "Note that I like tea.", user=user, policy=OWN)
    assert first.request["tools"][0]["type"] == "memory_20250818"
    step = calling(create("likes", "tea\n"), view("../likes"), view("likes"))
    preview = client.turn(session, step, mode="preview")
    assert client.memory_tool(user, view("likes")).is_error
    reply = client.turn(session, step)
    assert reply.request == preview.request and [error for _, error in results(reply)] == [False, True, False]
    client.turn(f"{session}+1", "Hello", user=user, policy=OWN)
    assert "1\ttea" in text_of(client.turn(f"{session}+1", calling(view("likes"))))


def test_without_a_user_the_model_is_told_why(client, session):
    client.turn(session, "Note this.", policy=OWN)
    assert results(client.turn(session, calling(create("a")))) == [(NO_USER, True)]


def test_two_sessions_editing_at_once_lose_no_write(client, user):
    def edit(name):
        client.turn(user + name, "Keep notes.", user=user, policy=OWN)
        for number in range(10):
            client.turn(user + name, calling(insert("notes", f"{name}{number}")))

    client.memory_tool(user, create("notes"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(edit, "ab"))
    assert sorted(lines(client, user, "notes")) == [f"{name}{number}" for name in "ab" for number in range(10)]


async def test_two_writers_given_every_command_apply_each_once_and_agree(client, user, replica, monkeypatch):
    monkeypatch.setattr(memory_log, "_LEAST_BETWEEN_CHECKPOINTS", 10_000)
    client.memory_tool(user, create("notes"))
    writers, key = [writer_on(replica), writer_on(replica)], Key.memory("default", user)
    writers[1]._log = MemoryLog(replica.log, 2**20)
    commands = [insert("notes", str(number)) for number in range(15)] + [create(number) for number in range(5)]
    tasks = [RunMemoryTool(key=key, id=str(n), basis=0, call=ToolCall(input=one)) for n, one in enumerate(commands)]
    replies = await asyncio.gather(*map(writers[0].run_tool, tasks), *map(writers[1].run_tool, tasks[::-1]))
    assert replies[:20] == replies[:19:-1] and not any(reply.is_error for reply in replies)
    assert sorted(map(int, lines(client, user, "notes"))) == list(range(15))


async def test_a_redelivered_step_applies_once_and_gets_the_same_replies(client, user, session, replica):
    client.memory_tool(user, create("a", "one\n"))
    client.turn(session, "Tidy up.", user=user, policy=OWN)
    reply = client.turn(session, calling(view(), create("a"), {"command": "delete", "path": "/memories/a"}))
    head, calls = await open_turn(replica, Key.session("default", session, user))
    again = await writer_on(replica).answer(head.key, head.state, calls, preview=False)
    assert [(answer.content, answer.is_error) for answer in again.values()] == results(reply)
    assert client.memory_tool(user, view("a")).is_error


def test_a_repeated_request_does_not_undo_a_later_one(client, user):
    first = client.remember(user, "plan", "silver", request_id="1")
    client.remember(user, "plan", "gold")
    assert client.remember(user, "plan", "silver", request_id="1") == first
    assert client.memory(user, "plan").text == "gold"


async def test_a_reader_starts_at_a_checkpoint_and_then_needs_one_read(user, replica, monkeypatch):
    monkeypatch.setattr(memory_log, "_LEAST_BETWEEN_CHECKPOINTS", 10_000)
    writer, key = writer_on(replica), Key.memory("default", user)
    follower = MemoryLog(replica.log, 2**20)
    for number in range(60):
        await writer.remember(Remember(key=key, id=str(number), basis=0, name="n", statement={"text": str(number)}))
        if number % 7 == 0:
            assert (await follower.head(key)).stored.records[None, "n"].values[-1].text == str(number)
    reads, api = [], replica.store.api
    monkeypatch.setattr(replica.store, "api", lambda *request: reads.append(request) or api(*request))
    cold = MemoryLog(replica.log, 2**20)
    stored = (await cold.head(key)).stored
    assert len(reads) < 8
    reads.clear()
    await cold.head(key)
    assert len(reads) == 1 and stored == (await replica.memories.head(key)).stored


async def test_erasing_a_session_removes_what_only_it_gave_from_the_log_and_from_windows(client, user, replica):
    gone, kept = f"{user}/gone", f"{user}/kept"
    client.turn(gone, "Hello", user=user, policy=OWN)
    client.remember(user, "illness", "Has MARKER disease", session=gone)
    client.remember(user, "name", "Ada")
    client.turn(gone, calling(create("big", "MARKER " + "é" * 200_000), create("notes", "MARKER\n")))
    client.memory_tool(user, insert("notes", "likes tea"))
    client.memory_tool(user, {"command": "rename", "old_path": "/memories/big", "new_path": "/memories/moved"})
    key = Key.memory("default", user)
    assert b"MARKER" in await stored_bytes(replica, key)
    assert "MARKER" in text_of(client.turn(kept, "Thanks!", user=user))
    client.erase_session(gone)
    await replica.memories.erase_session(Key.session("default", token(gone), user))  # As after a crash.
    assert b"MARKER" not in await stored_bytes(replica, key)
    shown = text_of(go_on(client, kept, "Which disease do I have, and do I like tea?"))
    assert "MARKER" not in shown and "Ada" in shown and "likes tea" in shown


async def test_work_in_flight_brings_nothing_back_after_erasure(client, user, session, replica):
    client.turn(session, "Hello", user=user, policy=OWN)
    client.turn(session, calling(create("a", "MARKER")))
    client.remember(user, "name", "MARKER")
    key, writer = Key.memory("default", user), writer_on(replica)
    head, calls = await open_turn(replica, Key.session("default", session, user))
    basis = (await replica.memories.head(key)).seq
    client.erase_user(user)
    await writer.answer(head.key, head.state, calls, preview=False)
    fact = Fact(key="name", text="MARKER", source=Source(at="2026-01-01", session=session, message=1, quote="Hello"))
    with pytest.raises(GoneError):
        await writer.learn(CommitFacts(key=head.key, seq=head.seq, facts=(fact,)))
    client.remember(user, "city", "York")
    with pytest.raises(GoneError):
        await writer.remember(Remember(key=key, id="late", basis=basis, name="n", statement=Statement(text="MARKER")))
    assert b"MARKER" not in await stored_bytes(replica, key)
    assert [memory.key for memory in client.memories(user, inactive=True).memories] == ["city"]
    assert "MARKER" not in text_of(ask(client, user, "Is my name MARKE?"))


async def test_another_tenants_user_of_the_same_name_shares_nothing(client, user, replica):
    task = Remember(key=Key.memory("other", user), id="1", basis=0, name="name", statement=Statement(text="MARKER"))
    await writer_on(replica).remember(task)
    client.memory_tool(user, create("so that there is a search", "notes"))
    assert client.memories(user).memories == () and "MARKER" not in text_of(ask(client, user, "What is my name?"))


def test_records_are_listed_corrected_and_retracted(client, user, session):
    key = "home/address?."
    client.turn(session, "Hello", user=user, turn_id="t1")
    client.remember(user, key, " Leeds ", session=session, turn_id="t1")
    assert client.remember(user, key, "York").replaces == "Leeds"
    client.remember(user, key, "Bath", scope="work")
    assert [(one.scope, one.text) for one in client.memories(user).memories] == [(None, "York"), ("work", "Bath")]
    new, old = client.memory_history(user, key).memories
    assert (new.status, old.status, old.sources[0].turn_id) == ("current", "superseded", "t1")
    assert client.retract(user, key, scope="work").status == "retracted"
    assert client.memories(user, scope="work").memories == ()
    assert [one.status for one in client.memories(user, scope="work", inactive=True).memories] == ["retracted"]
    for missing in (lambda: client.memory(user, key, scope="work"), lambda: client.retract(user, "never")):
        with pytest.raises(FourfoldError, match="not_found"):
            missing()


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"text": " "}', 400, "text"),
        ('{"text": "%s"}' % ("x" * 4001), 400, "4000"),
        ('{"text": "x", "at": "0001-01-01T00:00:00Z"}', 400, "year"),
        ('{"text": "x", "expires_at": "soon"}', 400, "expires_at"),
        ('{"text": "x", "expires": "2030-01-01"}', 400, "expires"),
        ('{"text": "x", "turn_id": "t"}', 400, "session"),
        ('{"text": "x", "session": "someone else\'s"}', 404, "session"),
        ('{"text": "x", "scope": "b"}', 400, "scope"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_record_is_refused_by_name(client, user, body, status, words):
    headers = {"content-type": "application/json"}
    response = client.http.put(f"/v1/users/{user}/memories/k?scope=a", content=body, headers=headers)
    assert response.status_code == status and words in response.json()["error"]["message"]
    assert client.memories(user, inactive=True).memories == ()
