"""Tool-loop turns over NATS beside a bare pipeline on the same server: latency, throughput, and a large ingest."""

import asyncio
import itertools
import json
import statistics
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import nats
import uvloop
from nats.aio.client import Client
from nats.aio.msg import Msg

from benchmarks import workloads
from benchmarks.harness import Served, compare, percentile, served, state, timed
from fourfold_schemas.base import Json

STEPS = 60


class Producer:
    """A backend that publishes a turn and waits for the reply, to Fourfold or to the bare pipeline."""

    def __init__(self, connection: Client) -> None:
        self.connection, self.waiting = connection, dict[str, asyncio.Future[Msg]]()

    @classmethod
    async def connect(cls, url: str) -> "Producer":
        producer = cls(await nats.connect(url))
        for subject in ("fourfold.windows.default.>", "bare.done.>"):
            await producer.connection.subscribe(subject, cb=producer._arrived)
        return producer

    async def _arrived(self, message: Msg) -> None:
        if reply := self.waiting.pop(message.subject.rpartition(".")[2], None):
            reply.set_result(message)

    async def turn(self, bare: bool, session: str, body: Json) -> float:
        id = uuid.uuid4().hex
        data = json.dumps(body | {"turn_id": id} | ({"session": session} if bare else {})).encode()
        reply = self.waiting[id] = asyncio.get_running_loop().create_future()
        started = time.perf_counter()
        await self.connection.publish("bare.hop.0" if bare else f"fourfold.turns.default.{session}", data)
        message = await asyncio.wait_for(reply, 120)
        if not bare and (message.headers or {}).get("Fourfold-Status") != "200":
            raise RuntimeError(message.data)
        return 1000 * (time.perf_counter() - started)

    async def loop(self, bare: bool, steps: list[Json]) -> list[float]:
        session = uuid.uuid4().hex
        return [await self.turn(bare, session, body) for body in steps][1:]


def bodies(seed: int, steps: int = STEPS) -> list[Json]:
    first, *rest = ({"messages": messages} for messages in workloads.tool_loop(seed, steps))
    return [first | {"system": workloads.SYSTEM, "tools": workloads.TOOLS}, *rest]


@contextmanager
def _bare(service: Served, workers: int) -> Iterator[None]:
    command = [sys.executable, "-m", "benchmarks.bare"]
    process = service.processes.start("bare", command, BARE_NATS_URL=service.nats_url, BARE_WORKERS=workers)
    while "ready" not in process.last_words():
        if process.popen.poll() is not None:
            raise RuntimeError(process.last_words())
        time.sleep(0.05)
    yield
    process.kill()


def latency() -> None:
    """Sessions alternate between the two, so that noise falls on both."""

    async def measure(url: str) -> tuple[list[float], list[float]]:
        producer, ours, bare = await Producer.connect(url), list[float](), list[float]()
        await producer.loop(False, bodies(0))
        await asyncio.sleep(3)  # The models load in the background.
        for seed in range(1, 21):
            ours += await producer.loop(False, bodies(seed))
            bare += await producer.loop(True, bodies(seed))
        await producer.connection.close()
        return ours, bare

    with served() as service, _bare(service, workers=1):
        ours, bare = uvloop.run(measure(service.nats_url))
        median = statistics.median(ours)
        compare("Tool-loop turn over NATS, p50, against bare", median, statistics.median(bare), "ms")
        compare("Its p99, against its p50", percentile(ours, 99), median, "ms")
        over_http = [timed(service.client.turn, f"http{n}", **body) for n in range(5) for body in bodies(n)]
        compare("The same through the Python client and HTTP, against NATS", statistics.median(over_http), median, "ms")


def throughput() -> None:
    async def rate(url: str, bare: bool) -> float:
        producer, sessions = await Producer.connect(url), [bodies(seed, 25) for seed in range(200)]
        started = time.perf_counter()
        await asyncio.gather(*(producer.loop(bare, steps) for steps in sessions))
        await producer.connection.close()
        return sum(map(len, sessions)) / (time.perf_counter() - started)

    with served() as service:
        time.sleep(3)
        with _bare(service, workers=64):
            ours, bare = (uvloop.run(rate(service.nats_url, bare)) for bare in (False, True))
    compare("Throughput over 200 busy sessions, against bare", ours, bare, "turns/s")


def interference() -> None:
    async def measure(service: Served) -> tuple[list[float], list[float]]:
        producer, documents = await Producer.connect(service.nats_url), workloads.documents(1, 3000)
        await asyncio.sleep(3)
        quiet = [ms for seed in range(20) for ms in await producer.loop(False, bodies(seed, 25))]
        batches = (service.client.put_documents("large", documents[at : at + 1000]) for at in range(0, 3000, 1000))
        ingest = asyncio.create_task(asyncio.to_thread(timed, list, batches))
        busy: list[float] = []
        for seed in itertools.takewhile(lambda _: not ingest.done(), itertools.count()):
            busy += await producer.loop(False, bodies(seed, 25))
        state("An ingest of 3,000 documents beside those turns", f"{await ingest / 1000:.1f} s")
        await producer.connection.close()
        return quiet, busy

    with served() as service:
        quiet, busy = uvloop.run(measure(service))
    compare("Small turns' p95 during it, against quiet", percentile(busy, 95), percentile(quiet, 95), "ms")
