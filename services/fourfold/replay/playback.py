"""A log as a stream of moments. Each holds one turn's history at most, so memory follows the window and not the log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fourfold.core.window.state import evolve
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Accepted, Commit, Event, Noted, State, Ticket, Windowed

Wanted = int | str | None
"""A turn's number, its id, or None for the latest one that asked for a window."""


@dataclass(frozen=True, slots=True)
class PlayedCommit:
    """One commit, between the states before and after it."""

    seq: int
    commit: Commit
    before: State
    state: State
    earlier: tuple["PlayedCommit", ...] = ()
    """The same turn's moments before this one."""

    @property
    def event(self) -> Event:
        return self.commit.event

    @property
    def turn(self) -> int:
        return self.state.turns

    @property
    def ticket(self) -> Ticket | None:
        """None between turns."""
        if isinstance(self.event, Accepted):
            return self.event.ticket
        return self.before.open.ticket if self.before.open else None

    @property
    def turn_id(self) -> str:
        return self.ticket.turn_id if self.ticket else ""

    @property
    def asks(self) -> bool:
        """Whether its turn asked for a window."""
        return self.ticket is not None and self.ticket.mode == "window"

    @property
    def handed_out(self) -> Windowed | None:
        """Its event, if that gave the caller a request."""
        return self.event if isinstance(self.event, Windowed) and self.asks else None

    def basis(self, event: Windowed) -> "PlayedCommit":
        """The moment whose state the workers saw. A note may have been committed since."""
        for played in self.earlier:
            if played.seq == event.basis:
                return played
        raise FourfoldError.of("invalid_request", f"Turn {self.turn} rests on a commit that the log lacks.")

    def matches(self, wanted: Wanted) -> bool:
        if self.ticket is None or isinstance(self.event, Noted):
            return False
        if wanted is None:
            return self.asks and self.state.open is None
        return wanted == (self.turn if isinstance(wanted, int) else self.turn_id)


class Player:
    """Folds commits into moments, from a log's start, or from a `state` with the moments of its open `turn`."""

    def __init__(self, state: State | None = None, turn: tuple[PlayedCommit, ...] = ()) -> None:
        self.state, self._turn = state or State(), turn

    def advance(self, seq: int, commit: Commit) -> PlayedCommit:
        try:
            state = evolve(self.state, commit.event, seq)
        except ValueError as error:
            raise FourfoldError.of("invalid_request", str(error)) from None
        played = PlayedCommit(seq, commit, self.state, state, self._turn)
        self.state, self._turn = state, (*self._turn, played) if state.open else ()
        return played


def play_back(records: Iterable[tuple[int, Commit]]) -> Iterator[PlayedCommit]:
    player = Player()
    return (player.advance(seq, commit) for seq, commit in records)


def no_such_turn(wanted: Wanted, turns: int) -> FourfoldError:
    what = {int: f"is no turn {wanted}", str: "is no turn with this id"}.get(type(wanted), "is no window yet")
    return FourfoldError.of("not_found", f"There {what}. The session's turns are numbered 1 to {turns}.")
