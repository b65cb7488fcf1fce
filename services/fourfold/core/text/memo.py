"""Results of pure work on text, kept so that it is not done twice. No answer depends on what is kept."""

import hashlib
import weakref
from collections.abc import Callable
from functools import lru_cache, wraps
from threading import Lock
from typing import Any, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_KEPT_BYTES = 32 * 2**20
_SHORT_TEXT = 500

_kept: LRUCache[bytes, tuple[Any, int]] = LRUCache(_KEPT_BYTES, getsizeof=lambda entry: entry[1])
_names: dict[int, tuple[bytes, int, object]] = {}
_lock = Lock()
_clearers: list[Callable[[], None]] = []


def kept(kind: bytes, source: bytes, make: Callable[[], T], growth: int) -> T:
    """`source` is all that `make` depends on, and what it gives takes about `growth` times as many bytes."""
    return _under(kind + hashlib.sha256(source).digest(), growth * len(source), make)


def kept_for(value: object, source: Callable[[], bytes], make: Callable[[], T], growth: int) -> T:
    """Like `kept`, for the one kind of work on an immutable `value`. Its source is written only once while it lives."""
    if (place := id(value)) not in _names:
        data, life = source(), weakref.ref(value, lambda _: _names.pop(place, None))
        _names[place] = type(value).__name__.encode() + hashlib.sha256(data).digest(), growth * len(data), life
    return _under(*_names[place][:2], make)


def _under(key: bytes, size: int, make: Callable[[], T]) -> T:
    with _lock:
        entry = _kept.get(key)
    if entry is None:
        entry = make(), min(size + 300, _KEPT_BYTES // 16)
        with _lock:
            _kept[key] = entry
    made: T = entry[0]
    return made


def for_short_texts(most: int) -> Callable[[Callable[[str], T]], Callable[[str], T]]:
    """Keep a function's results for this many words or sentences. Callers share them, so they must be immutable."""

    def decorate(work: Callable[[str], T]) -> Callable[[str], T]:
        cached = lru_cache(most)(work)
        _clearers.append(cached.cache_clear)
        return wraps(work)(lambda text: cached(text) if len(text) <= _SHORT_TEXT else work(text))

    return decorate


def forget_texts() -> None:
    """Drop all of it, as erasure requires."""
    with _lock:
        _kept.clear()
    for clear in _clearers:
        clear()
