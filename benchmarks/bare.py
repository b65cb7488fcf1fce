"""The floor: four FastStream hops on JetStream that validate an event and pass it on. It runs as its own process."""

import asyncio
import os

import uvloop
from faststream.nats import JStream, NatsBroker, PullSub
from nats.js.api import RetentionPolicy
from pydantic import BaseModel

from fourfold_schemas.base import Json

HOPS = 4


class Event(BaseModel):
    turn_id: str
    session: str
    messages: list[Json]


def _hop(broker: NatsBroker, stream: JStream, place: int, workers: int) -> None:
    @broker.subscriber(
        f"bare.hop.{place}",
        durable=f"hop{place}",
        stream=stream,
        pull_sub=PullSub(1),
        max_workers=workers,
        no_reply=True,
    )
    async def forward(event: Event) -> None:
        if place + 1 < HOPS:
            await broker.publish(event, f"bare.hop.{place + 1}", stream=stream.name)
        else:
            await broker.publish(event, f"bare.done.{event.session}.{event.turn_id}")


async def main() -> None:
    broker = NatsBroker(os.environ["BARE_NATS_URL"], logger=None)
    stream = JStream("BARE", subjects=["bare.hop.*"], retention=RetentionPolicy.WORK_QUEUE)
    for place in range(HOPS):
        _hop(broker, stream, place, int(os.environ["BARE_WORKERS"]))
    await broker.start()
    print("ready", flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(main())
