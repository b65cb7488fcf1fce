"""The usage overview and the list of sessions, for a tenant with 100 sessions and one with 10,000."""

import asyncio
import statistics
import time
from itertools import count

from benchmarks.harness import compare, served, state, timed
from fourfold.adapters.jetstream.sessions import Head
from fourfold.client import Client
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from fourfold_schemas.subjects import Key
from tests.isolator.materials import handbook
from tests.support.messages import assistant, user
from tests.support.offline import Offline

SESSIONS = {"few": 100, "many": 10_000}
VIEWS, AT_ONCE = 40, 50


async def fill(nats_url: str) -> None:
    """Each session has the same two turns, committed straight to the log."""
    played, attempts = Offline(), count(10**9)
    played.turn([user("Where is my parcel?")], model="claude-opus-5-6", system=handbook(2))
    played.turn([assistant(handbook(3)), user("Thank you.")], usage={"input_tokens": 180})
    async with connected(Settings(nats_url=nats_url), nats_url) as runtime:

        async def store(tenant: str, n: int) -> None:
            head = Head(Key.session(tenant, f"s{n}", None))
            for event in played.events:
                if event.type == "accepted":
                    ticket = event.ticket.model_copy(update={"attempt": next(attempts)})
                    event = event.model_copy(update={"ticket": ticket})
                head = await runtime.sessions.commit(head, event)

        for tenant, sessions in SESSIONS.items():
            for first in range(0, sessions, AT_ONCE):
                await asyncio.gather(*(store(tenant, n) for n in range(first, first + AT_ONCE)))


def main() -> None:
    with served(FOURFOLD_API_KEYS=",".join(f"{tenant}:key-of-{tenant}" for tenant in SESSIONS)) as service:
        asyncio.run(fill(service.nats_url))
        clients = {tenant: Client(service.client.url, f"key-of-{tenant}") for tenant in SESSIONS}
        for tenant, client in clients.items():
            began = time.perf_counter()
            while not (found := client.http.get("/v1/usage").json())["complete"]:
                continue
            assert found["total"]["turns"] == 2 * SESSIONS[tenant]
            state(
                f"A gateway's first overview of {SESSIONS[tenant]:,} sessions", f"{time.perf_counter() - began:.2f} s"
            )
        for what, path in (
            ("The overview after a new turn", "usage"),
            ("The list", "sessions"),
            ("The pulse", "pulse"),
        ):
            times: dict[str, list[float]] = {tenant: [] for tenant in SESSIONS}
            for n in range(VIEWS):
                for tenant, client in clients.items():
                    client.turn(f"{path}-{n}", "Hello.", policy={"recall": "off"})
                    times[tenant].append(timed(client.http.get, f"/v1/{path}"))
            many, few = (statistics.median(times[tenant]) for tenant in ("many", "few"))
            compare(f"{what}, for 10,000 sessions against 100", many, few, "ms")
        for client in clients.values():
            client.close()
