"""A blocking client for the routes that look into sessions."""

import time
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from fourfold.client.transport import Call, SyncTransport, error_of, path
from fourfold.replay.export import lines
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import Activity, SessionList, SessionSummary, TurnView
from fourfold_schemas.usage import Overview

if TYPE_CHECKING:
    import httpx2

_PAGE = 10_000
_USAGE_WAIT = 10
_RECONNECTS = 30
"""Attempts, a second apart, after a live stream breaks."""


class Inspector(SyncTransport):
    def sessions(self, user: str | None = None, limit: int | None = None) -> Iterator[SessionSummary]:
        """With the most recently active first."""
        before = None
        while limit is None or limit > 0:
            query = {"user": user, "before": before, "limit": min(limit or _PAGE, _PAGE)}
            page = self.call(Call("GET", path("sessions"), SessionList, query=query))
            yield from page.sessions
            if (before := page.next) is None:
                return
            limit = limit and limit - len(page.sessions)

    def is_up(self) -> bool:
        try:
            self.http.get("/healthz")
        except self._unreachable:
            return False
        return True

    def usage(self, days: int = 30) -> Overview:
        """The tenant's figures for so many days, or for all with 0. It waits until the gateway has read its log."""
        query = {"days": days, "wait": _USAGE_WAIT}
        while not (found := self.call(Call("GET", path("usage"), Overview, query=query))).complete:
            continue
        return found

    def view(self, session: str, turn: int | str | None = None) -> TurnView:
        """A turn by its number or its id. By default, the latest that asked for a window."""
        query = {"turn_id" if isinstance(turn, str) else "turn": turn}
        return self.call(Call("GET", path("sessions", session, "view"), TurnView, query=query))

    def export(self, session: str) -> Generator[bytes, None, None]:
        """The export's bytes, in pieces. `fourfold.replay.export.Export` checks and reads them."""
        with self._stream(path("sessions", session, "export")) as response:
            yield from response.iter_bytes()

    def events(self, session: str | None = None, after: int | None = None) -> Iterator[Activity]:
        """Commits from now on, or past `after`. A broken stream is taken up where it stopped."""
        attempts = 0
        while True:
            try:
                with self._stream(path("events"), session=session, after=after) as response:
                    after = int(response.headers["fourfold-after"])
                    for line in lines(response.iter_bytes()):
                        attempts = _RECONNECTS
                        if line:
                            activity = Activity.model_validate_json(line)
                            after = activity.seq
                            yield activity
            except FourfoldError as failure:
                if attempts <= 0 or not failure.error.transient:
                    raise
            attempts -= 1
            time.sleep(1)

    @contextmanager
    def _stream(self, route: str, **query: Any) -> Iterator["httpx2.Response"]:
        params = {name: value for name, value in query.items() if value is not None}
        try:
            with self.http.stream("GET", route, params=params) as response:
                if not response.is_success:
                    response.read()
                    raise error_of(response)
                yield response
        except self._unreachable as failure:
            self._pause(failure, attempt=self._retries)  # It raises: half a stream cannot be sent again.
