"""A tenant's accounts, with running totals and rankings, so that a view costs the same for any number of sessions."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable
from datetime import date

from cachetools import LRUCache

from fourfold.replay.overview.accounts import Account, Row
from fourfold.replay.overview.sums import Sums
from fourfold_schemas.log import Accepted, Commit
from fourfold_schemas.usage import DayFigures, Figures, ModelFigures, Overview, SessionFigures

LISTED = 10
_PERIODS = 8
"""How many different periods keep their rankings."""

_Rank = tuple[int, int, str]


class _Order:
    """Sessions by a score, highest last. Those that score nothing are left out."""

    def __init__(self, ranks: Iterable[_Rank]) -> None:
        self._of = {rank[2]: rank for rank in ranks if any(rank[:2])}
        self._sorted = sorted(self._of.values())

    def move(self, rank: _Rank) -> None:
        if old := self._of.pop(rank[2], None):
            del self._sorted[bisect_left(self._sorted, old)]
        if any(rank[:2]):
            self._of[rank[2]] = rank
            insort(self._sorted, rank)

    def top(self) -> list[str]:
        return [rank[2] for rank in reversed(self._sorted[-LISTED:])]


def _by_cost(path: str, sums: Sums) -> _Rank:
    return sums.money, sums.cost, path


def _by_trouble(path: str, sums: Sums) -> _Rank:
    return sums.failures, sums.fallbacks, path


class Books:
    def __init__(self) -> None:
        self._accounts: dict[str, Account] = {}
        self._kin: dict[int, list[Account]] = {}
        self._rows: dict[Row, Sums] = {}
        self._orders: LRUCache[date, tuple[_Order, _Order]] = LRUCache(_PERIODS)

    def take(self, path: str, session: str, commit: Commit) -> None:
        """`path` names the session's log."""
        if (account := self._accounts.get(path)) is None:
            if not isinstance(commit.event, Accepted):
                return
            account = self._accounts[path] = Account(session)
            self._kin.setdefault(commit.event.ticket.attempt, []).append(account)

        def elsewhere(attempt: int) -> bool:
            """A login copies a session under its own name, and then ends the original. So that copy counts."""
            return any(other.name != session and other.has(attempt) for other in self._kin[account.origin or attempt])

        self._enter(path, account.take(commit, elsewhere))

    def close(self, path: str) -> None:
        """Leave nothing of a session that was erased, or expired."""
        if (account := self._accounts.pop(path, None)) is None or account.origin is None:
            return
        self._kin[account.origin].remove(account)
        if not self._kin[account.origin]:
            del self._kin[account.origin]
        self._enter(path, [(row, sums.negated()) for row, sums in account.rows.items()])

    def overview(self, tenant: str, since: date | None, complete: bool = True, refused: int = 0) -> Overview:
        first = since or date.min
        rows = sorted((row for row in self._rows if row[0] >= first), key=lambda r: (-r[0].toordinal(), r[1] or ""))
        total, models = Sums(), defaultdict[str | None, Sums](Sums)
        for row in rows:
            total, models[row[1]] = total.plus(self._rows[row]), models[row[1]].plus(self._rows[row])
        costliest, troubled = ([self._accounts[path] for path in order.top()] for order in self._ranked(first))
        dearest = sorted(models.items(), key=lambda item: _by_cost(item[0] or "", item[1]), reverse=True)
        return Overview(
            tenant=tenant,
            since=since,
            complete=complete,
            refused=refused,
            total=Figures(**total.figures()),
            days=[DayFigures(day=row[0], model=row[1], **self._rows[row].figures()) for row in rows],
            models=[ModelFigures(model=model, **sums.figures()) for model, sums in dearest],
            costliest=[SessionFigures(session=one.name, **one.since(first).figures()) for one in costliest],
            troubled=[SessionFigures(session=one.name, **one.since(first).figures()) for one in troubled],
        )

    def _ranked(self, first: date) -> tuple[_Order, _Order]:
        if first not in self._orders:
            sums = [(path, account.since(first)) for path, account in self._accounts.items()]
            self._orders[first] = _Order(_by_cost(*one) for one in sums), _Order(_by_trouble(*one) for one in sums)
        return self._orders[first]

    def _enter(self, path: str, changes: list[tuple[Row, Sums]]) -> None:
        if not changes:
            return
        for row, sums in changes:
            self._rows[row] = self._rows.get(row, Sums()).plus(sums)
            if not self._rows[row].turns:
                del self._rows[row]
        account = self._accounts.get(path)
        for first, (by_cost, by_trouble) in list(self._orders.items()):
            sums = account.since(first) if account else Sums()
            by_cost.move(_by_cost(path, sums))
            by_trouble.move(_by_trouble(path, sums))
