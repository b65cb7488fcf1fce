"""Messages that recall must not reach: those that were withdrawn, and those in branches that were left."""

from collections.abc import Iterable
from itertools import count

from fourfold.core.ports import Index
from fourfold.core.select.labels import family_label, source_label
from fourfold.core.select.payloads import MessagePayload
from fourfold.core.select.pieces import STEP, point_id
from fourfold_schemas.branches import Line
from fourfold_schemas.log import State
from fourfold_schemas.subjects import Key, token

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


def shows(hit: str, source: str, n: int) -> bool:
    """Whether the hit with this id is a piece of that message."""
    return hit.partition(".")[0][:-4] == f"{point_id(source, n):x}"[:-4]


def is_withdrawn(payload: MessagePayload, source: str, state: State) -> bool:
    """The index is a turn behind its own session, so it still has the messages that this turn replaces."""
    return payload["source"] == source and state.withdrawn.has(payload["position"])


def branches_to_search(session: Key, lines: Iterable[Line]) -> dict[str, str]:
    """For `Where.branches`: the line of each conversation that has branched, and of its own, `session`."""
    keys = [*(session.model_copy(update={"name": token(line.session)}) for line in lines), session]
    return {family_label(key): source_label(key) for key in keys}
