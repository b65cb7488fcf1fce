"""Nothing may grow faster than its input, and a turn may not grow with its session at all."""

import json
import os
import random
import statistics
import subprocess
import time
from pathlib import Path

from benchmarks import workloads
from benchmarks.harness import Served, compare, served, timed
from tests.support.processes import FOURFOLD


def growth() -> None:
    """Chat turns that search their history, interleaved so that noise falls on both sessions."""
    rng = random.Random(5)
    with served() as service:
        client, taken = service.client, {"short": list[float](), "long": list[float]()}
        for session, exchanges in (("short", 100), ("long", 10_000)):
            history = workloads.chat(exchanges, exchanges)
            for start in range(0, len(history), 200):
                client.turn(session, history[start : start + 200], mode="append", policy={"budget": 4000})
            while client.turn(session, workloads.question(rng), mode="preview").receipt.warnings:
                time.sleep(1)  # The index is still catching up.
        for n in range(300):
            for session, times in taken.items():
                times.append(timed(client.turn, session, workloads.chat(50_000 + n, 1)))
    short, long = map(statistics.median, taken.values())
    compare("A chat turn at 20,000 messages, against 200", long, short, "ms")


def _command(service: Served, *arguments: str | Path) -> float:
    environment = os.environ | {"FOURFOLD_URL": service.client.url, "FOURFOLD_API_KEY": ""}
    return timed(subprocess.run, [FOURFOLD, *arguments], check=True, capture_output=True, env=environment)


def _chores(service: Served, times: int) -> dict[str, float]:
    """Milliseconds for each chore, at `times` the usual size."""
    client, name, folder = service.client, f"size{times}", service.processes.folder
    corpus, transcript = folder / f"{name}-documents.jsonl", folder / f"{name}.json"
    corpus.write_text("\n".join(map(json.dumps, workloads.documents(times, 200 * times))))
    messages = [message for step in workloads.tool_loop(times, 200 * times) for message in step]
    transcript.write_text(json.dumps({"system": workloads.SYSTEM, "tools": workloads.TOOLS, "messages": messages}))
    rng = random.Random(times)

    def remember() -> None:
        for n in range(50 * times):
            client.remember(name, f"fact-{n}", workloads.sentence(rng))
            client.memory_tool(
                name, {"command": "create", "path": f"/memories/{n}.md", "file_text": workloads.sentence(rng)}
            )

    def inspect() -> None:
        for view in ("timeline", "view"):
            client.http.get(f"/v1/sessions/{name}/{view}").raise_for_status()

    return {
        "ingest of 200 documents": _command(service, "ingest", name, corpus),
        "import of 200 turns": _command(
            service, "import", transcript, "--session", name, "--user", name, "--budget", "16000"
        ),
        "replay of them": _command(service, "replay", name),
        "the inspector's first view of them": timed(inspect),
        "100 memory commands": timed(remember),
        "erasure of that user": _command(service, "erase", "--user", name),
    }


def chores() -> None:
    with served() as service:
        service.client.put_documents("warm", workloads.documents(0, 1))
        usual, tenfold = _chores(service, 1), _chores(service, 10)
    for what, ms in usual.items():
        compare(f"Ten times the size, against {what}", tenfold[what], ms, "ms")
