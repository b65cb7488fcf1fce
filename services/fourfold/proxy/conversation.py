"""A history becomes turns: find where it left off, publish what is new, and branch where it parts from its session.

A turn's id is its number in the session, so only one body can follow any point. The writer repeats its reply to that
same body, which makes a retry safe, and refuses any other, which is the signal to branch.
"""

import asyncio
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile

from pydantic_core import from_json

from fourfold.adapters.background import Spawn
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.inbox import submit
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.core.offload import offload
from fourfold.core.window.content import as_blocks
from fourfold.proxy.bookmarks import Bookmark, Bookmarks, Position
from fourfold.proxy.call import QUICKER, ClientRequest, check_message
from fourfold.proxy.history import fingerprint, reply_print, thinking_print, without_thinking
from fourfold.settings import Settings
from fourfold_schemas.base import Json
from fourfold_schemas.branches import Forked, ForkSession, branch_id
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Outcome
from fourfold_schemas.policy import Policy
from fourfold_schemas.subjects import Key, token
from fourfold_schemas.turns import Mode, Reply, Turn, Usage


@dataclass(frozen=True)
class Pipeline:
    """Where the proxy publishes turns, and reads what became of them."""

    settings: Settings
    bus: Bus
    sessions: Sessions
    spawn: Spawn


