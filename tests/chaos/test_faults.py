"""Once and in order, with real processes killed under load. `make chaos` is the long form."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count
from threading import Semaphore

import pytest

from fourfold.client import Client
from fourfold_schemas.errors import FourfoldError
from tests.chaos.history import check
from tests.chaos.run import run
from tests.support.processes import Processes

pytestmark = pytest.mark.timeout(400)


async def test_no_turn_is_lost_doubled_or_reordered_while_writers_and_the_leader_are_killed(tmp_path):
    plan = [("kill", "writer"), ("pause", "writer"), ("kill", "leader"), ("kill", "writer"), ("kill", "compressor")]
    replicas = {"writer": 2, "selector": 1, "compressor": 1, "isolator": 1, "gateway": 1}
    history = await run(tmp_path, plan, turns=100, sessions=4, seed=1, seconds=300, ack_wait=1, replicas=replicas)
    assert check(history) == []


def test_every_session_carries_on_after_serve_is_killed(tmp_path):
    sessions, answered = [f"s{number}" for number in range(4)], Semaphore(0)

    def send(client, session, number):
        return client.turn(session, f"Message {number}", turn_id=f"t{number}")

    def talk_until_cut_off(session):
        replies = []
        with Client(url, retries=0) as client, suppress(FourfoldError):
            for number in count():
                replies.append(send(client, session, number))
                answered.release()
        return replies

    with Processes(tmp_path, FOURFOLD_ACK_WAIT=1) as processes, ThreadPoolExecutor(len(sessions)) as pool:
        serve = processes.role("serve").wait_ready()
        url = f"http://127.0.0.1:{serve.port}"
        talks = pool.map(talk_until_cut_off, sessions)
        progressed = all(answered.acquire(timeout=60) for _ in range(30))
        serve.kill()
        before = dict(zip(sessions, talks, strict=True))
        assert progressed
        serve.start()
        serve.wait_ready()
        with Client(url) as client:
            for session, replies in before.items():
                # The answered turns repeat their replies, the one cut off completes, and a new one follows it.
                after = [send(client, session, number) for number in range(len(replies) + 2)]
                assert after[:-2] == replies
                stored = [message["content"] for message in client.messages(session).messages]
                assert stored == [f"Message {number}" for number in range(len(after))]
                assert all(text in str(after[-1].request) for text in stored)
