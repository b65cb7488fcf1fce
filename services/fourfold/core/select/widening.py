"""From the messages that match to what may be shown: each with its exchange, and with what came to replace it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from fourfold.core.ports import Floats, Index, Thresholds, Where
from fourfold.core.select.exchanges import Exchanges, RecalledPiece
from fourfold.core.select.matches import is_identifier
from fourfold.core.select.message_points import CHANGE
from fourfold.core.select.updates import LIKELY, SURE, Updates
from fourfold.core.text.keywords import term_id, terms

SEARCHED_FROM = 4
"""Each of this many strong hits has its own search for updates. The rest share what those find."""
FEW, _IN_FULL = 8, 2
"""With few hits there is room for every reply, even to mere talk. With more, only the best get those."""
_UPDATES = 12
_MENTIONS = 40


@dataclass(frozen=True)
class Widening:
    index: Index
    thresholds: Thresholds
    where: Where
    exchanges: Exchanges
    query: Floats
    discount: float

    def lines(self, hits: Mapping[int, bool], related: Sequence[int]) -> dict[int, list[RecalledPiece]]:
        """For each hit, and whether it is strong, its lines. `related` points may hold updates too."""
        exchanges = self.exchanges
        exchanges.read_around(hits)
        leading = [point for point, strong in hits.items() if strong][:SEARCHED_FROM]
        few = len(hits) <= FEW
        found = {point: exchanges.around(point, full=few or point in leading[:_IN_FULL]) for point in hits}
        stated = {point: list(dict.fromkeys(self._persons([line.id for line in found[point]]))) for point in hits}
        starts = [said for point in leading for said in stated[point][:1]]
        updates = self._updates([said for point in hits for said in stated[point]], starts, related)
        for point in hits:
            later = [one for said in stated[point] for one in updates.of(said, SURE if point in leading else LIKELY)]
            for update in dict.fromkeys([*later, *(self._last_mention(point) if point in leading else ())]):
                found[point] += exchanges.around(update, full=few)
        return found

    def _updates(self, stated: Sequence[int], leading: Sequence[int], related: Sequence[int]) -> Updates:
        vectors = self.index.vectors({*stated, *self._persons(related)})
        changes = replace(self.where, facets=((CHANGE,),))
        starts = [self.query, *(vectors[point] for point in dict.fromkeys(leading) if point in vectors)]
        more = {point for start in starts for point in self.index.nearest(changes, start, _UPDATES)}
        self.exchanges.read(more)
        vectors |= self.index.vectors(more - vectors.keys())
        said = {point: self.exchanges.get(point) for point in vectors}
        statements = {point: payload for point, payload in said.items() if payload and payload["voice"] == "user"}
        return Updates(statements, vectors, self.query, lambda near: self.thresholds.scaled(near) - self.discount / 2)

    def _persons(self, points: Sequence[int]) -> Iterator[int]:
        return (point for point in points if (payload := self.exchanges.get(point)) and payload["voice"] == "user")

    def _last_mention(self, point: int) -> Iterator[int]:
        """The latest word on an order, a ticket or the like that the message names, whoever gave it."""
        payload = self.exchanges.get(point)
        named = list(dict.fromkeys(filter(is_identifier, terms(payload["text"])))) if payload else []
        if not payload or not 0 < len(named) <= 4:  # A list or a record is about none of them in particular.
            return
        mentions = self.index.matching(self.where, dict.fromkeys(map(term_id, named), 1.0), _MENTIONS)
        self.exchanges.read(mentions)
        times = [(said["at"], other) for other in mentions if (said := self.exchanges.get(other))]
        if times and (last := max(times)) > (payload["at"], point):
            yield last[1]
