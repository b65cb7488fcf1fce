"""One pass of a redactor over one stored log."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import NamedTuple

from fourfold.adapters.jetstream.log import TYPE, body_bytes
from fourfold.adapters.jetstream.revision import opening_of
from fourfold.adapters.jetstream.sessions import MESSAGES, Sessions
from fourfold.adapters.jetstream.store import Entry
from fourfold.core.offload import offload
from fourfold.core.write.erasure.redaction import Redactor, Trace
from fourfold.core.write.erasure.wording import Wording
from fourfold_schemas.log import Accepted, Commit, Windowed
from fourfold_schemas.subjects import Key

WARNING = "A message was erased after this turn. The window is shown without it, and may differ from what was sent."
_SLOWER = 16
"""Than parsing, for each byte."""


class Start(NamedTuple):
    """The commit before the message, and what was left of the message's wording by then."""

    seq: int
    wording: Wording


class LogRedaction:
    def __init__(self, sessions: Sessions, key: Key, trace: Trace, n: int | None, starts: dict[Key, Start]) -> None:
        """`starts` is shared by the passes of one erasure, so that only the first reads what precedes message `n`."""
        self._sessions, self._key, self._n, self._starts = sessions, key, n, starts
        self.last, wording = starts.get(key, (0, trace.wording))
        self.redactor = Redactor(replace(trace, wording=wording), n)
        self.first: Entry | None = None
        """The first entry that it changed."""

    async def survey(self) -> None:
        """Read on to the log's end."""
        async for _ in self._redacted(None):
            pass

    async def stand_ins(self, before: int) -> AsyncIterator[tuple[Entry, Commit | None]]:
        async for entry, commit in self._redacted(before):
            yield entry, commit and _marked(commit)

    async def began(self) -> int:
        """The session's first turn, by its sequence in the inbox."""
        async for entry in self._sessions.log.read(self._key.path):
            if isinstance(event := (await self._sessions.parse(entry)).event, Accepted):
                return event.ticket.attempt
        return 0

    async def _redacted(self, before: int | None) -> AsyncIterator[tuple[Entry, Commit | None]]:
        async for entry in self._sessions.log.read(self._key.path, self.last):
            if before and entry.seq >= before:
                return
            if self._n and int(entry.headers[MESSAGES]) >= self._n:
                self._starts.setdefault(self._key, Start(self.last, self.redactor.unsupplied))
            commit = await self._sessions.parse(entry)
            size = _SLOWER * body_bytes(entry)
            event = await offload(size, self.redactor.take, commit.event)
            self.first, self.last = self.first or (entry if event != commit.event else None), entry.seq
            yield entry, commit.model_copy(update={"event": event}) if event else None


async def entry_of(sessions: Sessions, key: Key, n: int) -> Entry | None:
    """The commit that stored message `n`. In a log that is being revised, this is the original while there is one."""
    if await opening_of(sessions, key) is None:
        return await sessions.log.first_reaching(key, MESSAGES, n)
    async for entry in sessions.log.read(key.path):
        if entry.headers[TYPE] == "accepted" and int(entry.headers[MESSAGES]) >= n:
            return entry
    return None


def _marked(commit: Commit) -> Commit:
    """Whoever reads a window of the revised part is told so."""
    event = commit.event
    if isinstance(event, Windowed) and WARNING not in event.receipt.warnings:
        receipt = event.receipt.model_copy(update={"warnings": (*event.receipt.warnings, WARNING)})
        event = event.model_copy(update={"receipt": receipt})
    return commit.model_copy(update={"event": event, "redacted": True})
