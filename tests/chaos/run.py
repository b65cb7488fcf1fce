"""One fault run, from empty folders to a history."""

import asyncio
from contextlib import suppress

import nats

from tests.chaos.audit import read_back
from tests.chaos.errands import Errands
from tests.chaos.faults import inject
from tests.chaos.history import History
from tests.chaos.load import Load
from tests.chaos.model import stand_in
from tests.support.processes import Processes

REPLICAS = {"writer": 2, "selector": 2, "compressor": 2, "isolator": 2, "gateway": 2}


async def run(folder, plan, *, turns, sessions, seed, seconds, ack_wait, replicas=REPLICAS, binary=None):
    """Stops after `seconds` at the latest. The checker then reports the lack of progress."""
    history = History(turns, len(plan))
    load = Load(history, seed, patience=3 * ack_wait)
    with stand_in() as (model, settings), Processes(folder, FOURFOLD_ACK_WAIT=ack_wait, **settings) as processes:
        nodes = processes.nats(nodes=3, binary=binary)
        processes.provision()
        workers = {role: [processes.role(role) for _ in range(count)] for role, count in replicas.items()}
        processes.wait_ready()
        urls = [node.url for node in nodes]
        errands = Errands(load, [f"http://127.0.0.1:{gateway.port}" for gateway in workers["gateway"]], model.key)
        options = {"max_reconnect_attempts": -1, "reconnect_time_wait": 0.25, "ping_interval": 2, "error_cb": _expected}
        async with await nats.connect(urls, **options) as client:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds), asyncio.TaskGroup() as group:
                    group.create_task(load.run(client, sessions, at_once=min(sessions, 16)))
                    group.create_task(errands.run())
                    # Pauses fall on both sides of `ack_wait`, so some end with another replica holding the work.
                    group.create_task(inject(load, plan, workers, nodes, longest_pause=3 * ack_wait))
        await read_back(history, ",".join(urls))
        history.broken += [f"the model refused a request: {reason}" for reason in model.rejected]
    return history


async def _expected(error):
    """Lost connections are the point of the run."""
