"""Keeping long computations off the event loop, without paying for a thread on short ones."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor
from contextvars import ContextVar, copy_context
from functools import partial
from threading import Event
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

LARGE_BYTES = 128 * 1024

_abandoned: ContextVar[Event | None] = ContextVar("abandoned", default=None)


async def offload(size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`size` is the input's, in bytes."""
    return await on_thread(None, partial(work, *args, **kwargs)) if size > LARGE_BYTES else work(*args, **kwargs)


async def on_thread(pool: Executor | None, work: Callable[[], T]) -> T:
    """If the caller is cancelled, the work ends at its next `stop_if_abandoned`."""
    context, abandoned = copy_context(), Event()
    context.run(_abandoned.set, abandoned)
    try:
        return await asyncio.get_running_loop().run_in_executor(pool, context.run, work)
    finally:
        abandoned.set()


def stop_if_abandoned() -> None:
    """A thread cannot be stopped from outside, so the steps that all long work repeats call this."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise asyncio.CancelledError
