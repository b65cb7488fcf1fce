from datetime import UTC, datetime

import pytest

from fourfold.settings import Settings
from fourfold.wiring.process import connected
from fourfold.workers.writer.forks import fork
from fourfold_schemas.branches import ForkSession, apart_id, branch_id, family
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Windowed
from fourfold_schemas.subjects import token


@pytest.fixture
async def sessions(service):
    async with connected(Settings(), service.nats_url) as runtime:
        yield runtime.sessions


@pytest.fixture
async def task(sessions, client, session):
    """Forks a session of three turns after its second."""
    for n in range(3):
        client.turn(session, f"Message {n}", turn_id=f"t{n}")
    head = await sessions.find("default", session)
    key = head.key.session("default", branch_id(session, "test"), None)
    return ForkSession(key=key, source=head.key, seq=head.state.recent[1].seq, at=datetime.now(UTC))


async def interrupted(sessions, task, monkeypatch):
    async def crash(*_):
        raise OSError

    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(sessions, "remember", crash)
        await fork(sessions, task)


async def test_a_fork_that_is_interrupted_and_repeated_is_copied_once(sessions, task, client, session, monkeypatch):
    await interrupted(sessions, task, monkeypatch)
    assert await sessions.find("default", task.key.name) is None
    for _ in range(2):
        await fork(sessions, task)

    assert client.messages(task.key.name).messages == client.messages(session).messages[:2]
    assert client.reply(task.key.name, "t1") == client.reply(session, "t1")
    events = {entry.seq: (await sessions.parse(entry)).event async for entry in sessions.log.read(task.key.path)}
    assert [event.basis for event in events.values() if isinstance(event, Windowed)] == list(events)[::2]


@pytest.mark.parametrize("erased", ["source", "key"])
async def test_a_fork_in_flight_brings_back_nothing_that_was_erased(sessions, task, http, monkeypatch, erased):
    await interrupted(sessions, task, monkeypatch)
    http.delete(f"/v1/sessions/{getattr(task, erased).name}").raise_for_status()
    with pytest.raises(FourfoldError, match="erased"):
        await fork(sessions, task)
    assert http.get(f"/v1/sessions/{task.key.name}/messages").status_code == 404


@pytest.mark.parametrize("root", ["plain", "a@b.com/聊天"])
def test_only_branches_of_one_root_are_siblings(root):
    first, second, other = token(branch_id(root, "a")), token(branch_id(root, "b")), token(branch_id(root + "x", "a"))
    names = token(root), second, other, token(apart_id(root, "a"))
    assert [family(first) == family(name) for name in names] == [True, True, False, False]
