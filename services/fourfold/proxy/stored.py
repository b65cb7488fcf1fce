"""The sessions behind the drop-in endpoint: reading them, publishing to them and forking them."""

from datetime import UTC, datetime

from fourfold.adapters.jetstream import branches
from fourfold.adapters.jetstream.bus import Bus
from fourfold.adapters.jetstream.inbox import submit
from fourfold.adapters.jetstream.sessions import Head, Sessions
from fourfold.adapters.jetstream.transcript import messages_after
from fourfold.proxy.bookmarks import Position
from fourfold.proxy.call import ClientRequest
from fourfold.proxy.history import reply_print
from fourfold.settings import Settings
from fourfold_schemas.base import Json
from fourfold_schemas.branches import FollowBranch, Forked, ForkSession, root_of
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Outcome
from fourfold_schemas.subjects import Key, token
from fourfold_schemas.turns import Turn


class StoredSessions:
    """As one request's caller sees them."""

    def __init__(self, settings: Settings, bus: Bus, sessions: Sessions, call: ClientRequest) -> None:
        self._settings, self._bus, self._sessions, self._call = settings, bus, sessions, call

    async def submit(self, session: str, turn: Turn) -> Json:
        response = await submit(self._bus, self._settings, self._call.tenant, session, turn, may_branch=True)
        return await response.window()

    async def head(self, session: str) -> Head | None:
        head = await self._sessions.find(self._call.tenant, token(session))
        return head if head and head.state.turns else None

    async def outcome(self, point: Position) -> Outcome | None:
        """How the point's turn ended, or None if it has been erased."""
        head = await self.head(point.session)
        outcome = await self._sessions.outcome(head, point.turn_id) if head else None
        return outcome if outcome and outcome.digest == point.digest else None

    async def is_last(self, point: Position) -> bool:
        head = await self.head(point.session)
        return bool(head and not head.state.open and head.state.recent[-1].turn_id == point.turn_id)

    async def follow(self, session: str) -> None:
        """The user's other conversations know this one by the branch that it was last on."""
        if self._call.user:
            bus, key = self._bus, self._key(session)
            if session != (await branches.followed(bus.store, key) or root_of(session)):
                await bus.call(FollowBranch(key=key), Forked)

    async def fork(self, point: Position, session: str, root: str | None) -> str:
        """See to it that `session` starts with everything up to the point."""
        bus, asked = self._bus, datetime.now(UTC)
        source = await self.head(point.session) if point.step else None
        # At a login, the source has no user yet. The copy's first turn then takes both to the user.
        key = branches.beside(source.key, session) if source else self._key(session)
        if root:
            await branches.add_branch(bus.store, branches.beside(key, root), session)
        if not point.step or await self.head(session):
            return session
        if not source or (outcome := await self.outcome(point)) is None:
            raise FourfoldError.of("conflict", "The session was erased just now. Send the request again.")
        await bus.call(ForkSession(key=key, source=source.key, seq=outcome.seq, at=asked), Forked)
        return session

    def _key(self, session: str) -> Key:
        return Key.session(self._call.tenant, token(session), self._call.user)

    async def reply_at(self, session: str, place: int) -> str | None:
        """What the session's message after the first `place` says and calls."""
        head = await self.head(session)
        api, said = self._call.api, []
        if head:
            async for message in messages_after(self._sessions, head.key, place):
                said.append(message.published)
                if api.reply_length(said[-2:], 0) < len(said[-2:]):
                    break
        return reply_print(api.reply_blocks(said, 0)) if said else None
