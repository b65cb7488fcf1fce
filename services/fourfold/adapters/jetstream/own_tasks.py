"""A task that comes back from its queue to the process that sent it need not be parsed."""

import asyncio
import secrets
from collections.abc import Mapping

from fourfold_schemas.subjects import Worker
from fourfold_schemas.work import Task

_HEADER = "Fourfold-Task"
_MOST, _SECONDS = 16, 1


class OwnTasks:
    def __init__(self) -> None:
        self.roles: set[Worker] = set()
        """Those that this process runs."""
        self._tasks: dict[str, tuple[Task, asyncio.TimerHandle]] = {}

    def keep(self, task: Task) -> dict[str, str]:
        """Gives the header by which `take` finds it. Another replica may get the task, so it is soon dropped."""
        if task.worker not in self.roles or len(self._tasks) >= _MOST:
            return {}
        name = secrets.token_hex(8)
        self._tasks[name] = task, asyncio.get_running_loop().call_later(_SECONDS, self._tasks.pop, name)
        return {_HEADER: name}

    def take(self, headers: Mapping[str, str]) -> Task | None:
        if kept := self._tasks.pop(headers.get(_HEADER, ""), None):
            kept[1].cancel()
        return kept[0] if kept else None
