"""Keeping long computations off the event loop, and out of the way of short ones.

A thread cannot be stopped from outside, so the steps that all long work repeats, counting and embedding, call
`stop_if_abandoned`. There the work ends if nobody waits for it any more, and pauses while others have the cores.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from threading import Event
from typing import Any, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

LARGE_BYTES = 128 * 1024
FREE_SECONDS, SLICE_SECONDS = 0.5, 0.1
"""Work runs freely for the first. After that it runs in slices of the second, when it has a core."""


class Shared(Protocol):
    def hold(self, tenant: str) -> AbstractAsyncContextManager[None]: ...


@dataclass(frozen=True)
class Machine:
    """What a process's tenants share."""

    threads: Shared
    cores: Shared
    """Those that long work may use."""


@dataclass
class _Leash:
    go: Event = field(default_factory=Event)
    abandoned: bool = False


machine: ContextVar[Machine | None] = ContextVar("machine", default=None)
"""Set as a service starts. Without it, work is not paced."""
working_for: ContextVar[str] = ContextVar("working_for", default="~")
"""The tenant of the request or the delivery in hand."""
_leash: ContextVar[_Leash | None] = ContextVar("leash", default=None)


async def offload(size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`size` is the input's, in bytes."""
    return await on_thread(None, partial(work, *args, **kwargs)) if size > LARGE_BYTES else work(*args, **kwargs)


async def on_thread(pool: Executor | None, work: Callable[[], T]) -> T:
    shared, context, leash = machine.get(), copy_context(), _Leash()
    context.run(_leash.set, leash)
    leash.go.set()
    async with shared.threads.hold(working_for.get()) if shared else nullcontext():
        loop = asyncio.get_running_loop()
        running = loop.run_in_executor(pool, context.run, work)
        pacing = loop.call_later(FREE_SECONDS, _pace, shared.cores, running, leash) if shared else None
        try:
            return await running
        finally:
            leash.abandoned = True
            leash.go.set()
            if pacing:
                pacing.cancel()


def stop_if_abandoned() -> None:
    if leash := _leash.get():
        if not leash.go.is_set():
            leash.go.wait()
        if leash.abandoned:
            raise asyncio.CancelledError


def _pace(cores: Shared, running: "asyncio.Future[Any]", leash: _Leash) -> None:
    async def in_slices() -> None:
        try:
            while not running.done():
                leash.go.clear()
                async with cores.hold(working_for.get()):
                    leash.go.set()
                    await asyncio.sleep(SLICE_SECONDS)
        finally:
            leash.go.set()

    slices = asyncio.ensure_future(in_slices())
    running.add_done_callback(lambda _: slices.cancel())
