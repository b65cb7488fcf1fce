import asyncio
import json
from datetime import UTC, datetime

import pytest

from fourfold.adapters.jetstream.inbox import Inbox
from fourfold.adapters.jetstream.store import ConflictError
from fourfold.adapters.jetstream.streams import BLOBS, DEAD, HOPS, INBOX, KEYS, LOG, PARCELS, WORK
from fourfold.adapters.jetstream.tombstones import cutoff_now
from fourfold.client import AsyncClient, Client, FourfoldError
from fourfold.service import in_background, running
from fourfold.wiring.roles import working
from fourfold.workers.writer import erasure
from fourfold_schemas import subjects
from fourfold_schemas.admin import Erase, Erasure
from fourfold_schemas.branches import ForkSession
from fourfold_schemas.subjects import Key
from tests.admin.traces import (
    QUESTION,
    Names,
    add_dead_letters,
    converse,
    indexed,
    showing,
    streams_with,
    until,
    visit,
)
from tests.support.crashes import Crash, Fuse
from tests.support.files import readable
from tests.support.messages import assistant, noise, user

TARGETS = pytest.mark.parametrize("target", ["user", "session"])


def erase(client, target, names):
    return client.erase_user(names.user) if target == "user" else client.erase_session(names.session)


def key_of(target, names, tenant="acme"):
    return Key.memory(tenant, names.user) if target == "user" else Key.session(tenant, names.session, None)


def recalled(client, names):
    return json.dumps(client.turn(f"{names.session}-next", QUESTION, user=names.user, mode="preview").request)


@TARGETS
async def test_after_erasure_the_marker_is_in_no_route_stream_or_index(
    keyed, acme, beside, upstream, session, marker, target
):
    names, folder = Names(f"{session}/1", f"{session}@example.com"), keyed.runtime.settings.data
    bystander, kept = Names(f"{session}/2", f"{session}@example.org"), f"kept{session}"
    converse(acme, bystander, kept)
    converse(acme, names, marker, large=True)
    await add_dead_letters(beside, "acme", names, marker)
    if target == "user":
        acme.remember(names.user, "locker", f"The locker code is {marker}.")
        assert marker in json.dumps(acme.turn(f"{session}/3", QUESTION, user=names.user).request)
        await add_dead_letters(beside, "acme", Names(f"{session}-never-stored", names.user), marker)
    assert marker in recalled(acme, names) and indexed(folder, marker)
    assert await streams_with(beside.store, marker) >= {LOG, BLOBS, PARCELS, DEAD}
    turn_keys = f"fourfold.keys.*.acme.{subjects.user_owner(names.user)}.session.*.>"
    assert await beside.store.subjects(KEYS, turn_keys)

    assert erase(acme, target, names).sessions == (2 if target == "user" else 1)

    assert not await streams_with(beside.store, marker) and not indexed(folder, marker)
    assert not await beside.store.subjects(KEYS, turn_keys)
    assert marker not in recalled(acme, names) and kept in recalled(acme, bystander)
    upstream.reset(json.dumps)
    answers = visit(acme, names)
    assert not showing(answers, marker) and answers["get /v1/sessions/{session}/messages"][0] == 404
    # What the lasting streams held was overwritten, and not only unlinked.
    files = [file for stream in (LOG, BLOBS, DEAD) for file in folder.glob(f"nats/**/{stream}/msgs/*.blk")]
    assert files and not [file for file in files if marker.encode() in readable(file.read_bytes())]


def test_erasing_a_session_keeps_its_users_other_sessions_and_records(acme, session, marker):
    names = Names(session, session)
    acme.turn(f"{session}-other", f"The code of my locker is {marker}.", user=session)
    acme.remember(session, "city", "Lives in Lisbon.")
    acme.turn(session, "Hello.", user=session)
    acme.erase_session(session)
    assert marker in recalled(acme, names) and acme.memory(session, "city").text == "Lives in Lisbon."


def test_text_recalled_from_an_erased_session_leaves_the_next_window_and_goes_with_the_user(acme, session, marker):
    acme.turn(session, f"The code of my locker is {marker}.", user=session)
    acme.turn(f"{session}-other", QUESTION, user=session, turn_id="asked")
    acme.erase_session(session)
    assert marker not in json.dumps(acme.turn(f"{session}-other", [assistant("Here."), user(QUESTION)]).request)
    assert marker in json.dumps(acme.reply(f"{session}-other", "asked").request)  # A past window never changes.
    assert acme.erase_user(session).sessions == 1


