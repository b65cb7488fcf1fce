"""`python -m benchmarks [NAME...] [--transcripts FOLDER]`, which `make bench` runs with the peers installed."""

import argparse
import os
import platform
from functools import partial
from pathlib import Path

from benchmarks import (
    drop_ins,
    edits,
    fanout,
    files,
    footprint,
    languages,
    large,
    memory,
    messaging,
    overview,
    peers,
    quality,
    replay,
    rules,
    scaling,
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure Fourfold beside its peers.")
    parser.add_argument("names", nargs="*", help="All by default.")
    parser.add_argument("--transcripts", type=Path, help="A folder of your own transcripts, for `agents`.")
    parser.add_argument("--budget", type=int, default=8000, help="The budget for `agents`.")
    arguments = parser.parse_args()
    benchmarks = {
        "latency": messaging.latency,
        "throughput": messaging.throughput,
        "interference": messaging.interference,
        "large": large.windows,
        "sessions": large.sessions,
        "disk": large.disk,
        "proxy": peers.proxy,
        "drop-ins": drop_ins.main,
        "recall": peers.recall,
        "growth": scaling.growth,
        "rules": rules.main,
        "chores": scaling.chores,
        "edits": edits.main,
        "start": footprint.start,
        "footprint": footprint.memory,
        "memory": memory.main,
        "replicas": footprint.replicas,
        "fanout": fanout.main,
        "replay": replay.main,
        "inspector": partial(replay.main, inspector=True),
        "overview": overview.main,
        "agents": partial(quality.agents, arguments.transcripts, arguments.budget),
        "files": files.main,
        "languages": languages.main,
        "facts": quality.facts,
    }
    if unknown := set(arguments.names) - set(benchmarks):
        parser.error(f"There is no benchmark {min(unknown)}. Choose from {', '.join(benchmarks)}.")
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for name in arguments.names or (["agents"] if arguments.transcripts else benchmarks):
        benchmarks[name]()


main()
