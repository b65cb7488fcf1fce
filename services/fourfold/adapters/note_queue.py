"""Which sessions a process may ask a model for a note about."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager

from cachetools import TTLCache

from fourfold import telemetry
from fourfold.core.ports import ModelError
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key

logger = logging.getLogger(__name__)

_NOTES_AT_ONCE = 64
_PAUSE_SECONDS = 30
"""How long a session asks for no other note after one has failed, or while one is on its way to the log."""


class NoteQueue:
    """One at a time, and each from the one before, or the earlier one's lines would be lost."""

    def __init__(self) -> None:
        self._noting: set[Key] = set()
        self._awaited: TTLCache[Key, float] = TTLCache(10_000, _PAUSE_SECONDS)

    def take(self, key: Key, state: State) -> bool:
        """Whether it is this caller's turn. If so, it goes on to `writing`."""
        behind = (state.ahead.through if state.ahead else 0) < self._awaited.get(key, 0)
        if behind or key in self._noting or len(self._noting) >= _NOTES_AT_ONCE:
            return False
        self._noting.add(key)
        return True

    @contextmanager
    def writing(self, key: Key) -> Iterator[None]:
        """No turn waits for a note. If it fails or is lost, the record serves."""
        try:
            yield
        except ModelError as error:
            self._awaited[key] = math.inf
            telemetry.record_fallback("note")
            logger.warning("The model wrote no note, so the record serves: %s", error)
        finally:
            self._noting.discard(key)

    def sent(self, key: Key, through: int) -> None:
        self._awaited[key] = through