async def test_erasing_a_drop_in_session_erases_its_branches(acme, beside, upstream, session, marker):
    upstream.reset(lambda request: "OK")
    headers = {"x-api-key": upstream.key, "anthropic-version": "2023-06-01", "x-fourfold-session": session}
    for more in ([], [assistant("OK"), user("One way.")], [assistant("OK"), user("Edited.")]):
        body = {"model": "claude-haiku-5-5", "max_tokens": 50, "messages": [user(marker), *more]}
        acme.http.post("/v1/messages", json=body, headers=headers).raise_for_status()
    assert acme.erase_session(session).sessions == 2
    assert not await streams_with(beside.store, marker)
    assert not await beside.store.subjects(KEYS, f"fourfold.keys.*.acme.*.session.{session}.>")


async def test_a_fork_in_flight_cannot_copy_an_erased_session(bare, marker, monkeypatch):
    async with running(bare, ["writer", "selector"]) as service, AsyncClient(service.url, retries=0) as client:
        runtime, stalled, resume = service.runtime, asyncio.Event(), asyncio.Event()
        await client.turn("chat", marker, user="ada", mode="append")
        source, commit = await runtime.sessions.find("default", "chat"), runtime.sessions.copy

        async def stalling(head, copied):
            if copied.event.type == "accepted":
                stalled.set()
                await resume.wait()
            return await commit(head, copied)

        monkeypatch.setattr(runtime.sessions, "copy", stalling)
        copy = Key.session("default", "copy", "ada")
        await runtime.bus.send(ForkSession(key=copy, source=source.key, seq=source.seq, at=datetime.now(UTC)))
        await stalled.wait()
        await client.erase_user("ada")
        resume.set()
        writer = next(one for one in runtime.consumers if (one.stream, one.role) == (WORK, "writer"))
        await writer.stop()  # It waits for the fork.
        assert not await streams_with(runtime.store, marker)


@pytest.mark.parametrize("first", [None, "a"])
@pytest.mark.parametrize("second", [None, "a", "b"])
def test_an_erased_sessions_id_starts_afresh_under_any_user(acme, session, marker, first, second):
    acme.turn(session, marker, turn_id="t1", user=first and session + first, system=marker)
    assert acme.erase_session(session).sessions == 1
    reply = acme.turn(session, "Anew.", turn_id="t1", user=second and session + second)
    assert marker not in json.dumps(reply.request) and acme.reply(session, "t1") == reply
    assert acme.erase_user(session + "a").sessions == (second == "a")
    if second != "a":
        assert acme.messages(session).messages == [user("Anew.")] and acme.reference(session, "m1").text == "Anew."


@TARGETS
async def test_an_erasure_that_is_delivered_again_spares_what_came_after_it(acme, beside, session, target):
    names = Names(session, session)
    acme.turn(session, "Before.", user=session)
    task = Erase(key=key_of(target, names), cut=await cutoff_now(beside.store))
    await beside.bus.call(task, Erasure)
    acme.turn(session, "After.", user=session)
    acme.remember(session, "city", "Lives in Lisbon.")
    await beside.bus.call(task, Erasure)
    assert acme.messages(session).messages == [user("After.")] and acme.memories(session).memories


@TARGETS
async def test_an_erasure_that_dies_after_any_write_is_finished_by_its_repeat(
    acme, beside, session, target, monkeypatch
):
    """The first attempt gets one write further each time, until one reaches the end."""
    fuse = Fuse(beside.store, monkeypatch)
    for writes in range(1, 100):
        names, marker = Names(f"{session}-{writes}", f"{session}-{writes}"), f"crash{session}"
        acme.turn(names.session, [user(marker, extra=noise())], user=names.user, mode="append")
        if target == "user":
            acme.remember(names.user, "locker", marker)
        await add_dead_letters(beside, "acme", names, marker)
        task, fuse.writes_left = Erase(key=key_of(target, names), cut=await cutoff_now(beside.store)), writes
        try:
            await erasure.erase(beside.bus, beside.sessions, beside.memories, task)
            break
        except Crash:
            await beside.bus.call(task, Erasure)
    monkeypatch.undo()
    assert 8 < writes < 99 and not await streams_with(beside.store, marker)


