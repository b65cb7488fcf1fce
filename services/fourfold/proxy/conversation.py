"""A history becomes turns: find where it left off, publish what is new, and branch where it parts from its session.

A turn's id is its number in the session, so only one body can follow any point. The writer repeats its reply to that
same body, which makes a retry safe, and refuses any other, which is the signal to branch.
"""

import asyncio
import secrets
from collections.abc import Iterator
from itertools import takewhile

from fourfold.adapters.jetstream.sessions import Head
from fourfold.adapters.jetstream.store import ConflictError
from fourfold.core.offload import offload
from fourfold.proxy.bookmarks import Bookmark, Bookmarks, Position, Redo
from fourfold.proxy.call import QUICKER, ClientRequest
from fourfold.proxy.compaction import UNCUT, before_request, is_shortened, may_be_summary
from fourfold.proxy.history import fingerprint, reply_print, thinking_print
from fourfold.proxy.passing import TAIL, candidates
from fourfold.proxy.pipeline import Pipeline
from fourfold.proxy.stored import StoredSessions
from fourfold_schemas.base import Json
from fourfold_schemas.branches import apart_id, branch_id, root_of
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.policy import Policy
from fourfold_schemas.turns import Mode, Turn, Usage


class Conversation:
    """One request's way through its session. Windows are returned as the `request` of a turn's reply."""

    def __init__(self, pipeline: Pipeline, call: ClientRequest) -> None:
        self._pipeline, self._call, self._marks = pipeline, call, Bookmarks(pipeline.bus.store, call.root_key)
        self._stored = StoredSessions(pipeline.settings, pipeline.bus, pipeline.sessions, call)
        self._history = call.prefixes[len(call.messages)]
        self._setup = fingerprint(call.body["model"], call.policy.model_dump())
        self._opened: Bookmark | None = None
        self._resumed: tuple[Bookmark, int | None] | None = None
        """The bookmark that the history has reached, and the place of the reply to it if the session may lack that."""
        self._extra: Json = {}
        """Fields for the next turn only."""
        self._first = 0
        """The place of the first message that the session lacks."""
        self._passing = ""
        """Where the client puts text that it drops from its next request."""
        self._redo: Redo | None = None
        self.point = Position(session=call.root)

    async def open(self) -> Json:
        """Publish what is new in the history, and return the window."""
        call = self._call
        new, usage = await self._resume()
        if call.summarises:
            return await self._for_summary(new, usage)
        unsure = call.named and (self._resumed is None or self._resumed[0].opening) and "replaces" not in self._extra
        earlier = await self._marks.get(self._history) if call.retrieves or unsure else None
        compacts = (earlier.compacts if earlier else await self._compacted(new)) if unsure else None
        if compacts and await self._stored.outcome(compacts):
            self.point, self._extra, self._resumed = compacts, {"compacted": True}, None
            self._history = call.prefixes[len(call.messages)]
            new, usage = self._since(0), None
        opening = not self.point.step
        again = call.retrieves and earlier and (opening or root_of(earlier.point.session) == self._root)
        answered = earlier.answered if earlier and again else ""
        free = not opening or await self._marks.claim(call.caller, unused=not await self._stored.head(call.root))
        is_plain = not self._extra.keys() - {"context"}
        window = await self._publish(new, usage, "window", aside=answered or ("" if free else "taken"))
        self._opened = Bookmark(
            point=self.point, answered=answered, opening=opening, compacts=compacts, passing=self._passing
        )
        self._redo = Redo(turn_id=self.point.turn_id, first=self._first) if is_plain else None
        return window

    async def preview(self) -> Json:
        """The window that the history would get. Nothing is stored."""
        new, usage = await self._resume()
        if not (self.point.step and await self._stored.is_last(self.point)):
            # The session holds turns that are not this history's, so a session that never exists stands in.
            self.point, new, usage = Position(session=branch_id(self._call.root, "preview")), self._since(0), None
            self._extra = {}
        return await self._stored.submit(self.point.session, self._turn(new, usage, "preview"))

    async def head(self) -> Head | None:
        """The session, if the latest window is still its own."""
        is_ours = self._opened and await self._stored.is_last(self.point)
        return await self._stored.head(self.point.session) if is_ours else None

    async def hide(self, reply: list[Json], usage: Usage | None, mode: Mode) -> Json:
        """Publish a reply that the client will not send back as it is. A window has its own tools' results."""
        if self._opened:
            self._opened = self._opened.model_copy(update={"hidden": True})
        return await self._publish(reply, usage, mode)

    async def close(self, shown: list[Json], usage: Usage | None) -> None:
        """Note the whole reply that the client is about to have, so that its next request finds this point."""
        opened, self._opened = self._opened, None
        if opened:
            usage = None if opened.hidden else usage
            reply = Bookmark(point=self.point, usage=usage, hidden=opened.hidden, thinking=thinking_print(shown))
            reply = reply.model_copy(update={"opening": opened.opening, "passing": self._passing})
            history = opened.model_copy(update={"usage": usage, "answered": secrets.token_hex(8)})
            said = reply_print(shown)
            await asyncio.gather(
                self._marks.put(self._history, history),
                self._put_reply(self._marks, fingerprint(self._history, said), reply),
                self._put_latest(),
                *(self._put_reply(marks, fingerprint(name, said), mark) for marks, name, mark in self._readings(reply)),
            )

    def abandon(self) -> None:
        """Note a history that got no whole reply. Losing this costs only a branch."""
        if self._opened:
            self._pipeline.spawn(self._marks.put(self._history, self._opened))
            self._pipeline.spawn(self._put_latest())

    @property
    def _root(self) -> str:
        return root_of(self.point.session)

    @property
    def _format(self) -> Json:
        """The default is left unsaid, since a turn's digest counts what it says."""
        return {} if (format := self._call.api.format) == "anthropic" else {"format": format}

    def _readings(self, reply: Bookmark) -> Iterator[tuple[Bookmarks, str, Bookmark]]:
        """The other ways in which the next request may give this history. Each means that the turn is made again."""
        call = self._call
        for place, name in call.readings.items() if self._redo else ():
            is_new = len(call.messages) - self._first >= (TAIL if place.startswith("earlier") else 1)
            if name != self._history and is_new:
                marks = Bookmarks(self._pipeline.bus.store, call.root_without(place))
                yield marks, name, reply.model_copy(update={"passing": place, "redo": self._redo})

    async def _put_reply(self, marks: Bookmarks, name: str, reply: Bookmark) -> None:
        try:
            await marks.put(name, reply, first=reply.opening)
        except ConflictError:
            other = await marks.get(name)
            waits = other and (other.point == reply.point or await self._stored.is_last(other.point))
            await marks.put(name, reply.model_copy(update={"shared": bool(waits)}))

    def _latest_names(self) -> tuple[str, str]:
        """Under a session header, the last point of this kind of request, and of any kind that went on for a while."""
        call = self._call
        return fingerprint(call.caller, "kind", call.kind), fingerprint(call.caller, "agent", call.agent)

    async def _put_latest(self, summarised: bool = False) -> None:
        if self._call.named:
            mark, names = Bookmark(point=self.point, summarised=summarised), self._latest_names()
            await asyncio.gather(*(self._marks.put(name, mark) for name in names[: 1 + (self.point.step > 1)]))

    async def _compacted(self, new: list[Json]) -> Position | None:
        """The point that the history stands in for, if it is one that the client has shortened."""
        resumed, (own, other) = self._resumed, self._latest_names()
        latest = await self._marks.get(own)
        if resumed:  # The client may have kept its opening, and the reply to that.
            behind = latest and latest.point.step > self.point.step
            return (
                latest.point if latest and behind and is_shortened(new[self._call.api.reply_length(new, 0) :]) else None
            )
        if latest and (latest.summarised or may_be_summary(new, latest.point.step)):
            return latest.point
        latest = (latest or await self._marks.get(other)) if is_shortened(new) else None
        return latest.point if latest else None

    async def _for_summary(self, new: list[Json], usage: Usage | None) -> Json:
        """The whole history, since its summary is all that the client will keep. The request itself is not stored."""
        call = self._call
        head = await self._stored.head(self.point.session) if self.point.step else None
        policy = call.policy.merged(UNCUT)
        if head and head.state.withdrawn:  # The client's copy still has what was erased or forgotten.
            turn = self._turn(new, usage, "preview").model_copy(update={"policy": policy})
            window = await self._stored.submit(self.point.session, turn)
        else:
            fields = {"mode": "preview", "model": call.body["model"], "policy": policy} | call.prompt_fields
            turn = Turn.model_construct(messages=call.api.from_elsewhere(self._since(0)), **fields | self._format)
            window = await self._stored.submit(branch_id(call.root, "preview"), turn)
        if head and call.named:
            if said := new if call.body.get("compaction") else before_request(new):
                await self._publish(said, usage, "append")
            await self._put_latest(summarised=True)
        return window

    async def _resume(self) -> tuple[list[Json], Usage | None]:
        """Move to the latest point that the history has reached. Returns the messages after it, and its usage."""
        call = self._call
        found = await self._reach(call, self._marks)
        if not found and call.named and call.user and len(call.messages) > 1:
            # Before the login a guest's bookmarks are under no user, and afterwards under this one.
            guest = await offload(call.size // QUICKER, call.before_login)
            found = await self._reach(guest, self._marks)
            found = found or await self._reach(guest, Bookmarks(self._pipeline.bus.store, guest.root_key))
            self._extra |= {"user": call.user} if found else {}
        new, usage = found or (self._since(0), None)
        if self._passing and new and not call.summarises and (passing := candidates(call.api, new).get(self._passing)):
            self._extra["context"], self._history = passing.text, call.readings.get(self._passing, self._history)
            new = new[:-TAIL] + passing.tail
        return new, usage

    async def _reach(self, call: ClientRequest, marks: Bookmarks) -> tuple[list[Json], Usage | None] | None:
        api, messages = call.api, call.messages
        lengths = sorted(set(call.prefixes) - {len(messages)}, reverse=True)
        likely = [length for length in lengths if api.is_reply(messages[length])][:1]
        for length in dict.fromkeys(likely + lengths):
            replied = api.reply_length(messages, length)
            for place in range(length, length + max(1, replied)):
                call.check(place)
            reply = api.reply_blocks(messages, length) if replied else None
            mark, holds_reply, trusted = await _bookmark(marks, call.prefixes[length], reply)
            if mark and await self._stored.outcome(mark.point):
                self.point, self._passing = mark.point, mark.passing
                if mark.redo:
                    self._resumed, self._extra = (mark, None), {"replaces": mark.redo.turn_id}
                    return api.from_elsewhere(self._since(mark.redo.first)), None
                new = self._since(length + replied * holds_reply)
                self._resumed = mark, None if holds_reply else length
                kept = len(list(takewhile(api.is_reply, new))) if trusted else 0
                return [*new[:kept], *api.from_elsewhere(new[kept:])], mark.usage
        return None

    def _since(self, length: int) -> list[Json]:
        self._first = length
        for place in range(length, len(self._call.messages)):
            self._call.check(place)
        return self._call.messages[length:] if length else self._call.api.imported(self._call.messages)

    async def _publish(self, messages: list[Json], usage: Usage | None, mode: Mode, aside: str = "") -> Json:
        """Add a turn at the point, or in a branch if another follows it. `aside` is a reason to branch regardless."""
        call, session = self._call, self.point.session
        turn = self._turn(messages, usage, mode)
        digest = await offload(call.size // QUICKER, turn.digest)
        window = None
        if not aside:
            try:
                window = await self._stored.submit(session, turn)
            except FourfoldError as refusal:
                if refusal.error.type != "conflict" or refusal.error.field not in ("turn_id", "user"):
                    raise
        if window is None:
            cause = fingerprint(call.caller, session, self.point.digest, digest, aside)
            session = await self._stored.fork(self.point, *await self._parting(cause, taken=aside == "taken"))
            await self._stored.follow(session)
            window = await self._stored.submit(session, turn)
        else:
            await self._stored.follow(session)
        self._extra = {}
        step = self.point.step + 1
        self.point = Position(session=session, step=step, digest=digest, prompt=call.prompt, setup=self._setup)
        return window

    def _turn(self, messages: list[Json], usage: Usage | None, mode: Mode) -> Turn:
        call, point = self._call, self.point
        fields: Json = {"mode": mode, "messages": messages} | ({"usage": usage} if usage else {})
        fields |= {} if mode == "preview" else {"turn_id": point.next_id}
        if not point.step:
            fields |= {"user": call.user, "scope": call.scope} | self._format
        if point.prompt != call.prompt:
            fields |= call.prompt_fields
        if point.setup != self._setup:
            fields |= {"model": call.body["model"], "policy": Policy.model_validate(call.policy.model_dump())}
        return Turn.model_construct(**fields | self._extra)  # Each field was checked as it was read.

    async def _parting(self, cause: str, taken: bool) -> tuple[str, str | None]:
        """The session for a history that parts from its own, and the root whose erasure is to take that along."""
        call = self._call
        if not call.named:
            return (apart_id(call.root, cause), None) if await self._opens_alike() else self._branch(self._root, cause)
        if self.point.step:
            return self._branch(self._root, cause)
        edited = None if taken else await self._marks.get(self._latest_names()[0])
        return self._branch(root_of(edited.point.session), cause) if edited else (apart_id(call.root, cause), call.root)

    @staticmethod
    def _branch(root: str, cause: str) -> tuple[str, str]:
        return branch_id(root, cause), root

    async def _opens_alike(self) -> bool:
        """Whether the history shares no more than an opening with its session, and so is no edit of it."""
        if self._resumed is None:
            return True
        mark, place = self._resumed
        if not mark.opening or mark.shared or place is None:
            return mark.shared
        ours = reply_print(self._call.api.reply_blocks(self._call.messages, place))
        return ours != await self._stored.reply_at(self.point.session, place)


async def _bookmark(marks: Bookmarks, prefix: str, reply: list[Json] | None) -> tuple[Bookmark | None, bool, bool]:
    """The bookmark of a prefix, whether its session has the reply that follows, and whether that answered it."""
    exact = reply is not None and await marks.get(fingerprint(prefix, reply_print(reply)))
    if exact and thinking_print(reply) in ("", exact.thinking):
        return exact, exact.hidden, True
    mark = await marks.get(prefix)
    return mark, False, not (exact or (mark and mark.hidden))
