"""make chaos: three NATS nodes and two replicas of each role, under load, while processes are killed and paused."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.faults import shuffled_plan
from tests.chaos.history import check
from tests.chaos.run import run
from tests.chaos.soak import soak

parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
parser.add_argument("--turns", type=int, default=10_000)
parser.add_argument("--sessions", type=int, default=200)
parser.add_argument("--faults", type=int, default=50)
parser.add_argument("--seed", type=int, default=1, help="fixes the conversations and the order of faults")
parser.add_argument("--seconds", type=float, default=3600, help="give up after this long")
parser.add_argument("--ack-wait", type=float, default=3)
parser.add_argument("--nats-server", dest="binary", type=Path, help="the program to test")
parser.add_argument("--soak", type=float, metavar="MINUTES", help="run `serve` without faults, and watch its memory")
options = vars(parser.parse_args())

folder, started = Path(tempfile.mkdtemp(prefix="fourfold-chaos-")), time.monotonic()
print(f"Logs are in {folder}, and stay there if the run fails.", flush=True)
if minutes := options.pop("soak"):
    summary, problems = asyncio.run(soak(folder, minutes, options["seed"]))
else:
    history = asyncio.run(run(folder, shuffled_plan(options.pop("faults"), options["seed"]), **options))
    summary = f"{len(history.faults)} faults in {time.monotonic() - started:.0f} s: {history.summary()}"
    problems = check(history)
print(f"{summary}, {len(problems)} problems")
if problems:
    sys.exit("\n".join(problems[:50]))
shutil.rmtree(folder)
