"""`fourfold replay`, and the inspector's routes, on a log and on one ten times as long."""

import asyncio
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fourfold.client.inspection import Inspector
from fourfold.core.window.attachments import sized
from fourfold.replay.export import Chain, Export
from fourfold_schemas.log import Commit
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.subjects import Key
from tests.isolator.materials import handbook
from tests.support.messages import assistant, call, result, user
from tests.support.offline import NOW, Offline
from tests.support.processes import FOURFOLD

TURNS, BUDGET = 10_000, 8000


def tool_loop(n, rng):
    """A call and a JSON result of about 150 tokens, with a word from the user every fifth turn."""
    items = [{"sku": f"SK-{rng.randrange(10**5):05}", "price": rng.randrange(10**4) / 100} for _ in range(4)]
    order = json.dumps({"id": f"ORD-{n:06}", "items": items, "memo": handbook(1, "", seed=n)})
    if n % 5 == 0:
        return [assistant("That one is in order."), user(f"Now look at ORD-{n + 1:06}, please.")], Selection()
    return [assistant([call(f"c{n}", order=f"ORD-{n:06}")]), user([result(f"c{n}", order)])], Selection()


def chat(n, rng):
    """Two messages of about 40 tokens, and ten recalled candidates. Every fifth turn, two of them are strong."""
    strong = 0 if n % 5 else 2
    hits = (
        Hit(id=f"h{k}", n=2 * k + 1, text=handbook(1, "", seed=k), tokens=0, score=1 / rank, strong=rank <= strong)
        for rank, k in enumerate(rng.sample(range(n), min(n, 10)), 1)
    )
    messages = [assistant(handbook(1, "", seed=-n)), user(handbook(1, "", seed=n))]
    return messages, Selection(history=tuple(map(sized, hits)))


def write(workload, budget, turns, file):
    session, rng, chain = Offline(), random.Random(0), Chain()
    tools = [{"name": "look", "input_schema": {"type": "object"}}] if workload is tool_loop else []
    session.turn([user("Go through my orders.")], system=handbook(5), tools=tools, policy={"budget": budget})
    for n in range(1, turns):
        messages, selection = workload(n, rng)
        session.turn(messages, selection=selection)
    release = version("fourfold")
    with file.open("wb") as out:
        out.write(chain.header(file.stem))
        for seq, event in enumerate(session.events, 1):
            out.write(chain.commit(seq, Commit(release=release, at=NOW, event=event).model_dump_json().encode()))
        out.write(chain.footer())
    return sum(event.type == "windowed" and event.receipt.rewritten for event in session.events)


def measured(*arguments):
    """CPU seconds and peak megabytes of the whole command, its start included."""
    process = subprocess.Popen([FOURFOLD, "replay", *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"fourfold replay {arguments} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def time_replay(short, long, turns, budget):
    (_, small), (seconds, large) = measured(short), measured(long)
    other, memory = measured(long, "--set", f"budget={budget // 2}")
    print(f"  replay   {turns / seconds:,.0f} turns a CPU second; {small:.0f} MB, then {large:.0f} MB")
    print(f"  what-if  {turns / other:,.0f} turns a CPU second at half the budget; {memory:.0f} MB")


async def load(sessions, file):
    head = await sessions.head(Key.session("default", file.stem, None))
    await sessions.bind(head.key)
    with file.open("rb") as lines:
        for _, commit in Export(lines):
            event = commit.event
            rebased = event.model_copy(update={"basis": head.seq}) if event.type == "windowed" else event
            head = await sessions.commit(head, rebased)


def time_routes(url, session):
    with Inspector(url) as inspector:

        def timeline(pages):
            query = {}
            while pages and (after := inspector.http.get(f"{base}/timeline", params=query).json()["next"]):
                query, pages = {"after": after}, pages - 1

        base = f"/v1/sessions/{session}"
        routes = {
            "list": lambda: list(inspector.sessions(limit=50)),
            "a turn": lambda: inspector.view(session, 777),
            "chart's first page": lambda: timeline(1),
            "whole chart": lambda: timeline(-1),
            "export": lambda: sum(map(len, inspector.export(session))),
            "why": lambda: inspector.http.post(f"{base}/why", json={"text": "ORD-000042"}).raise_for_status(),
        }
        for name, route in routes.items():
            started = time.perf_counter()
            route()
            print(f"  {session:16} {name:20} {1000 * (time.perf_counter() - started):7,.0f} ms")


async def time_inspector(data, *files):
    from fourfold.service import running
    from fourfold.settings import Settings

    async with running(Settings.model_construct(data=data, port=0), roles=()) as service:
        for file in files:
            await load(service.runtime.sessions, file)
            await asyncio.to_thread(time_routes, service.url, file.stem)


def main(inspector=False):
    with tempfile.TemporaryDirectory() as folder:
        for workload in (tool_loop, chat):
            sizes = (TURNS // 10, TURNS)
            files = [Path(folder, f"{workload.__name__}-{turns}.jsonl") for turns in sizes]
            with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts at its parent's, so this stays small.
                rewrites = list(pool.map(partial(write, workload, BUDGET), sizes, files))[-1]
            print(f"{workload.__name__}: {sizes[1]:,} turns, {rewrites:,} rewrites, {files[1].stat().st_size >> 20} MB")
            if inspector:
                asyncio.run(time_inspector(Path(folder, workload.__name__), *files))
            else:
                time_replay(*files, TURNS, BUDGET)
