"""make chaos: three NATS nodes and two replicas of each worker, under load, while processes are killed and paused."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos.faults import shuffled_plan
from tests.chaos.history import check
from tests.chaos.run import run

parser = argparse.ArgumentParser(prog="make chaos ARGS=", description=__doc__)
parser.add_argument("--turns", type=int, default=10_000)
parser.add_argument("--sessions", type=int, default=200)
parser.add_argument("--faults", type=int, default=50)
parser.add_argument("--seed", type=int, default=1, help="fixes the conversations and the order of faults")
parser.add_argument("--seconds", type=float, default=1800, help="give up after this long")
parser.add_argument("--ack-wait", type=float, default=3)
parser.add_argument("--nats-server", dest="binary", type=Path, help="the program to test")
options = vars(parser.parse_args())

folder, started = Path(tempfile.mkdtemp(prefix="fourfold-chaos-")), time.monotonic()
print(f"Logs are in {folder}, and stay there if the run fails.", flush=True)
history = asyncio.run(run(folder, shuffled_plan(options.pop("faults"), options["seed"]), **options))
turns = [turn for session in history.sessions for turn in session.turns]
outcomes = Counter((turn.recorded or {}).get("error", {}).get("type", "window") for turn in turns if turn.recorded)
rewrites = sum((turn.recorded or {}).get("receipt", {}).get("rewritten", False) for turn in turns)
problems = check(history)
print(
    f"{len(turns)} turns over {len(history.sessions)} sessions through {len(history.faults)} faults"
    f" in {time.monotonic() - started:.0f} s: {dict(outcomes)}, {rewrites} rewrites, {len(problems)} problems"
)
if problems:
    sys.exit("\n".join(problems[:50]))
shutil.rmtree(folder)
