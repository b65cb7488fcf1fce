"""Places, tries and quotas, on a real server."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest

from fourfold.adapters.jetstream import dispatch
from fourfold.adapters.jetstream.attempts import MAX_DEATHS, Attempts
from fourfold.adapters.jetstream.delivery import CAUSE, Consumer
from fourfold.adapters.jetstream.dispatch import Dispatcher, Route
from fourfold.adapters.jetstream.inbox import submit
from fourfold.adapters.jetstream.streams import DEAD, INBOX, PARCELS, WORK
from fourfold.service import running
from fourfold.settings import Settings
from fourfold.wiring.roles import working
from fourfold_schemas.documents import CatchUp, Indexed
from fourfold_schemas.subjects import Key
from fourfold_schemas.turns import Turn
from fourfold_schemas.work import Task
from tests.support.messages import noise, user


class Chore(Task):
    worker, topic = "isolator", "chore"


def chore(tenant):
    return Chore(key=Key.session(tenant, "s", None))


@pytest.fixture
async def service(tmp_path):
    shares = {"concurrency": 8, "tenant_queued": 3, "in_hand_mb": 1, "tenant_storage_mb": 1}
    settings = Settings(data=tmp_path, port=0, ack_wait=0.2, api_keys="a:a,b:b", **shares)
    async with running(settings, roles=()) as service:
        yield service


@pytest.fixture
async def http(service):
    async with httpx2.AsyncClient(base_url=f"{service.url}/v1", trust_env=False, timeout=60) as http:
        yield http


@asynccontextmanager
async def chores(runtime, handle, slow=False):
    dispatcher = Dispatcher(runtime.bus, "isolator", [Route(Chore, handle, slow)], runtime.settings)
    async with Consumer(runtime.broker, runtime.settings, WORK, "isolator", dispatcher):
        yield


def indexing(runtime):
    async def indexed(task):
        return Indexed()

    selector = Dispatcher(runtime.bus, "selector", [Route(CatchUp, indexed)], runtime.settings)
    return Consumer(runtime.broker, runtime.settings, WORK, "selector", selector)


async def until(holds):
    while not await holds():
        await asyncio.sleep(0.02)


async def stored(runtime, stream, pattern=">"):
    return sum((await runtime.store.subjects(stream, pattern)).values())


def photo(size):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": noise(size)}}


async def append(http, tenant, session, size=10):
    body = {"mode": "append", "messages": [user([photo(size)])]}
    return await http.post(f"/sessions/{session}/turns", json=body, headers={"x-fourfold-key": tenant})


@pytest.mark.parametrize("slow", [False, True])
async def test_a_tenants_backlog_leaves_places_for_others_and_waiting_spends_no_retry(service, monkeypatch, slow):
    monkeypatch.setattr(dispatch, "LATER_SECONDS", 0.01)
    monkeypatch.setattr("fourfold.adapters.jetstream.delivery.LATER_SECONDS", 0.01)
    runtime, release, tries = service.runtime, asyncio.Event(), []

    async def handle(task):
        if task.key.tenant == "a":
            await release.wait()
            tries.append(task)
            if len(tries) <= 12:
                raise KeyError
        return task

    async def bounced():
        info = await runtime.store.api(f"CONSUMER.INFO.{WORK}.isolator", {})
        return info["delivered"]["consumer_seq"] > 12 * 2 * dispatch.MAX_ATTEMPTS

    monkeypatch.setattr("fourfold.adapters.jetstream.delivery.backoff", lambda _: 0.05)
    async with chores(runtime, handle, slow):
        calls = asyncio.gather(*(runtime.bus.call(chore("a"), Chore) for _ in range(12)))
        await until(bounced)
        assert await runtime.bus.call(chore("b"), Chore) == chore("b")
        release.set()
        assert await calls == [chore("a")] * 12


async def die_on(runtime, stream, times):
    """Leave what processes leave that die with the stream's first message in hand."""
    entry, tries = await runtime.store.next(stream, ">", 0), []
    for _ in range(times):
        tries.append(Attempts(runtime.store, stream).trying(entry, again=True))
        await tries[-1].__aenter__()
    return tries


