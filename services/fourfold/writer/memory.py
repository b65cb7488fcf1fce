"""The writer of users' memory logs."""

from collections.abc import Sequence
from typing import Any

from fourfold.adapters.delivery import Route
from fourfold.runtime import Runtime
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key
from fourfold_schemas.window import Answer, Part


class Memories:
    def __init__(self, runtime: Runtime) -> None:
        self.routes: list[Route[Any]] = []

    async def answer(self, key: Key, state: State, calls: Sequence[Part], preview: bool) -> dict[str, Answer]:
        """Run the memory tool's calls in order, each at most once. A preview writes nothing."""
        return {}

    async def notice(self, key: Key, state: State) -> None:
        """Called at least once while newly stored messages are in `state.pending`."""
