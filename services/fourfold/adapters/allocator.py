"""Giving freed memory back. glibc keeps the holes that large windows and the embedder leave, thread by thread."""

import asyncio
import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_OPTIONS = {_M_ARENA_MAX: 2, _M_MMAP_THRESHOLD: 2 * 2**20, _M_TRIM_THRESHOLD: 16 * 2**20}
"""Threads share two heaps, and a large buffer is mapped apart from both, so that freeing it gives it back at once."""
_TRIM_SECONDS = 5


def tune_allocator() -> None:
    """Call it before any thread starts."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in _OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)


async def keep_trimmed() -> None:
    while platform.libc_ver()[0] == "glibc":
        await asyncio.sleep(_TRIM_SECONDS)
        await asyncio.to_thread(ctypes.CDLL(None).malloc_trim, 0)
