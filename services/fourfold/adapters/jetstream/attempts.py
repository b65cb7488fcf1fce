"""What became of the earlier tries at a message.

JetStream counts deliveries, and cannot tell a process that died from one that had no free place. So a process signs
a repeated delivery before it starts, and takes its name off when it is done or fails in an orderly way. A first
delivery, which is nearly every one, costs nothing.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress

from pydantic import BaseModel

from fourfold.adapters.jetstream.store import Entry, Store
from fourfold.adapters.jetstream.streams import KEYS
from fourfold_schemas.errors import FourfoldError

MAX_DEATHS = 2
"""Signed tries that may end with their process, after the first one, before a message counts as the cause."""
MAX_SLOW_DEATHS = 4
"""Slow work is in hand at many a death that is not its doing."""


class ProcessKilled(Exception):
    """The processes that took this message kept dying."""


class Tally(BaseModel):
    signed: list[str] = []
    """The processes that started on it, and never said how it went."""
    failures: int = 0
    outages: int = 0

    @property
    def deaths(self) -> int:
        return len(self.signed)


class Attempts:
    def __init__(self, store: Store, stream: str) -> None:
        self._store, self._stream, self._name = store, stream, secrets.token_hex(8)
        self._alone = asyncio.Lock()

    @asynccontextmanager
    async def trying(self, entry: Entry, again: bool, brief: bool = True) -> AsyncIterator[Tally]:
        """Yields the tally so far, to count on. It is saved if the block raises, and dropped if not.

        `brief` messages that have seen a death run one at a time, so that a killer's neighbours are not taken for it.
        """
        # The time tells apart two messages that a restore gave one sequence.
        subject = f"fourfold.keys.tries.{self._stream}.{entry.seq}.{int(entry.time.timestamp())}"
        known = await self._store.last(KEYS, subject) if again else None
        tally = Tally.model_validate_json(known.data) if known else Tally()
        tally.signed = [name for name in tally.signed if name != self._name]
        async with self._alone if brief and tally.deaths else nullcontext():
            mine = tally.model_copy(update={"signed": [*tally.signed, self._name]}) if again else None
            seq, done = await self._save(subject, mine) if mine else 0, False
            try:
                yield tally
                done = True
            finally:
                if not done and (tally.deaths or tally.failures or tally.outages):
                    await self._save(subject, tally)
                elif seq:
                    with suppress(FourfoldError):
                        await self._store.delete(KEYS, seq)

    async def _save(self, subject: str, tally: Tally) -> int:
        """A full or absent store must not stop the work, such as an erasure that would make room."""
        if self._store.connection.is_connected:
            with suppress(FourfoldError):
                return await self._store.append(subject, tally.model_dump_json().encode())
        return 0
