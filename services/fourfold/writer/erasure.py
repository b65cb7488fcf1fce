"""The writer's part in erasure."""

from typing import Any

from fourfold.adapters.delivery import Route
from fourfold.runtime import Runtime


def routes(runtime: Runtime) -> list[Route[Any]]:
    return []
