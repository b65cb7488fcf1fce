"""What the benchmarks share: a real `fourfold serve`, clocks, and the report's rows."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fourfold.client import Client
from tests.support.processes import Process, Processes


@dataclass(frozen=True)
class Served:
    processes: Processes
    process: Process
    client: Client
    nats_url: str
    data: Path


@contextmanager
def served(**settings: object) -> Iterator[Served]:
    """`fourfold serve` on its defaults, in a process and a folder of its own."""
    with tempfile.TemporaryDirectory() as folder, Processes(folder) as processes:
        data = Path(folder) / "data"
        process = processes.role("serve", FOURFOLD_DATA=data, **settings).wait_ready()
        with Client(f"http://127.0.0.1:{process.port}") as client:
            yield Served(processes, process, client, (data / "nats" / "nats.url").read_text(), data)
        process.stop()


def timed(work: Callable[..., object], *args: object, **kwargs: object) -> float:
    """Milliseconds."""
    started = time.perf_counter()
    work(*args, **kwargs)
    return 1000 * (time.perf_counter() - started)


def percentile(values: Sequence[float], rank: int) -> float:
    return statistics.quantiles(values, n=100)[rank - 1]


def compare(what: str, ours: float, other: float, unit: str) -> None:
    print(f"{what:<66}{ours:>9,.1f} against {other:>8,.1f} {unit:<8}{ours / other:>6.2f}x", flush=True)


def state(what: str, value: str) -> None:
    print(f"{what:<66}{value}", flush=True)
