"""Questions that rerun a whole log. Each gets a process, since a thread would take the interpreter from live turns."""

import asyncio
import sys
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import TypeVar

from fastapi import Request
from pydantic import BaseModel

from fourfold_schemas.errors import ErrorReply, FourfoldError
from fourfold_schemas.inspection import WhatIf, Why

T = TypeVar("T", bound=BaseModel)

MAX_RUNNING = 2
MAX_SECONDS = 300
WAIT_SECONDS = 20
"""How long a question waits for one of the running ones to end."""


class Replays:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(MAX_RUNNING)

    async def ask(
        self, request: Request, question: WhatIf | Why, export: AsyncGenerator[bytes, None], reply: type[T]
    ) -> T:
        try:
            await asyncio.wait_for(self._places.acquire(), WAIT_SECONDS)
        except TimeoutError:
            message = "The gateway is busy with other replays. Try again, or use the CLI."
            raise FourfoldError.of("overloaded", message) from None
        try:
            async with asyncio.timeout(MAX_SECONDS), aclosing(export):
                output = await _run(request, question, export)
        except TimeoutError:
            message = f"The gateway gives a replay {MAX_SECONDS} seconds. `fourfold replay` and `why` have no limit."
            raise FourfoldError.of("deadline_exceeded", message) from None
        finally:
            self._places.release()
        if output.startswith(b'{"error":'):
            raise FourfoldError(ErrorReply.model_validate_json(output).error)
        return reply.model_validate_json(output)


async def _run(request: Request, question: WhatIf | Why, export: AsyncGenerator[bytes, None]) -> bytes:
    # -P keeps the working folder off the import path. A traceback could quote users' text, so none is kept.
    command = (sys.executable, "-P", "-m", "fourfold.replay")
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL)
    assert process.stdin and process.stdout
    watching = asyncio.create_task(_stop_if_left(request, process))
    try:
        with suppress(ConnectionError):  # It may refuse before it has read everything.
            process.stdin.write(question.model_dump_json().encode() + b"\n")
            async for piece in export:
                if process.stdin.is_closing():
                    break
                process.stdin.write(piece)
                await process.stdin.drain()
        process.stdin.close()
        output = await process.stdout.read()
        if await process.wait():
            raise FourfoldError.of("internal", "The replay stopped short. The same question in the CLI shows why.")
        return output
    finally:
        watching.cancel()
        if process.returncode is None:
            process.kill()
            await process.wait()


async def _stop_if_left(request: Request, process: Process) -> None:
    """A question that nobody waits for gives up its place."""
    while (await request.receive())["type"] != "http.disconnect":
        continue
    with suppress(ProcessLookupError):
        process.kill()
