"""Files are read in child processes, so that none can take the service's memory, its interpreter or its life."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from contextlib import suppress

from fourfold.adapters.files.formats import Loaded, check
from fourfold.adapters.places import Places
from fourfold.core.offload import offload
from fourfold.core.ports import Unreadable
from fourfold_schemas.base import Frozen

OUT_OF_MEMORY = 3
"""The child's exit status."""

# With one file of each kind in hand, the readers take under 600 MB.
PLACES = 2
USUAL_MEMORY, MOST_MEMORY = 160 * 2**20, 420 * 2**20
SECONDS = 120

_IDLE_SECONDS = 5
"""A child waits this long for another file, since it takes longer to start than most files take to read."""


class FileRequest(Frozen):
    """One line, which the file's bytes follow."""

    name: str
    size: int
    memory: int
    seconds: float


class FileReply(Frozen):
    loaded: Loaded | None = None
    refusal: str = ""


class _Died(Exception):
    """The child ran out of memory or crashed. Native code ends alike in both cases."""


class FileReader:
    """A tenant has one file read at a time. One file at a time, of all tenants, may take the most memory."""

    def __init__(self, seconds: float = SECONDS, most_memory: int = MOST_MEMORY) -> None:
        self._seconds, self._most_memory = seconds, most_memory
        self._places, self._roomy = Places(PLACES, each=1), Places(1)
        self._idle: dict[Process, asyncio.TimerHandle] = {}

    async def read(self, tenant: str, name: str, data: bytes) -> Loaded:
        """Raises `Unreadable`, with the reason."""
        check(name, data)
        async with self._places.hold(tenant):
            with suppress(_Died):
                return await self._ask(name, data, USUAL_MEMORY)
            async with self._roomy.hold(tenant):
                with suppress(_Died):
                    return await self._ask(name, data, self._most_memory)
        raise Unreadable(f"It is damaged, or takes more than {self._most_memory >> 20} MB of memory to read. Split it.")

    async def read_pdf(self, tenant: str, data: bytes) -> str:
        """For a model to read, so what is missing is said in the text."""
        loaded = await self.read(tenant, "attached.pdf", data)
        return "\n\n".join([loaded.documents[0].text, *(f"[{warning}]" for warning in loaded.warnings)])

    async def aclose(self) -> None:
        await asyncio.gather(*(self._dismiss(child).wait() for child in list(self._idle)))

    async def _ask(self, name: str, data: bytes, memory: int) -> Loaded:
        child = self._wake(next(iter(self._idle))) if self._idle else await _start()
        assert child.stdin and child.stdout
        request = FileRequest(name=name, size=len(data), memory=memory, seconds=self._seconds)
        try:
            child.stdin.writelines([request.model_dump_json().encode(), b"\n", data])
            answer = await child.stdout.readexactly(int(await child.stdout.readuntil()))
        except (EOFError, OSError, RuntimeError):  # uvloop's word for a pipe that has closed.
            if await child.wait() == -signal.SIGALRM:
                raise Unreadable(f"It takes more than {self._seconds:g} seconds to read. Split it.") from None
            raise _Died from None
        except asyncio.CancelledError:
            _kill(child)
            await child.wait()
            raise
        self._idle[child] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._dismiss, child)
        if memory > USUAL_MEMORY:
            await self._dismiss(child).wait()
        reply = await offload(len(answer), FileReply.model_validate_json, answer)
        if reply.loaded is None:
            raise Unreadable(reply.refusal)
        return reply.loaded

    def _wake(self, child: Process) -> Process:
        self._idle.pop(child).cancel()
        return child

    def _dismiss(self, child: Process) -> Process:
        _kill(self._wake(child))
        return child


async def _start() -> Process:
    """It gets none of our secrets. A traceback could quote users' text, so none is kept."""
    kept = {name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_", "HOME"))}
    command = (sys.executable, "-P", "-m", "fourfold.adapters.files")
    environment = kept | {"OPENBLAS_NUM_THREADS": "1"}  # NumPy would set memory aside for each core.
    return await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)


def _kill(child: Process) -> None:
    with suppress(ProcessLookupError):
        child.kill()
