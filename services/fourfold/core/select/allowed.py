"""What a session may see now, and what in its window it no longer may. Searches and the check share one definition."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

from fourfold.core.ports import Payload, Where
from fourfold.core.select import labels
from fourfold.core.select.candidates import hit_id, point_of
from fourfold.core.select.facets import facets_wanted
from fourfold.core.select.intent import crosses_sessions
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.pieces import STEP, point_id
from fourfold.core.select.removal import branches_to_search, is_withdrawn
from fourfold.core.window.editions import Edition
from fourfold_schemas.branches import Lineage
from fourfold_schemas.log import State
from fourfold_schemas.selection import Hit
from fourfold_schemas.subjects import Key, collection_owner
from fourfold_schemas.window import Part

_PILE, _KEPT = 8, 2
"""Once a window holds the first number of turns' passages, all but those of the last few turns leave together."""


@dataclass(frozen=True)
class Allowed:
    key: Key
    state: State
    lines: Iterable[Lineage] = ()
    """The branch that each of the user's conversations has taken."""

    @cached_property
    def source(self) -> str:
        return labels.source_label(self.key)

    @cached_property
    def shelf(self) -> str:
        return labels.history_shelf(self.key, self.state.setup.scope)

    @cached_property
    def history(self) -> Where:
        if crosses_sessions(self.state):
            return Where("shelf", (self.shelf,), branches_to_search(self.key, self.lines))
        return Where("source", (self.source,))

    @cached_property
    def shelves(self) -> dict[str, str]:
        """For each collection, by name."""
        names = self.state.setup.policy.collections
        return {name: labels.collection_shelf(self.key.tenant, collection_owner(name)) for name in names}

    @cached_property
    def passages(self) -> Where:
        return Where("shelf", tuple(self.shelves.values()), facets=facets_wanted(self.state.setup.policy.filter))

    def admits_message(self, payload: MessagePayload) -> bool:
        in_reach = payload["shelf"] == self.shelf and self.history.admits(payload)
        return in_reach and not is_withdrawn(payload, self.source, self.state)

    def own_withdrawn(self, parts: Iterable[Part]) -> list[str]:
        """What the state alone rules out. The model may search its own session even when recall is off."""
        is_off = self.state.setup.policy.recall == "off"
        return [
            id
            for part in parts
            for id in part.sources
            if (is_off and part.kind == "recalled") or self.state.withdrawn.has(self._own_message(id))
        ]

    def points_shown(self, parts: Iterable[Part]) -> dict[str, int]:
        """The sources that are other sessions' messages, passages or documents, each with a point to check it by."""
        points = {}
        for id in (id for part in parts for id in part.sources):
            if edition := Edition.named(id):
                log = Key.document(self.key.tenant, edition.collection, edition.document)
                points[id] = point_id(labels.source_label(log), 0)
            elif ":" not in id and not self._own_message(id):
                points[id] = point_of(id)
        return points

    def still_holds(self, id: str, payload: Payload | None) -> bool:
        """`payload` is what the index now has for the source's point."""
        if payload is None:
            return False
        if edition := Edition.named(id):
            return self.passages.admits(payload) and payload["version"] == edition.version
        if hit_id(point_of(id), payload) != id.partition("~")[0]:
            return False
        return self.passages.admits(payload) if "log" in payload else self.admits_message(cast(MessagePayload, payload))

    def _own_message(self, id: str) -> int:
        """Its number, or 0 for any other source."""
        offset = -1 if ":" in id else point_of(id) - point_id(self.source, 0)
        return offset // STEP if 0 <= offset < STEP << 32 else 0


def without_copies(hits: Sequence[Hit], shown: Iterable[str]) -> list[Hit]:
    """Less the passages whose text the window has from another document."""
    copies = {id.partition(".")[2]: id for id in shown}
    return [hit for hit in hits if copies.get(hit.id.partition(".")[2], hit.id) == hit.id]


def piled_up(parts: Sequence[Part], wanted: Sequence[Hit]) -> list[str]:
    """Old passages that this turn does not want. They leave seldom and together, since that costs the prompt cache."""
    attached, ids = [part.sources for part in parts if part.kind == "passages"], {hit.id for hit in wanted}
    if len(attached) < _PILE or ids <= {id for sources in attached for id in sources}:
        return []
    return [id for sources in attached[:-_KEPT] if ids.isdisjoint(sources) for id in sources]