class Conversation:
    """One request's way through its session. Windows are returned as the `request` of a turn's reply."""

    def __init__(self, pipeline: Pipeline, call: ClientRequest) -> None:
        self._pipeline, self._call, self._marks = pipeline, call, Bookmarks(pipeline.bus.store, call.root_key)
        self._history = call.prefixes[len(call.messages)]
        self._setup = fingerprint(call.body["model"], call.policy.model_dump())
        self._opened: Bookmark | None = None
        self.point = Position(session=call.root)

    async def open(self) -> Json:
        """Publish what is new in the history, and return the window."""
        call = self._call
        new, usage = await self._resume()
        earlier = await self._marks.get(self._history) if call.retrieves else None
        answered = earlier.answered if earlier else ""
        free = bool(self.point.step) or await self._marks.claim(call.caller, unused=not await self._head(call.root))
        window = await self._publish(new, usage, "window", aside=answered or ("" if free else "taken"))
        self._opened = Bookmark(point=self.point, answered=answered)
        return window

    async def preview(self) -> Json:
        """The window that the history would get. Nothing is stored."""
        new, usage = await self._resume()
        head = await self._head(self.point.session) if self.point.step else None
        if not head or head.state.open or head.state.recent[-1].turn_id != self.point.turn_id:
            # The session holds turns that are not this history's, so a session that never exists stands in.
            self.point, new, usage = Position(session=branch_id(self._call.root, "preview")), self._since(0), None
        return await self._submit(self.point.session, self._turn(new, usage, "preview"))

    async def hide(self, content: list[Json], usage: Usage | None, mode: Mode) -> Json:
        """Publish a reply that the client will not send back as it is. A window has its own tools' results."""
        if self._opened:
            self._opened = self._opened.model_copy(update={"hidden": True})
        return await self._publish([{"role": "assistant", "content": content}], usage, mode)

    async def close(self, shown: list[Json], usage: Usage | None) -> None:
        """Note the whole reply that the client is about to have, so that its next request finds this point."""
        opened, self._opened = self._opened, None
        if opened:
            usage = None if opened.hidden else usage
            reply = Bookmark(point=self.point, usage=usage, hidden=opened.hidden, thinking=thinking_print(shown))
            history = opened.model_copy(update={"usage": usage, "answered": secrets.token_hex(8)})
            name = fingerprint(self._history, reply_print(shown))
            await asyncio.gather(self._marks.put(self._history, history), self._marks.put(name, reply))

    def abandon(self) -> None:
        """Note a history that got no whole reply. Losing this costs only a branch."""
        if self._opened:
            self._pipeline.spawn(self._marks.put(self._history, self._opened))

    async def _resume(self) -> tuple[list[Json], Usage | None]:
        """Move to the latest point that the history has reached. Returns the messages after it, and its usage."""
        messages = self._call.messages
        lengths = sorted(set(self._call.prefixes) - {len(messages)}, reverse=True)
        likely = [length for length in lengths if messages[length].get("role") == "assistant"][:1]
        for length in dict.fromkeys(likely + lengths):
            check_message(messages, length)
            mark, holds_reply, trusted = await self._bookmark(length)
            if mark and await self._outcome(mark.point):
                self.point, new = mark.point, self._since(length + holds_reply)
                # Thinking is valid only after the very window that it was a reply to.
                replies = takewhile(lambda message: message["role"] == "assistant", new)
                kept = len(list(replies)) if trusted else 0
                return [*new[:kept], *map(without_thinking, new[kept:])], mark.usage
        return self._since(0), None

    async def _bookmark(self, length: int) -> tuple[Bookmark | None, bool, bool]:
        """The bookmark of a prefix, whether its session has the next message, and whether that is a reply to it."""
        prefix, following = self._call.prefixes[length], self._call.messages[length]
        content = as_blocks(following.get("content"))
        exact = following["role"] == "assistant" and await self._marks.get(fingerprint(prefix, reply_print(content)))
        if exact and thinking_print(content) in ("", exact.thinking):
            return exact, exact.hidden, True
        mark = await self._marks.get(prefix)
        return mark, False, not (exact or (mark and mark.hidden))

    def _since(self, length: int) -> list[Json]:
        for place in range(length, len(self._call.messages)):
            check_message(self._call.messages, place)
        return self._call.messages[length:]

    async def _publish(self, messages: list[Json], usage: Usage | None, mode: Mode, aside: str = "") -> Json:
        """Add a turn at the point, or in a branch if another follows it. `aside` is a reason to branch regardless."""
        call, session = self._call, self.point.session
        turn = self._turn(messages, usage, mode)
        digest = await offload(call.size // QUICKER, turn.digest)
        window = None
        if not aside:
            try:
                window = await self._submit(session, turn)
            except FourfoldError as refusal:
                if refusal.error.type != "conflict" or refusal.error.field not in ("turn_id", "user"):
                    raise
        if window is None:
            session = branch_id(call.root, fingerprint(call.caller, session, self.point.digest, digest, aside))
            await self._fork(session)
            window = await self._submit(session, turn)
        step = self.point.step + 1
        self.point = Position(session=session, step=step, digest=digest, prompt=call.prompt, setup=self._setup)
        return window

    def _turn(self, messages: list[Json], usage: Usage | None, mode: Mode) -> Turn:
        call, point = self._call, self.point
        fields: Json = {"mode": mode, "messages": messages} | ({"usage": usage} if usage else {})
        fields |= {} if mode == "preview" else {"turn_id": point.next_id}
        if not point.step:
            fields |= {"user": call.user, "scope": call.scope}
        if point.prompt != call.prompt:
            fields |= {"system": call.body.get("system") or [], "tools": call.body.get("tools") or []}
        if point.setup != self._setup:
            fields |= {"model": call.body["model"], "policy": Policy.model_validate(call.policy.model_dump())}
        return Turn.model_construct(**fields)  # Each field was checked as it was read.

    async def _submit(self, session: str, turn: Turn) -> Json:
        response = await submit(self._pipeline.bus, self._pipeline.settings, self._call.tenant, session, turn)
        if response.status != 200:
            response.parsed(Reply)
        window: Json = (await offload(len(response.body) // QUICKER, from_json, response.body))["request"]
        return window

    async def _fork(self, session: str) -> None:
        """See to it that `session` starts with everything up to the point."""
        call, asked = self._call, datetime.now(UTC)
        await self._marks.add_branch(session)
        if not self.point.step or await self._head(session):
            return
        if (outcome := await self._outcome(self.point)) is None:
            raise FourfoldError.of("conflict", "The session was erased just now. Send the request again.")
        key, source = (Key.session(call.tenant, token(name), call.user) for name in (session, self.point.session))
        await self._pipeline.bus.call(ForkSession(key=key, source=source, seq=outcome.seq, at=asked), Forked)

    async def _head(self, session: str) -> Head | None:
        head = await self._pipeline.sessions.find(self._call.tenant, token(session))
        return head if head and head.state.turns else None

    async def _outcome(self, point: Position) -> Outcome | None:
        """How the point's turn ended, or None if it has been erased."""
        head = await self._head(point.session)
        outcome = await self._pipeline.sessions.outcome(head, point.turn_id) if head else None
        return outcome if outcome and outcome.digest == point.digest else None
