"""The delivery layer and the log, on a real server, with roles started and stopped by hand."""

import asyncio
import base64
from contextlib import asynccontextmanager, suppress

import pytest

from fourfold.adapters.jetstream.bodies import FORMAT, unpacked
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.delivery import CAUSE, Consumer
from fourfold.adapters.jetstream.dispatch import MAX_ATTEMPTS, Dispatcher, Route
from fourfold.adapters.jetstream.inbox import submit
from fourfold.adapters.jetstream.sessions import Sessions
from fourfold.adapters.jetstream.streams import DEAD, HOPS, INBOX, LOG, PARCELS, WORK, provision
from fourfold.adapters.jetstream.transcript import messages_after
from fourfold.service import running
from fourfold.settings import Settings
from fourfold.wiring.roles import working
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import Reply, Turn
from fourfold_schemas.work import Task
from tests.support.messages import assistant, unmarked, user

KEY = Key.session("default", "s", None)


class Chore(Task):
    worker, topic = "isolator", "chore"
    text: str = ""


@pytest.fixture
async def runtime(tmp_path):
    settings = Settings(data=tmp_path, ack_wait=0.3, turn_timeout=20, concurrency=4)
    async with running(settings, roles=(), gateway=False) as service:
        yield service.runtime


@asynccontextmanager
async def chores(runtime, handle):
    dispatcher = Dispatcher(runtime.bus, "isolator", [Route(Chore, handle)], runtime.settings)
    async with Consumer(runtime.broker, runtime.settings, WORK, "isolator", dispatcher):
        yield


@asynccontextmanager
async def pipeline(runtime):
    async with working(runtime, "writer"), working(runtime, "selector"), working(runtime, "compressor"):
        yield


async def play(runtime, *messages, **fields):
    turn = Turn(messages=list(messages), **fields)
    return (await submit(runtime.bus, runtime.settings, "default", "s", turn)).parsed(Reply)


async def stored(runtime):
    return [message.published async for message in messages_after(runtime.sessions, KEY, 0)]


async def emptied(runtime, stream):
    async with asyncio.timeout(10):
        while await runtime.store.subjects(stream, ">"):
            await asyncio.sleep(0.02)


async def test_a_failing_task_is_retried_and_then_becomes_a_dead_letter(runtime):
    attempts = []

    async def fail(task):
        attempts.append(task)
        raise KeyError("secret")

    async with chores(runtime, fail):
        with pytest.raises(FourfoldError, match="internal: The isolator failed with KeyError"):
            await runtime.bus.call(Chore(key=KEY), Chore)
        await emptied(runtime, WORK)
    assert len(attempts) == MAX_ATTEMPTS
    assert (await runtime.store.next(DEAD, ">", 0)).headers[CAUSE] == "KeyError"


async def test_a_slow_task_runs_once_and_a_stop_waits_for_it(runtime):
    events, started = [], asyncio.Event()

    async def slow(task):
        events.append("started")
        started.set()
        await asyncio.sleep(4 * runtime.settings.ack_wait)
        events.append("finished")

    async with chores(runtime, slow), chores(runtime, slow):
        await runtime.bus.send(Chore(key=KEY), id="same")
        await runtime.bus.send(Chore(key=KEY), id="same")
        await started.wait()
    assert events == ["started", "finished"]
    await emptied(runtime, WORK)


async def test_a_large_task_and_its_reply_travel_whole_and_leave_nothing_behind(runtime):
    async def echo(task):
        return task

    task = Chore(key=KEY, text="é" * 1_500_000)
    async with chores(runtime, echo):
        assert await runtime.bus.call(task, Chore) == task
        await emptied(runtime, PARCELS)


async def test_a_dead_worker_ends_in_a_typed_failure_and_the_same_id_tries_again(runtime):
    async with working(runtime, "writer"):
        for mode, kept in (("preview", False), ("window", True)):
            with pytest.raises(FourfoldError) as raised:
                await play(runtime, user("Hello"), turn_id="t", mode=mode, timeout=1.5)
            error = raised.value.error
            assert (error.type, error.stored, error.transient) == ("deadline_exceeded", kept, True)
        async with working(runtime, "selector"), working(runtime, "compressor"):
            await submit(runtime.bus, runtime.settings, "default", "warm", Turn(messages=[user("Hello")]))
            reply = await play(runtime, user("Hello"), turn_id="t", timeout=1.5)
            assert unmarked(reply.request["messages"]) == [user("Hello")]
            await emptied(runtime, INBOX)
    assert await stored(runtime) == [user("Hello")]


