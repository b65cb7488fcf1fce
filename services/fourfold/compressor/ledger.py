"""The ledger: of the exact values that have left the window, those that the model is likeliest to need."""

import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import groupby

from fourfold.compressor.entries import origin_of, values_of
from fourfold.compressor.values import is_figure, is_identifier
from fourfold.window.tokens import count
from fourfold_schemas.handover import Carry, Entry
from fourfold_schemas.window import Part

HALF_LIFE = 40
"""Messages after which a use counts for half."""
USE = {"call": 1.0, "user": 1.0, "assistant": 0.3}
"""What one mention adds to a value. A value that only a tool has mentioned is not in use yet."""
UNUSED = 0.15
"""What an identifier is worth for being there at all. Names and figures are worth a tenth of that."""
ASSOCIATION = 10
LINE = 0.7
RECORD = 3
NAME = 0.1
FIGURE = 0.1
LEAST_RATE = 0.0
_OPENING = 10
"""The first messages say what the conversation is about, so their identifiers never fade."""
_REMEMBERED = 1000
_FADED = 0.01


def with_use(carry: Carry, parts: Iterable[Part], now: int) -> Carry:
    """`carry` once it has counted the uses up to message `now`."""
    fade = _fade(now - carry.counted)
    use = {value: weight * fade for value, weight in carry.use.items()}
    for part in parts:
        if (
            part.n > carry.counted
            and part.ref
            and (weight := USE.get(origin_of(part), 0) * _fade(now - part.n)) > _FADED
        ):
            for value in values_of(part):
                use[value] = use.get(value, 0) + weight
    most = heapq.nlargest(_REMEMBERED, use.items(), key=lambda item: item[1])
    return carry.model_copy(update={"use": {v: round(w, 3) for v, w in most if w > _FADED}, "counted": now})


def with_entries(carry: Carry, entries: Iterable[Entry], now: int, limit: int) -> Carry:
    """`carry` with `entries` in a ledger of at most `limit` raw tokens. Of two that are alike, the newer stays."""
    pool = list({(entry.table, entry.text): entry for entry in (*carry.ledger, *entries)}.values())
    if sum(entry.tokens for entry in pool) > limit:
        pool = best(carry.model_copy(update={"ledger": pool}), (), now, limit)
    return carry.model_copy(update={"ledger": tuple(pool)})


def best(carry: Carry, visible: Collection[str], now: int, limit: int, floor: float = 0) -> list[Entry]:
    """The entries that add most, for each token, to the values that are `visible` already. Best first."""
    entries, use = carry.ledger, carry.use
    spread = Counter(value for entry in entries if entry.origin == "record" for value in entry.values)
    worths = [_worths(entry, use, spread, visible, now) for entry in entries]
    covered: set[str] = set()
    headed: set[tuple[str, str]] = set()

    def price(entry: Entry) -> int:
        """A heading is paid for once. Its length in characters is near enough, since `written` has the last word."""
        source = 0 if (entry.ref, "") in headed else 4 + len(entry.source) // 4
        return entry.tokens + source + (0 if (entry.ref, entry.table) in headed else len(entry.table) // 4)

    def rate(at: int) -> float:
        return -sum(worth for value, worth in worths[at] if value not in covered) / (entries[at].tokens + 3)

    queue = [(rate(at), -at) for at in range(len(entries)) if worths[at]]
    heapq.heapify(queue)
    chosen, room = [], limit
    while queue and limit > 3:
        was, at = heapq.heappop(queue)
        entry, current = entries[-at], rate(-at)
        if -was * limit < floor * room:
            break
        if current > was:
            if current:
                heapq.heappush(queue, (current, at))
        elif (cost := price(entry)) <= limit:
            chosen.append(entry)
            limit -= cost
            covered.update(entry.values)
            headed.update([(entry.ref, ""), (entry.ref, entry.table)])
    return chosen


def _worths(
    entry: Entry, use: dict[str, float], spread: Counter[str], visible: Collection[str], now: int
) -> list[tuple[str, float]]:
    unseen = [value for value in entry.values if value not in visible]
    if not unseen:
        return []
    fresh = _fade(now - entry.n)
    if entry.origin == "record":
        fresh *= RECORD
        # When its price or its date has come up, a record's identifier is likely to be next.
        fresh *= 1 + ASSOCIATION * min(1, sum(use.get(value, 0) / spread[value] for value in entry.values))
    return [(value, _worth(value, use.get(value, 0), fresh, entry)) for value in unseen]


def _worth(value: str, use: float, fresh: float, entry: Entry) -> float:
    if " " in value and not is_figure(value):
        return use * LINE + UNUSED * fresh * NAME
    if is_identifier(value):
        return use + UNUSED * (max(1, fresh) if entry.n <= _OPENING else fresh)
    if is_figure(value):
        return use / 3 + UNUSED * fresh * FIGURE
    return use + UNUSED * fresh * NAME


def written(entries: Sequence[Entry], limit: int) -> str:
    """The first of `entries` that fit in `limit` raw tokens, under their sources and in the order of the messages."""
    while entries:
        text = "\n".join(_lines(entries))
        if (excess := count(text) - limit) <= 0:
            return text
        while entries and excess > 0:
            excess, entries = excess - entries[-1].tokens, entries[:-1]
    return ""


def _lines(entries: Sequence[Entry]) -> Iterable[str]:
    ordered = sorted(entries, key=lambda entry: (entry.n, entry.ref, entry.table, entry.place))
    last = ""
    for (ref, source), group in groupby(ordered, lambda entry: (entry.ref, entry.source)):
        yield f"{ref} {source}:"
        for table, rows in groupby(group, lambda entry: entry.table):
            if table:
                yield (
                    f" {table.partition('[')[0]}[same columns]:"
                    if table == last and table.endswith("]:")
                    else f" {table}"
                )
                last = table
            yield from (f" {row.text}" for row in rows)


def _fade(age: int) -> float:
    return float(0.5 ** (age / HALF_LIFE))
