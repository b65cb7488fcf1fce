import asyncio
import threading
import time
from collections import Counter
from functools import partial

import pytest

from fourfold.adapters.places import Places
from fourfold.core import offload
from fourfold.core.offload import on_thread
from fourfold.core.text.tokens import count


async def served(places, wishes):
    order = []

    async def work(tenant, size):
        async with places.hold(tenant, size):
            order.append(tenant)
            await asyncio.sleep(0)

    await asyncio.gather(*(work(*wish) for wish in wishes))
    return "".join(order)


async def test_tenants_take_turns_however_much_one_has_queued():
    assert await served(Places(1), [(tenant, 1) for tenant in "aaaaabbc"]) == "aabcabaa"


async def test_large_work_is_not_overtaken_for_ever():
    order = await served(Places(4), [("a", 1), ("b", 99), *[("a", 1)] * 20])
    assert order.index("b") == 1


async def test_a_tenant_at_its_share_leaves_room_for_others():
    places = Places(3, each=2)
    assert [places.take(tenant) for tenant in "aaabb"] == [True, True, False, True, False]


@pytest.mark.parametrize("granted", [False, True])
async def test_a_cancelled_wait_leaks_no_place(granted):
    places = Places(1)
    assert places.take("a")
    waiter = asyncio.create_task(served(places, [("b", 1)]))
    while not places.waiting("b"):
        await asyncio.sleep(0)
    waiter.cancel()
    if granted:
        places.give("a")
    await asyncio.wait([waiter])
    if not granted:
        places.give("a")
    assert places.take("c") and not places.take("d") and not places.waiting()


async def test_work_on_a_thread_ends_when_its_caller_is_cancelled():
    started, ended = threading.Event(), threading.Event()

    def count_for_long():
        started.set()
        try:
            for _ in range(10**8):
                count("word")
        finally:
            ended.set()

    caller = asyncio.create_task(on_thread(None, count_for_long))
    await asyncio.to_thread(started.wait)
    caller.cancel()
    assert await asyncio.to_thread(ended.wait, 20)


async def test_long_work_takes_turns_on_the_cores_and_short_work_passes_it(monkeypatch):
    monkeypatch.setattr(offload, "FREE_SECONDS", 0.01)
    monkeypatch.setattr(offload, "SLICE_SECONDS", 0.01)
    cores, steps = Places(1), Counter()
    offload.machine.set(offload.Machine(Places(8), cores))

    def long(name):
        while True:
            count("word")
            steps[name] += 1
            time.sleep(0.001)

    assert cores.take("another")
    callers = [asyncio.create_task(on_thread(None, partial(long, name))) for name in "ab"]
    while cores.waiting() < 2:
        await asyncio.sleep(0.01)
    paused = steps.copy()
    assert await on_thread(None, lambda: "quick") == "quick"
    await asyncio.sleep(0.05)
    assert all(steps[name] <= paused[name] + 1 for name in "ab")
    cores.give("another")
    while not all(steps[name] > paused[name] + 20 for name in "ab"):
        await asyncio.sleep(0.01)
    for caller in callers:
        caller.cancel()
    await asyncio.wait(callers)