async def test_a_process_with_no_cache_reads_the_same_state_from_the_last_checkpoint(runtime):
    async with pipeline(runtime):
        await play(runtime, user("Start"), system="Be brief.", policy={"budget": 900, "recall": "off"})
        for n in range(25):
            await play(runtime, assistant("word " * 80), user(f"next {n}"))
    warm, cold = await runtime.sessions.head(KEY), await Sessions(runtime.log, 2**20).head(KEY)
    assert cold.state == warm.state and cold.state.prompt.system == "Be brief."
    assert cold.start > 1 and cold.commits < 20


async def test_provisioning_keeps_limits_and_a_replaced_inbox_loses_no_turn(runtime):
    js = runtime.connection.jetstream()
    async with pipeline(runtime):
        await play(runtime, user("one"))
    await js.update_stream((await js.stream_info(LOG)).config.evolve(max_bytes=10**8))
    await js.delete_stream(INBOX)
    assert not await runtime.ready()
    await provision(runtime.connection, runtime.settings, update=True)
    async with pipeline(runtime):
        await play(runtime, user("two"))
    assert await stored(runtime) == [user("one"), user("two")]
    assert (await js.stream_info(LOG)).config.max_bytes == 10**8


async def test_a_hop_that_nats_forgot_is_sent_again_from_the_commit(runtime):
    """A server that starts again has lost the stream in memory, with its consumers."""
    async with working(runtime, "writer"), working(runtime, "selector"):
        turn = asyncio.ensure_future(play(runtime, user("one")))
        while not await runtime.store.next(HOPS, "fourfold.hops.compressor.>", 0):
            await asyncio.sleep(0.02)
        await runtime.connection.jetstream().delete_stream(HOPS)
        while not await runtime.ready():
            await asyncio.sleep(0.05)
        async with working(runtime, "compressor"):
            assert unmarked((await turn).request["messages"]) == [user("one")]
    assert await stored(runtime) == [user("one")]


async def test_a_turn_writes_only_to_the_inbox_and_the_log_on_disk(runtime):
    async with pipeline(runtime):
        await play(runtime, user("one"))
        before = await written_to_disk(runtime)
        await play(runtime, assistant("Yes?"), user("two"))
        after = await written_to_disk(runtime)
    assert {name: after[name] - seq for name, seq in before.items() if after[name] != seq} == {INBOX: 1, LOG: 2}


async def written_to_disk(runtime):
    streams = await runtime.connection.jetstream().streams_info()
    return {one.config.name: one.state.last_seq for one in streams if one.config.storage == "file"}


async def test_a_stop_that_comes_together_with_a_reply_is_not_lost(runtime, monkeypatch):
    request = runtime.connection.request

    async def dropping(*args, **options):
        """What `asyncio.wait_for` does before Python 3.12."""
        reply = await request(*args, **options)
        reading.cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(0)
        return reply

    monkeypatch.setattr(runtime.connection, "request", dropping)
    reading = asyncio.ensure_future(runtime.store.last(LOG, "fourfold.log.>"))
    await asyncio.wait([reading])
    assert reading.cancelled()


async def test_commits_that_were_stored_as_plain_json_open_beside_compressed_ones(runtime, monkeypatch):
    async def plain(data):
        return data, {}

    async with pipeline(runtime):
        with monkeypatch.context() as patch:
            patch.setattr("fourfold.adapters.jetstream.log.packed", plain)
            await play(runtime, user("one"), system="word " * 100_000, policy={"budget": 900_000})
        await play(runtime, assistant("Yes?"), user("two"))
    formats = [FORMAT in entry.headers async for entry in runtime.log.read(KEY.path)]
    assert formats == [False, False, True, True]
    warm, cold = await runtime.sessions.head(KEY), await Sessions(runtime.log, 2**20).head(KEY)
    assert cold.state == warm.state and await stored(runtime) == [user("one"), assistant("Yes?"), user("two")]


async def test_a_body_that_was_stored_in_format_2_still_opens():
    body = base64.b64decode("KLUv/SBjzQAAEH19BwB4HCiv4GzJH6DB0hkDwDMCo+MZCA==")
    assert await unpacked(body, {FORMAT: "2/99"}) == (
        b'{"version":1,"release":"0.2.0","event":{"type":"windowed","basis":1,"answers":{}},"redacted":false}'
    )
    with pytest.raises(FourfoldError, match="Upgrade every role"):
        await unpacked(body, {FORMAT: "3/99"})


async def test_a_window_is_the_same_when_it_is_handed_over_and_when_it_comes_through_nats(runtime):
    message = user([{"type": "text", "text": "Grüße 😀"}, {"type": "unheard_of", "number": 10**30}])
    async with pipeline(runtime):
        handed = await play(runtime, message, turn_id="t")
        turn = Turn(messages=[message], turn_id="t")
        sent = await submit(Bus(runtime.store), runtime.settings, "default", "s", turn)
    assert isinstance(sent.content, bytes) and sent.parsed(Reply) == handed
    assert await sent.window() == handed.request and str(10**30) in str(handed.request)
