"""`note.by: "conversation"`: one more request to the conversation's own model, beside the client's.

It is made here, since the caller's key never leaves the gateway. The key is gone when that request ends.
"""

import asyncio
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

import httpx2

from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.sessions import Head
from fourfold.adapters.note_queue import NoteQueue
from fourfold.core.compress.budget import budget_for
from fourfold.core.compress.note.in_conversation import NoteQuestion, question_for
from fourfold.core.compress.note.summariser import is_due
from fourfold.core.offload import offload
from fourfold.core.ports import ModelError
from fourfold.proxy.apis.base import MALFORMED, Api
from fourfold_schemas.base import Json
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.handover import Note, NoteCost
from fourfold_schemas.log import State
from fourfold_schemas.selection import Selection
from fourfold_schemas.work import CommitNote

Post = Callable[[Json], AbstractAsyncContextManager[httpx2.Response]]
_SECONDS = 120


class ConversationNotes:
    def __init__(self, bus: Bus) -> None:
        self._bus, self._queue = bus, NoteQueue()

    async def write(self, head: Head, api: Api, request: Json, post: Post) -> None:
        """`request` holds the window of `head`, and has just been answered, so the provider has it in its cache."""
        key, state = head.key, head.state
        if not self._queue.take(key, state):
            return
        with self._queue.writing(key):
            if (question := await offload(4 * state.window.sent, _question, state)) is None:
                return
            answer, cost = await _ask(api, api.aside(request, question.text, question.reply_tokens), post)
            note = Note()
            try:
                note = await offload(4 * state.window.sent, question.note, answer)
                self._queue.sent(key, note.through)
            finally:  # An answer that is no note was paid for too.
                await self._bus.send(CommitNote(key=key, seq=head.seq, note=note, cost=cost), id=str(head.seq))


def _question(state: State) -> NoteQuestion | None:
    budget = budget_for(state, Selection(tools=state.window.frame.tools))
    return question_for(budget) if is_due(budget) else None


async def _ask(api: Api, request: Json, post: Post) -> tuple[str, NoteCost]:
    try:
        async with asyncio.timeout(_SECONDS), post(request) as response:
            if response.status_code != 200:
                raise ModelError("rejected", f"HTTP {response.status_code}")
            return api.answer(api.parsed(await response.aread()))
    except TimeoutError:
        raise ModelError("timeout", f"no reply within {_SECONDS} s") from None
    except (FourfoldError, *MALFORMED):
        raise ModelError("unavailable", "the upstream gave no reply") from None
