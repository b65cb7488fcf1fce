"""The states that a process keeps. The few huge ones are kept apart, so that they never push out the ordinary ones."""

from collections.abc import Callable, Iterator, MutableMapping
from typing import Generic, TypeVar

from cachetools import TTLCache

H = TypeVar("H")

_IDLE_SECONDS = 120
_HUGE_BYTES, _HUGE_TOTAL, _HUGE_SECONDS = 16 * 2**20, 40 * 2**20, 60


class StateCache(MutableMapping[str, H], Generic[H]):
    def __init__(self, total: int, weigh: Callable[[H], int]) -> None:
        """`weigh` gives about the bytes of a state."""
        self._weigh, self._most = weigh, min(_HUGE_BYTES, total // 2)
        self._ordinary: TTLCache[str, tuple[H, int]] = TTLCache(total, _IDLE_SECONDS, getsizeof=lambda kept: kept[1])
        self._huge: TTLCache[str, tuple[H, int]] = TTLCache(_HUGE_TOTAL, _HUGE_SECONDS, getsizeof=lambda kept: kept[1])

    def __getitem__(self, path: str) -> H:
        try:
            return self._ordinary[path][0]
        except KeyError:
            return self._huge[path][0]

    def __setitem__(self, path: str, state: H) -> None:
        weight = min(self._weigh(state), _HUGE_TOTAL)
        into, other = (self._huge, self._ordinary) if weight > self._most else (self._ordinary, self._huge)
        if other.currsize:
            other.pop(path, None)
        into[path] = state, weight

    def __delitem__(self, path: str) -> None:
        del (self._ordinary if path in self._ordinary else self._huge)[path]

    def __iter__(self) -> Iterator[str]:
        """What has expired is dropped first, so that whoever erases by name misses nothing."""
        self._ordinary.expire()
        self._huge.expire()
        return iter([*self._ordinary, *self._huge])

    def __len__(self) -> int:
        return len(self._ordinary) + len(self._huge)
