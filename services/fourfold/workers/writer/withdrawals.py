"""Withdrawing messages from a session and its branches. It happens between turns, so that no draft brings them back."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from fourfold.adapters.jetstream.branches import branches_of, root_key
from fourfold.adapters.jetstream.inbox import Address
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.store import ConflictError
from fourfold.adapters.jetstream.transcript import message_at
from fourfold.core.write.erasure.redaction import says_the_same
from fourfold.workers.writer.progress import Progress
from fourfold.workers.writer.sequencer import Sequencer
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Failed, Withdrawn
from fourfold_schemas.messages import Message
from fourfold_schemas.subjects import Key

PATIENCE = 20
"""Seconds that an open turn gets to end by itself."""
_POLL_SECONDS = 0.01
_INTERRUPTED = FourfoldError.of("unavailable", "A message was being erased. Send the same turn_id again.", stored=True)


class Withdrawals:
    def __init__(self, sessions: Sessions, sequencer: Sequencer, progress: Progress) -> None:
        self._sessions, self._sequencer, self._progress = sessions, sequencer, progress

    async def copies(self, key: Key, message: Message) -> list[Key]:
        """The other branches of a conversation that have the same message."""
        root, found = root_key(key), []
        for other in (root, *await branches_of(self._sessions.log.store, root)):
            theirs = await message_at(self._sessions, other, message.n) if other != key else None
            found += [other] if theirs and root_key(other) == root and says_the_same(theirs, message) else []
        return found

    async def withdraw(self, key: Key, decide: Callable[[Head], Awaitable[Withdrawn]], *, urgent: bool) -> None:
        while (head := await self.between_turns(key, urgent=urgent)).state.turns:
            with suppress(ConflictError):
                await self._sessions.commit(head, await decide(head))
                return

    async def between_turns(self, key: Key, *, urgent: bool) -> Head:
        """The session with no turn open. If it has none for long, and this is `urgent`, a turn fails and is retried."""
        give_up = time.monotonic() + PATIENCE
        while (turn := (head := await self._sessions.head(key)).state.open) is not None:
            if time.monotonic() < give_up:
                await asyncio.sleep(_POLL_SECONDS)
            elif not urgent:
                raise FourfoldError.of("unavailable", "The session is busy. Try again.")
            else:
                with suppress(ConflictError):
                    await self._progress.close(head, turn.ticket, Failed(error=_INTERRUPTED.error))
        return head

    async def turn_over(self, key: Key) -> None:
        """Wait for the turn that is open now, which may have searched before a message left the index."""
        turn, give_up = (await self._sessions.head(key)).state.open, time.monotonic() + PATIENCE
        turn = None if turn and turn.plan and turn.joined is None else turn  # It searches once its subtasks are back.
        while turn and (now := (await self._sessions.head(key)).state.open) and now.ticket == turn.ticket:
            if time.monotonic() > give_up:
                raise FourfoldError.of("unavailable", "A turn of this user is taking long. Try again.")
            await asyncio.sleep(_POLL_SECONDS)

    async def resume(self, key: Key) -> None:
        """Start any turn that waited meanwhile."""
        address = Address(key.tenant, key.name)

        async def step() -> None:
            if head := await self._sessions.find(key.tenant, key.name):
                await self._sequencer.drain(address, head)

        await self._sequencer.exclusively(address, step)
