"""Reading the fullest windows ahead of their rewrites, a little at a time, between turns."""

import asyncio
import time
from typing import NamedTuple

from cachetools import TTLCache

from fourfold.adapters.background import Spawn
from fourfold.core.compress.rewrite.ahead import fill_of, is_worth_reading, readings
from fourfold.core.offload import offload
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key

_SESSIONS = 4
"""What is kept of more would push out what is kept of these."""
_FULLER = 0.1
"""How much fuller a window must be to take another's place."""
_IDLE_SECONDS = 300
_SLICE_SECONDS, _REST = 0.001, 3
"""After each slice of work it rests this many times as long."""
_TOKEN_BYTES = 32
"""Reading a token takes as long as parsing this many bytes."""


class _Reached(NamedTuple):
    fill: float
    message: int


class ReadAhead:
    def __init__(self, spawn: Spawn) -> None:
        self._spawn = spawn
        self._sessions: TTLCache[Key, _Reached] = TTLCache(_SESSIONS, _IDLE_SECONDS)
        self._is_busy = False

    def notice(self, key: Key, state: State, rewritten: bool) -> None:
        """`state` is the one that a turn was just decided on."""
        if rewritten:
            self._sessions.pop(key, None)
            return
        after = self._sessions[key].message if key in self._sessions else 0
        if self._is_busy or not is_worth_reading(state, after):
            return
        if not after and len(self._sessions) == _SESSIONS:
            emptiest = min(self._sessions, key=self._sessions.__getitem__)
            if self._sessions[emptiest].fill + _FULLER > fill_of(state):
                return
            del self._sessions[emptiest]
        self._sessions[key] = _Reached(fill_of(state), max(part.n for part in state.window.parts))
        self._is_busy = True
        self._spawn(self._read(key, state, after))

    def forget(self, tenant: str, owner: str) -> None:
        """An erasure drops all that was kept, and the state in hand may hold what was erased."""
        self._sessions.clear()

    async def _read(self, key: Key, state: State, after: int) -> None:
        try:
            began = time.monotonic()
            for tokens, read in readings(state, after):
                if (worked := time.monotonic() - began) > _SLICE_SECONDS:
                    await asyncio.sleep(_REST * worked)
                    began = time.monotonic()
                if key not in self._sessions:
                    return
                await offload(_TOKEN_BYTES * tokens, read)
        finally:
            self._is_busy = False