@pytest.mark.parametrize(("deaths", "handled"), [(MAX_DEATHS, 1), (MAX_DEATHS + 1, 0)])
async def test_a_task_that_keeps_killing_its_process_is_set_aside(service, deaths, handled):
    runtime, seen = service.runtime, []

    async def handle(task):
        seen.append(task)

    await runtime.bus.send(chore("a"))
    first = await runtime.connection.jetstream().pull_subscribe_bind("isolator", WORK)
    await first.fetch(1)
    dying = await die_on(runtime, WORK, deaths)
    async with chores(runtime, handle):
        while await stored(runtime, WORK):
            await asyncio.sleep(0.02)
    assert (len(seen), await stored(runtime, DEAD), len(dying)) == (handled, 1 - handled, deaths)


async def test_a_turn_that_keeps_killing_the_writer_is_set_aside_and_its_session_goes_on(service, http):
    runtime = service.runtime
    killer = asyncio.create_task(append(http, "a", "s"))
    await until(lambda: stored(runtime, INBOX))
    dying = await die_on(runtime, INBOX, MAX_DEATHS)
    await asyncio.sleep(runtime.settings.ack_wait)
    async with working(runtime, "writer"):
        assert [(await killer).status_code, (await append(http, "a", "s")).status_code] == [500, 200]
    assert dying and (await runtime.store.next(DEAD, ">", 0)).headers[CAUSE] == "ProcessKilled"


async def test_a_waiting_turn_is_stored_once_though_it_is_sent_again(service):
    runtime = service.runtime
    turn = Turn(turn_id="t", mode="append", messages=[user("-" * 300_000)])
    first = asyncio.create_task(submit(runtime.bus, runtime.settings, "a", "s", turn))
    await until(lambda: stored(runtime, INBOX))
    again = asyncio.create_task(submit(runtime.bus, runtime.settings, "a", "s", turn))
    await asyncio.sleep(4 * runtime.settings.ack_wait)
    assert (await stored(runtime, INBOX), await stored(runtime, PARCELS)) == (1, 1)
    async with working(runtime, "writer"):
        assert [(await reply).status for reply in (first, again)] == [200, 200]


async def test_the_gateway_refuses_a_tenant_past_its_bytes_or_its_requests_and_no_other(service, http):
    runtime, held = service.runtime, []

    async def hold(tenant, size):
        held.append(asyncio.create_task(append(http, tenant, len(held), size)))
        while await stored(runtime, INBOX) < len(held):
            assert not held[-1].done()
            await asyncio.sleep(0.02)

    upload = {"documents": [{"id": "a", "text": "-" * 600_000}]}
    uploading = asyncio.create_task(http.put("/collections/c/documents", json=upload, headers={"x-fourfold-key": "b"}))
    await until(lambda: stored(runtime, WORK))
    await hold("a", 500_000)
    refused = [await append(http, "a", "large", 5_000_000)]
    await hold("a", 10)
    await hold("a", 10)
    refused.append(await append(http, "a", "many"))
    await hold("b", 300_000)
    assert [(one.status_code, one.headers["retry-after"]) for one in refused] == [(429, "1")] * 2
    async with working(runtime, "writer"):
        assert {reply.status_code for reply in await asyncio.gather(*held)} == {200}
        assert (await append(http, "a", "after", 500_000)).status_code == 200
    async with indexing(runtime):
        assert (await uploading).status_code == 200


async def test_a_tenant_past_its_quota_stores_nothing_until_it_erases_something(service, http):
    async def becomes(status):
        while (reply := await append(http, "a", "small")).status_code != status:
            await asyncio.sleep(0.05)
        return reply

    runtime, key = service.runtime, {"x-fourfold-key": "a"}
    async with working(runtime, "writer"), indexing(runtime):
        assert (await append(http, "a", "large", 1_500_000)).status_code == 200
        assert "storage quota is 1 MB" in (await becomes(403)).text
        assert (await http.put("/users/u/memories/k", json={"text": "A"}, headers=key)).status_code == 403
        assert (await append(http, "b", "small")).status_code == 200
        assert (await http.delete("/sessions/large", headers=key)).json()["sessions"] == 1
        await becomes(200)
