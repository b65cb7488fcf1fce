"""A fan-out on real processes, which are killed or frozen while it runs."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from tests.support.anthropic_server import AnthropicServer, Reply, call
from tests.support.processes import Processes

TASKS = [{"question": f"What is code {n}?", "text": f"The code is {100 + n}."} for n in range(6)]
STALLED = (3, 4, 5)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fan-out")
    with AnthropicServer() as model, Processes(folder, FOURFOLD_ACK_WAIT=1) as processes:
        (nats,) = processes.nats()
        keys = {"FOURFOLD_MODEL_API_KEY": model.key, "FOURFOLD_MODEL_URL": model.url}
        settings = Settings(data=folder / "gateway", nats_url=nats.url, port=0, ack_wait=1)
        with in_background(settings, roles=()) as gateway, Client(gateway.url, retries=0) as client:
            writer = processes.role("writer")
            isolator = processes.role("isolator", FOURFOLD_MODEL="claude-haiku-5-5", **keys)
            processes.wait_ready()
            yield SimpleNamespace(model=model, client=client, writer=writer, isolator=isolator, settings=settings)


def stalling(release):
    """Half of the tasks are answered at once, and the rest on `release`."""

    def script(request):
        n = next(n for n, task in enumerate(TASKS) if task["text"] in request["messages"][0]["content"])
        if n in STALLED:
            release.wait(100)
        return Reply([call("report", status="answered", answer=str(100 + n), quotes=[TASKS[n]["text"]])])

    return script


def commits(stack, session):
    async def read():
        async with connected(stack.settings, stack.settings.nats_url, provisioned=False) as runtime:
            head = await runtime.sessions.find("default", session)
            return [entry.headers["Fourfold-Type"] async for entry in runtime.log.read(head.key.path)] if head else []

    return asyncio.run(read())


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def half_way(stack, session):
    until(lambda: len(stack.model.requests) >= len(TASKS) and commits(stack, session).count("found") == 3)


@pytest.mark.parametrize("victim", ["isolator", "writer"])
def test_exactly_one_joined_result_is_committed_after_a_kill(stack, session, victim):
    release, process = threading.Event(), getattr(stack, victim)
    stack.model.reset(stalling(release))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(stack.client.delegate, session, TASKS, turn_id="t", timeout=100)
        half_way(stack, session)
        process.kill()
        release.set()
        process.start()
        reply = running.result()
    assert [finding.answer for finding in reply.findings] == [str(100 + n) for n in range(6)]
    assert stack.client.delegate(session, TASKS, turn_id="t", timeout=100) == reply
    assert commits(stack, session) == ["accepted", *["found"] * 6, "joined"]


def test_a_missing_subtask_is_named_at_the_deadline_and_its_late_result_changes_nothing(stack, session):
    release = threading.Event()
    stack.model.reset(stalling(release))
    stack.client.delegate(f"{session}-warm-up", TASKS[:1])
    stack.model.reset(stalling(release))
    with ThreadPoolExecutor() as pool:
        running = pool.submit(stack.client.delegate, session, TASKS, turn_id="t", timeout=5)
        half_way(stack, session)
        stack.isolator.pause()
        try:
            reply = running.result()
        finally:
            release.set()
            stack.isolator.resume()
    assert [finding.status for finding in reply.findings] == ["answered"] * 3 + ["timed_out"] * 3
    # The late findings arrive while the next fan-out is open, or just before it.
    after = stack.client.delegate(session, TASKS[::-1])
    assert [finding.answer for finding in after.findings] == [str(105 - n) for n in range(6)]
    assert stack.client.reply(session, "t") == reply
    assert commits(stack, session) == ["accepted", *["found"] * 3, "joined", "accepted", *["found"] * 6, "joined"]
