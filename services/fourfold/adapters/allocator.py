"""Giving freed memory back. glibc keeps the holes that large windows and the embedder leave, thread by thread."""

import asyncio
import ctypes
import platform

_M_ARENA_MAX = -8
_TRIM_SECONDS = 5


def share_arenas() -> None:
    """Call it before any thread starts."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


async def keep_trimmed() -> None:
    while platform.libc_ver()[0] == "glibc":
        await asyncio.sleep(_TRIM_SECONDS)
        await asyncio.to_thread(ctypes.CDLL(None).malloc_trim, 0)
