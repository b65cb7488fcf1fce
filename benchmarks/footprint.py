"""Start-up time, memory, and how work spreads over replicas. Memory is read from /proc, so it needs Linux."""

import asyncio
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from benchmarks.harness import compare, served, state, timed
from benchmarks.messaging import Producer, bodies
from benchmarks.workloads import paragraph, seeded
from fourfold.client import Client
from tests.support.processes import FOURFOLD, WORKERS, Processes, get

_SERVE_IMPORTS = "import fourfold.service, fourfold.wiring.gateway, fourfold.wiring.search"


def _run(*command: str) -> float:
    return timed(subprocess.run, command, check=True, capture_output=True)


def start() -> None:
    def serve() -> float:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            with subprocess.Popen(
                [FOURFOLD, "serve", "--data", folder, "--port", "0"], stdout=subprocess.PIPE
            ) as process:
                if b"ready" not in process.stdout.readline():
                    raise RuntimeError("serve did not start.")
                taken = time.perf_counter() - started
                process.terminate()
        return 1000 * taken

    python = sys.executable
    rounds = [
        (
            _run(FOURFOLD, "--help"),
            _run(python, "-c", "import pydantic, typer"),
            serve(),
            _run(python, "-c", _SERVE_IMPORTS),
        )
        for _ in range(7)
    ]
    help, floor, ready, imports = map(statistics.median, zip(*rounds, strict=True))
    compare("fourfold --help, against importing pydantic and typer", help, floor, "ms")
    compare("serve until ready, against its imports", ready, imports, "ms")


def resident(pid: int) -> float:
    """Megabytes of a process and its children."""
    children = [
        int(child) for task in Path(f"/proc/{pid}/task").glob("*/children") for child in task.read_text().split()
    ]
    kilobytes = re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return (int(kilobytes[1]) if kilobytes else 0) / 1024 + sum(map(resident, children))


async def _sessions(url: str, seeds: range, steps: int) -> None:
    producer, places = await Producer.connect(url), asyncio.Semaphore(32)

    async def play(seed: int) -> None:
        async with places:
            await producer.loop(False, bodies(seed, steps))

    await asyncio.gather(*map(play, seeds))
    await producer.connection.close()


def memory() -> None:
    with served() as service:
        sizes = []
        for seeds in (range(5000), range(5000, 10_000)):
            uvloop.run(_sessions(service.nats_url, seeds, 1))
            sizes.append(resident(service.process.popen.pid))
    compare("serve with its NATS after 10,000 sessions, against 5,000", sizes[1], sizes[0], "MB")


def replicas() -> None:
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as processes:
        (node,) = processes.nats()
        processes.provision()
        pairs = {role: [processes.role(role) for _ in range(2)] for role in WORKERS}
        gateway = processes.role("gateway")
        processes.wait_ready()
        uvloop.run(_sessions(node.url, range(400), 20))
        with Client(f"http://127.0.0.1:{gateway.port}") as client:
            for seed in range(10):
                tasks = [{"question": "Which vendor?", "text": paragraph(seeded(seed, n))} for n in range(16)]
                client.delegate(f"fan-out-{seed}", tasks)
        for role, pair in pairs.items():
            pattern = rf'fourfold_move_seconds_count{{[^}}]*"{role}"[^}}]*}} (\S+)'
            counts = [int(float(re.search(pattern, get(replica.port, "/metrics")[1])[1])) for replica in pair]
            state(f"Deliveries to each of two {role}s", " and ".join(f"{count:,}" for count in counts))
        largest = max(resident(writer.popen.pid) for writer in pairs["writer"])
    state("A writer after 400 sessions of 20 steps", f"{largest:.0f} MB")
