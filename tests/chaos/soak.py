"""The same load without faults, in rounds against one `serve`, whose memory must level off."""

import asyncio
import statistics
import time

import nats

from tests.chaos.audit import read_back
from tests.chaos.errands import Errands
from tests.chaos.history import History, check
from tests.chaos.load import Load
from tests.chaos.model import stand_in
from tests.support.processes import Processes, megabytes

ROUND_TURNS, ROUND_SESSIONS = 400, 10
MAX_GROWTH = 1.1
"""Of the last quarter's median over the second's. Caches fill during the first."""


async def soak(folder, minutes, seed):
    """Gives a summary, and the problems."""
    samples, problems, turns = [], [], 0
    with stand_in() as (model, settings), Processes(folder, **settings) as processes:
        serve = processes.role("serve").wait_ready()
        url, end = (folder / serve.name / "nats/nats.url").read_text(), time.monotonic() + 60 * minutes

        async def sample():
            while True:
                samples.append(megabytes(serve.popen.pid))
                await asyncio.sleep(1)

        sampling = asyncio.create_task(sample())
        async with await nats.connect(url) as client, asyncio.timeout(60 * minutes + 600):
            while time.monotonic() < end:
                history = History(ROUND_TURNS, 0)
                load = Load(history, 1000 * seed + turns // ROUND_TURNS, patience=30)
                load.allowed = ROUND_TURNS
                errands = Errands(load, [f"http://127.0.0.1:{serve.port}"], model.key)
                await asyncio.gather(load.run(client, ROUND_SESSIONS, at_once=8), errands.run())
                await read_back(history, url)
                problems, turns = problems + check(history), turns + ROUND_TURNS
                print(f"{turns} turns: {samples[-1]:.0f} MB, {len(problems)} problems, {history.summary()}", flush=True)
        sampling.cancel()
        problems += [f"refused by the model: {reason}" for reason in model.rejected]
    quarters = [statistics.median(samples[n * len(samples) // 4 : (n + 1) * len(samples) // 4]) for n in range(4)]
    problems += ["memory grows"] * (quarters[3] > MAX_GROWTH * quarters[1])
    sizes = ", ".join(f"{size:.0f}" for size in quarters)
    return f"{turns} turns in {minutes:g} minutes: {sizes} MB by quarter, and {max(samples):.0f} at most", problems
