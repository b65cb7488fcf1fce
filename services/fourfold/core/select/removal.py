"""Messages that recall must not reach: those that were withdrawn, and those in branches that were left."""

import re
from collections.abc import Iterable
from itertools import count

from fourfold.core.ports import Index, Where
from fourfold.core.select.labels import family_label, source_label
from fourfold.core.select.payloads import MessagePayload, payloads_of
from fourfold.core.select.pieces import STEP, point_id
from fourfold.core.select.query import Query
from fourfold.core.select.retrieval import Retriever
from fourfold_schemas.branches import Lineage
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key, token

_HIT = re.compile(r"([0-9a-f]+)([0-9a-f]{8})[0-9a-f]{4}\.")
_PIECES = 8
"""Most messages have fewer, so one look finds them all."""


def remove_messages(index: Index, source: str, numbers: Iterable[int]) -> None:
    """A message's pieces are numbered from 0, without gaps."""
    left = [point_id(source, n) for n in numbers]
    found: list[int] = []
    for start in count(0, _PIECES):
        some = index.payloads([first + part for first in left for part in range(start, start + _PIECES)])
        found += some
        if start + _PIECES == STEP or not (left := [first for first in left if first + start + _PIECES - 1 in some]):
            break
    if found:
        index.remove(found)


def prefix_of(source: str) -> str:
    """How the id of each hit from a source begins."""
    return f"{point_id(source, 0):x}"[:-12]


def message_of(hit: str) -> tuple[str, int]:
    """The prefix of a recalled hit's source, and its message's number. Any other hit has neither."""
    found = _HIT.match(hit)
    return (found[1], int(found[2], 16)) if found else ("", 0)


def messages_about(retriever: Retriever, shelf: str, text: str, limit: int) -> list[tuple[str, int]]:
    """The messages closest to `text` in meaning or in words, each as its source and number. None is too weak."""
    where, query, index = Where("shelf", (shelf,)), Query(text), retriever.index
    found = index.nearest(where, query.vector(retriever.embedder), limit)
    found |= index.matching(where, keywords, limit) if (keywords := query.keywords()) else {}
    payloads = payloads_of(index, MessagePayload, found).values()
    return list(dict.fromkeys((payload["source"], payload["position"]) for payload in payloads))


def is_withdrawn(payload: MessagePayload, source: str, state: State) -> bool:
    """The index is a turn behind its own session, so it still has the messages that this turn replaces."""
    return payload["source"] == source and state.withdrawn.has(payload["position"])


def branches_to_search(session: Key, lines: Iterable[Lineage]) -> dict[str, str]:
    """For `Where.branches`: the line of each conversation that has branched, and of its own, `session`."""
    keys = [*(session.model_copy(update={"name": token(line.session)}) for line in lines), session]
    return {family_label(key): source_label(key) for key in keys}
