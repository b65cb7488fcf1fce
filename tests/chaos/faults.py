"""Kills and pauses processes, evenly through the load. One NATS node at most is down, so a quorum remains."""

import asyncio
import json
import random
import time
from contextlib import suppress

from tests.support.processes import get

STREAMS = ("FOURFOLD_LOG", "FOURFOLD_INBOX", "FOURFOLD_WORK", "FOURFOLD_HOPS")


async def inject(load, plan, workers, nodes, longest_pause):
    """Carry out `plan`, a list of (action, target). A target is a role's name, or `leader`."""
    dice = random.Random(load.seed)
    history = load.history
    stride = history.planned_turns / (len(plan) + 1)
    for number, (action, target) in enumerate(plan, 1):
        load.allowed = (number + 0.95) * stride
        while load.finished < number * stride:
            await asyncio.sleep(0.005)
        if target == "leader":
            stream = dice.choice(STREAMS)
            victim, target = await asyncio.to_thread(_leader, nodes, stream), f"the leader of {stream}"
        else:
            victim = dice.choice(workers[target])
        history.faults.append(f"{action} {target} ({victim.name}) at turn {load.finished}")
        print(history.faults[-1], flush=True)
        if action == "pause":
            victim.pause()
            await asyncio.sleep(dice.uniform(0.1, 1) * longest_pause)
            victim.resume()
        else:
            victim.kill()
            await asyncio.sleep(dice.uniform(0, 1))
            victim.start()
        await asyncio.to_thread(_supervise, victim)
    load.allowed = history.planned_turns


def shuffled_plan(faults, seed):
    """Every kind of fault in turn, in a seeded order. Writers hold the promises, so they are hit most."""
    targets = ["writer", "leader", "writer", "selector", "leader", "compressor", "writer", "isolator", "gateway"]
    kinds = [(action, target) for target in targets for action in ("kill", "pause")]
    plan = [kinds[number % len(kinds)] for number in range(faults)]
    random.Random(seed).shuffle(plan)
    return plan


def _supervise(process):
    """A role that starts during an election may exit, and an orchestrator would start it again."""
    for _ in range(3):
        with suppress(AssertionError):
            return process.wait_ready()
        if process.popen.poll() is not None:
            print(f"{process.name} exited, and is started again", flush=True)
            process.start()
    return process.wait_ready()


def _leader(nodes, stream):
    for _ in range(600):
        for node in nodes:
            status, text = get(node.port, "/jsz?streams=true")
            report = json.loads(text) if status == 200 else {}
            for account in report.get("account_details", []):
                for detail in account.get("stream_detail", []):
                    if detail["name"] == stream and detail["cluster"].get("leader") == f"n{nodes.index(node)}":
                        return node
        time.sleep(0.1)
    raise TimeoutError(f"{stream} has had no leader for a minute")
