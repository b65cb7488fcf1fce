"""A turn that replaces others, and a session that gets its user at login."""

from datetime import UTC, datetime

import pytest

from fourfold.adapters.jetstream.streams import LOG
from fourfold.client import FourfoldError
from fourfold.replay.explanation import explain
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from fourfold.workers.writer.adoption import Adoption
from fourfold.workers.writer.memory import Memories
from fourfold_schemas.branches import Adopt, Forked
from fourfold_schemas.subjects import Key, user_owner
from tests.admin.test_message_erasure import chatter, played, shown, verdict
from tests.support.crashes import Crash, Fuse
from tests.support.messages import assistant, call, unmarked, user

LOCKER = "What is my locker code at the gym?"


def known(client, name):
    return shown(client.turn(f"{name}-next", LOCKER, user=name, mode="preview"))


@pytest.mark.parametrize("later", [0, 12])
def test_a_replaced_turn_and_all_after_it_leave_the_window_recall_and_memories(client, session, later):
    client.turn(session, "Hello.", user=session, policy={"budget": 1500})
    client.turn(session, [assistant("Hi."), user("I swim.")], scratchpad="Swims.")
    client.turn(
        session, [assistant("Your code?"), user("My locker code at the gym is 1111.")], turn_id="t", scratchpad="1111"
    )
    client.remember(session, "locker", "Locker code 1111.", session=session, turn_id="t")
    if later:
        chatter(client, session, later)
    edit = [assistant("Your code?"), user("My locker code at the gym is 2222.")]
    reply = client.turn(session, edit, replaces="t", turn_id="edit")
    assert reply.request["messages"][-2] == edit[0] and "I swim." in shown(reply) and "Swims." in shown(reply)
    assert "1111" not in shown(reply) and "Parcel" not in shown(reply)
    assert client.turn(session, edit, replaces="t", turn_id="edit") == reply
    looks = [call("r1", "fourfold_recall", ref="m5"), call("r2", "fourfold_recall", query="locker code 1")]
    assert "1111" not in shown(client.turn(session, [assistant(looks)]))
    assert "2222" in known(client, session) and "1111" not in known(client, session)
    assert not client.memories(session).memories
    why = explain(played(client, session), "edit", "And parcel 12?" if later else "1111")
    assert not why.in_window and why.causes[0].type == "replaced"
    assert "1111" in shown(client.reply(session, "t")) and verdict(client, session).difference is None


def test_lines_that_a_replaced_turn_added_to_a_memory_file_go(client, session):
    def writes(id, text):
        return [assistant([call(id, "memory", command="create", path="/memories/gym.md", file_text=text)])]

    client.turn(session, "I swim.", user=session, policy={"own_tools": ["memory"]})
    client.turn(session, writes("c1", "Swims."))
    client.turn(session, [assistant("Noted."), user("I box.")], turn_id="t")
    client.turn(session, writes("c2", "Swims.\nBoxes."))
    client.turn(session, [assistant("Noted."), user("I row.")], replaces="t")
    view = {"input": {"command": "view", "path": "/memories/gym.md"}}
    file = client.http.post(f"/v1/users/{session}/memory-tool", json=view).text
    assert "Swims." in file and "Boxes." not in file


def test_the_first_turn_can_be_replaced_again_and_again(client, session):
    client.turn(session, "One.", turn_id="t", system="Be brief.")
    for words in ("Two.", "Three."):
        reply = client.turn(session, words, replaces="t")
        assert unmarked(reply.request["messages"]) == [user(words)] and "Be brief." in shown(reply)


def test_a_preview_or_a_refusal_replaces_nothing(client, session):
    client.turn(session, "One.", turn_id="t")
    assert unmarked(client.turn(session, "Two.", replaces="t", mode="preview").request["messages"]) == [user("Two.")]
    with pytest.raises(FourfoldError, match="replaces"):
        client.turn(session, "Two.", replaces="unknown")
    assert "One." in shown(client.turn(session, [assistant("Yes."), user("More.")]))


async def test_a_session_can_be_given_its_user_once_and_then_goes_with_them(client, service, session):
    code = f"code{session}"
    first = client.turn(session, f"My locker code at the gym is {code}.", turn_id="t1")
    for _ in range(18):
        client.turn(session, [assistant("Noted.")], mode="append")
    client.remember(session, "city", "Lives in Lisbon.")
    assert code not in known(client, session)

    assert "Lisbon" in shown(client.turn(session, "I have logged in.", user=session))

    assert client.reply(session, "t1") == first and verdict(client, session).difference is None
    assert code in known(client, session)
    listed = client.http.get("/v1/sessions", params={"contains": session}).json()["sessions"]
    assert [(one["session"], one["user"]) for one in listed] == [(session, session)]
    with pytest.raises(FourfoldError, match="another user"):
        client.turn(session, "Hello.", user="someone-else")
    assert client.erase_user(session).sessions == 1
    async with connected(Settings(), service.nats_url) as runtime:
        logs = await runtime.store.subjects(LOG, f"fourfold.log.default.*.session.{session}")
    assert list(logs.values()) == [1, 1]  # A tombstone each.


async def test_a_login_that_dies_after_any_write_is_finished_by_its_repeat(client, service, session, monkeypatch):
    async with connected(Settings(), service.nats_url) as runtime:
        fuse = Fuse(runtime.store, monkeypatch)
        memories = Memories(runtime.bus, runtime.sessions, runtime.memories, extracts=False)
        for writes in range(1, 50):
            name, fuse.writes_left = f"{session}-{writes}", writes
            client.turn(name, "Hello.")
            task = Adopt(key=Key.session("default", name, None), owner=user_owner(name), at=datetime.now(UTC))
            try:
                await Adoption(runtime.bus, runtime.sessions, memories).adopt(task)
                break
            except Crash:
                await runtime.bus.call(task, Forked)
            client.turn(name, "Logged in.", user=name, mode="append")
            assert client.messages(name).messages == [user("Hello."), user("Logged in.")]
            logs = await runtime.store.subjects(LOG, f"fourfold.log.default.*.session.{name}")
            assert sorted(logs.values()) == [1, 3]
    assert 6 < writes < 49
