"""The ledger: of the exact values that have left the window, those that the model is likeliest to need."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, groupby

from fourfold.core.compress.ledger.entries import origin_of
from fourfold.core.compress.values import is_figure, is_identifier
from fourfold.core.text.tokens import count
from fourfold.core.window.content import block_text
from fourfold_schemas.handover import LedgerEntry
from fourfold_schemas.window import Part

# Tuned on tau-bench and mini-SWE-agent runs.
HALF_LIFE = 60
"""Messages after which a use counts for half."""
USE = {"call": 1.0, "user": 1.0, "assistant": 0.3, "result": 0.08}
"""What one mention adds to a value's worth."""
UNUSED = 0.4
"""What an identifier is worth for being there at all, and less if it is one of many. Other values get a tenth."""
RECORD = 3
"""The identifiers in a JSON result are what the next calls to the same API take, so they count this many times."""
ASSOCIATION = 6
"""And up to this many times more, once the record's price, date or another of its values has come up."""
LEAST_RATE = 0.005
"""The worth that each token must bring. The bar rises as the ledger fills, since a full window is rewritten sooner."""
_OPENING = 10
"""The first messages say what the conversation is about, so their identifiers never fade."""
_REMEMBERED = 1200
_FADED = 0.02


def counted(use: dict[str, float], age: int, mentions: Iterable[tuple[Part, list[str]]], now: int) -> dict[str, float]:
    """`use` when it is `age` messages older, with the values that each later part mentions."""
    fade = _fade(age)
    use = {value: weight * fade for value, weight in use.items()}
    for part, values in mentions:
        weight = USE[origin_of(part)] * _fade(now - part.n)
        for value in values:
            use[value] = use.get(value, 0) + weight
    most = heapq.nlargest(_REMEMBERED, use.items(), key=lambda item: item[1])
    return {value: round(weight, 3) for value, weight in most if weight > _FADED}


def is_use(part: Part, now: int) -> bool:
    """A name that keeps turning up in files and logs matters. A value that every record repeats does not."""
    if part.ref is None or USE[origin_of(part)] * _fade(now - part.n) <= _FADED:
        return False
    return not part.is_result or not block_text(part.block).startswith(("{", "["))


def is_fresh(part: Part, now: int) -> bool:
    """Whether its values could still earn a place. Most of a long import cannot."""
    return part.n <= _OPENING or now - part.n < 10 * HALF_LIFE


class Ledger:
    """Entries, with what each of their values is worth at message `now`. Of two that are alike, the newer stays."""

    def __init__(self, entries: Iterable[LedgerEntry], use: dict[str, float], now: int) -> None:
        unique = {(entry.table, entry.text): entry for entry in entries}.values()
        spread = Counter(chain.from_iterable(entry.values for entry in unique if entry.origin == "record"))
        kinds = {value: _kind(value) for value in set(chain.from_iterable(entry.values for entry in unique))}
        used = {value: weight * kinds[value][0] for value, weight in use.items() if value in kinds}
        self._rated: list[tuple[LedgerEntry, dict[str, float]]] = []
        for entry in unique:
            base, fade = UNUSED / math.sqrt(entry.among), _fade(now - entry.n)
            if entry.origin == "record":
                near = (
                    0 if used.keys().isdisjoint(entry.values) else sum(use.get(v, 0) / spread[v] for v in entry.values)
                )
                base *= RECORD * (1 + ASSOCIATION * min(1, near))
            lasting, base = base * (1 if entry.n <= _OPENING else fade), base * fade
            worths = {v: used.get(v, 0) + (lasting if kinds[v][1] else base / 10) for v in entry.values}
            if entry.origin == "record" or _rate(entry, worths) >= LEAST_RATE:
                self._rated.append((entry, worths))

    @property
    def tokens(self) -> int:
        return sum(entry.tokens for entry, _ in self._rated)

    def carried(self, limit: int) -> tuple[LedgerEntry, ...]:
        """The entries to keep for later rewrites. Each value's best entry comes before any value's second."""
        if self.tokens <= limit:
            return tuple(entry for entry, _ in self._rated)
        return tuple(self.best((), limit, 0))

    def best(self, visible: Collection[str], limit: int, bar: float = 1) -> list[LedgerEntry]:
        """The entries that add most, for each token, to the values that are `visible` already. Best first."""
        covered, headed, chosen, left = set(visible), set[tuple[str, str]](), [], limit

        def rate(at: int) -> float:
            entry, worths = self._rated[at]
            if covered.isdisjoint(worths):
                return _rate(entry, worths)
            return sum([worth for value, worth in worths.items() if value not in covered]) / (entry.tokens + 3)

        queue = [(-first, -at) for at in range(len(self._rated)) if (first := rate(at))]
        heapq.heapify(queue)
        while queue and left > 3 and -queue[0][0] * left >= bar * LEAST_RATE * limit:
            was, at = heapq.heappop(queue)
            entry, current = self._rated[-at][0], rate(-at)
            if current < -was:
                if current:
                    heapq.heappush(queue, (-current, at))
                continue
            # A heading is paid for once. Its length in characters is near enough, since `written` has the last word.
            price = entry.tokens + (0 if (entry.ref, "") in headed else 3 + len(entry.source) // 4)
            price += 0 if (entry.ref, entry.table) in headed else len(entry.table) // 5
            if price <= left:
                chosen.append(entry)
                left -= price
                covered.update(entry.values)
                headed.update([(entry.ref, ""), (entry.ref, entry.table)])
        return chosen

    def values(self) -> Iterator[str]:
        return (value for entry, _ in self._rated for value in entry.values)


def _kind(value: str) -> tuple[float, bool]:
    """How much a use of the value counts, and whether it is an identifier. Figures are mostly said and left behind."""
    if is_figure(value):
        return 1 / 3, False
    return (0.7, False) if " " in value else (1, is_identifier(value))


def _rate(entry: LedgerEntry, worths: dict[str, float]) -> float:
    return sum(worths.values()) / (entry.tokens + 3)


def _fade(age: int) -> float:
    return float(0.5 ** (age / HALF_LIFE))


def written(entries: Sequence[LedgerEntry], limit: int) -> str:
    """The first of `entries` that fit in `limit` raw tokens, under their sources and in the order of the messages."""
    entries = list(entries)
    while entries:
        text = "\n".join(_lines(entries))
        if (excess := count(text) - limit) <= 0:
            return text
        while entries and excess > 0:
            excess -= entries.pop().tokens
    return ""


def _lines(entries: Sequence[LedgerEntry]) -> Iterator[str]:
    ordered, last = sorted(entries, key=lambda entry: (entry.n, entry.ref, bool(entry.table), entry.place)), ""
    for (ref, source), group in groupby(ordered, lambda entry: (entry.ref, entry.source)):
        yield f"{ref} {source}:"
        for table, alike in groupby(group, lambda entry: entry.table):
            rows = list(alike)
            if table:
                heading = "[same columns]" if table == last and table.endswith("]:") else table[:-1]
                yield f" {heading}, {len(rows)} of {rows[0].among}:" if len(rows) < rows[0].among else f" {heading}:"
                last = table
            yield from (f" {row.text}" for row in rows)