async def test_a_blob_that_was_written_ahead_of_a_lost_commit_does_not_stay(acme, beside, session, marker):
    acme.turn(session, "Hello.", mode="append")
    head = await beside.sessions.find("acme", session)
    await beside.store.put_pieces(subjects.blobs(head.key.path, f"{head.seq}-crashed"), marker.encode())
    acme.erase_session(session)
    with pytest.raises(ConflictError):
        await beside.log.append(head.key, "accepted", (marker + noise()).encode(), head.seq)
    assert not await beside.store.subjects(BLOBS, subjects.blobs(head.key.path, ">"))


@TARGETS
async def test_open_and_queued_turns_are_refused_and_do_not_come_back(bare, marker, target):
    """No compressor runs, so one turn stays open with its work queued, and another waits behind it."""
    names = Names("chat", "ada")
    async with running(bare, ["writer", "selector"]) as service, AsyncClient(service.url, retries=0) as client:
        store = service.runtime.store
        turns = [asyncio.ensure_future(client.turn("chat", f"{marker} one", user="ada"))]
        await until(lambda: store.next(HOPS, "fourfold.hops.compressor.>", 0))
        turns.append(asyncio.ensure_future(client.turn("chat", [user(marker, extra=noise())])))
        await until(lambda: store.next(INBOX, ">", 1))

        await erase(client, target, names)

        for refusal in await asyncio.gather(*turns, return_exceptions=True):
            assert "erased" in str(refusal) and not refusal.error.transient
        assert not await store.next(HOPS, "fourfold.hops.compressor.>", 0) and not await streams_with(store, marker)
        async with working(service.runtime, "compressor"):
            assert marker not in json.dumps((await client.turn("chat", QUESTION, user="ada")).request)


@TARGETS
async def test_a_first_turn_that_a_writer_has_in_hand_cannot_start_an_erased_session(
    keyed, acme, beside, session, marker, target, monkeypatch
):
    read, reached, resume = Inbox.read, [], []

    async def stalled(self, address, entry):
        turn = await read(self, address, entry)
        reached.append(entry.seq)
        while not resume:
            await asyncio.sleep(0.01)
        return turn

    monkeypatch.setattr(Inbox, "read", stalled)
    for body in ({"turn_id": "1", "user": session}, {"turn_id": "2"}):
        body |= {"mode": "append", "messages": [user(marker)]}
        await beside.store.append(subjects.turns("acme", session), json.dumps(body).encode())
    await until(lambda: asyncio.sleep(0, reached))
    erase(acme, target, Names(session, session))
    resume.append(True)
    acme.turn(session, "Anew.", mode="append")
    assert acme.messages(session).messages == [user("Anew.")] and not await streams_with(beside.store, marker)


async def test_erasure_under_load_on_two_writers_and_two_indexes_leaves_nothing_older(bare, tmp_path, marker):
    other = bare.model_copy(update={"data": tmp_path / "replica"})
    first = bare.model_copy(update={"data": tmp_path / "first"})
    with in_background(first) as one, in_background(other) as two, Client(one.url) as client:
        for number in range(3):
            client.turn(f"old-{number}", [user(f"The code of my locker is {marker}."), assistant("Noted.")], user="ada")
        stop, seen = asyncio.Event(), []

        async def chatter(url, name):
            async with AsyncClient(url, retries=0) as caller:
                for number in range(10_000):
                    try:
                        reply = await caller.turn(f"{name}-{number // 2}", QUESTION, user="ada")
                        seen.append(marker in json.dumps(reply.request))
                    except FourfoldError as refusal:
                        assert "erased" in str(refusal)
                    if stop.is_set():
                        return

        load = asyncio.gather(*(chatter(url, name) for name, url in enumerate([one.url, two.url] * 2)))
        await until(lambda: asyncio.sleep(0, sum(seen) > 8))
        await asyncio.to_thread(client.erase_user, "ada")
        stop.set()
        await load
        async with running(bare, roles=[], gateway=False) as third:
            assert not await streams_with(third.runtime.store, marker)
        await until(lambda: asyncio.sleep(0.1, not indexed(first.data, marker) and not indexed(other.data, marker)))
        assert not any(marker in recalled(client, Names(f"new-{number}", "ada")) for number in range(4))
