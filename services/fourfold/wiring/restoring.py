"""A restore, with the workers that repeat its erasures before anything else can read the data."""

from pathlib import Path

from fourfold.adapters.jetstream.backup import Manifest, restore
from fourfold.adapters.jetstream.delivery import Consumer
from fourfold.adapters.jetstream.dispatch import Dispatcher, Route
from fourfold.adapters.jetstream.past_erasures import repeat_erasures
from fourfold.adapters.jetstream.streams import WORK
from fourfold.wiring.process import Runtime
from fourfold.wiring.roles import working
from fourfold_schemas.documents import CatchUp, Indexed


async def restored(runtime: Runtime, source: Path, manifest: Manifest, replace: bool) -> int:
    """Gives the number of erasures that were repeated."""
    await restore(runtime.store, runtime.settings, source, manifest, replace)
    selector = Dispatcher(runtime.bus, "selector", [Route(CatchUp, _nothing_to_index)], runtime.settings)
    async with working(runtime, "writer"), Consumer(runtime.broker, runtime.settings, WORK, "selector", selector):
        return await repeat_erasures(runtime.bus)


async def _nothing_to_index(_: CatchUp) -> Indexed:
    """Every index lost this text at the first erasure, and reads the rest from the log when it is next used."""
    return Indexed()
