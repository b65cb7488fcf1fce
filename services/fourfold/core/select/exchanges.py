"""What must be shown with a recalled message: what it answers, what came of it, and what was taken back after it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

from fourfold.core.ports import Index
from fourfold.core.select.cues import refigures
from fourfold.core.select.languages import topic_terms
from fourfold.core.select.message_points import CALL, ERROR
from fourfold.core.select.payloads import MessagePayload, payloads_of
from fourfold.core.select.pieces import STEP
from fourfold.core.select.query import query_for

_READ_AHEAD = 6
_NEAR_EXCHANGES, _FAR_EXCHANGES = 2, 8
"""How far on a correction is looked for: any within the first, and one on the same subject within the second."""
_SHORT_ANSWER = 40
"""Characters. Such a message, after a question, means nothing without it."""
_CALLS_SHOWN = 3
_HOLE = 3
"""Erased messages leave holes. One of up to this many is stepped over."""


@dataclass(frozen=True, slots=True)
class RecalledPiece:
    """One piece of a message, in a recalled exchange."""

    id: int
    payload: MessagePayload
    whole: bool = False
    """If not, a long one may be abridged."""
    unanswered: bool = False


class Exchanges:
    """Reads around messages for one search. A message's id is that of its first piece.

    An exchange is a person's message and everything up to their next one. Ids are found by arithmetic within one
    source, so a neighbour never comes from another session.
    """

    def __init__(
        self, index: Index, admits: Callable[[MessagePayload], bool], known: Mapping[int, MessagePayload]
    ) -> None:
        self._index, self._admits = index, admits
        self._known = {point: payload if admits(payload) else None for point, payload in known.items()}
        self._ends: dict[int, int] = {}

    def read_around(self, points: Iterable[int]) -> None:
        """One look at the index, in place of many."""
        self.read((point & -STEP) + step * STEP for point in points for step in range(-2, _READ_AHEAD))

    def get(self, point: int) -> MessagePayload | None:
        if point not in self._known:
            self.read([point])
        return self._known[point]

    def opening(self, point: int) -> int:
        """The first message of the exchange that holds `point`."""
        payload = self.get(point)
        return (point & -STEP) - (payload["position"] - payload["exchange"] if payload else 0) * STEP

    def around(self, point: int, full: bool) -> list[RecalledPiece]:
        """The piece itself comes first. Unless it is wanted `full`, mere talk comes without the talk beside it."""
        if not (payload := self.get(point)):
            return []
        opening = self.opening(point)
        asked, outcome = self.get(opening), list(self._outcome(opening))
        lines = [RecalledPiece(point, payload, whole=True), *self._action(point)]
        acted = any(line.payload["voice"] == "tool" or "setback" in line.payload["cues"] for line in outcome)
        talk = not acted and asked is not None and "only_tells" in asked["cues"]
        if full or not talk:
            lines += [*self._question(opening), *self._lines(opening), *outcome]
            if not outcome and asked and asked["voice"] != "assistant" and not talk and query_for(asked["text"]):
                lines.append(RecalledPiece(opening, asked, opening == point, unanswered=True))
        return lines + list(self._sequel(opening, payload, settled=talk and "invites" not in payload["cues"]))

    def _sequel(self, opening: int, found: MessagePayload, settled: bool) -> Iterator[RecalledPiece]:
        """Later exchanges that amend this one, and the one that settles it if it ended in a question."""
        last = opening
        for distance in range(_FAR_EXCHANGES):
            if settled and distance == _NEAR_EXCHANGES:
                break
            end = self._end(last)
            following = (end + step * STEP for step in range(1, _HOLE + 2))
            if not (next_one := next(filter(self.get, following), 0)) or not (said := self.get(next_one)):
                break
            if distance and said["sitting"] != found["sitting"]:
                break
            reply, last = self.get(end), next_one
            settled = settled or not (reply and "invites" in reply["cues"])
            fixes = not distance and said["voice"] == "user" and refigures(said["text"], found["text"])
            if (fixes or "amends" in said["cues"]) and (
                distance < _NEAR_EXCHANGES or topic_terms(found["text"]) & topic_terms(said["text"])
            ):
                yield RecalledPiece(last, said, whole=True)
                yield from self._outcome(last)
            if not settled:
                outcome = list(self._outcome(last))
                if not (outcome and "invites" in outcome[-1].payload["cues"]):
                    yield from (*self._lines(end), RecalledPiece(last, said, unanswered=not outcome), *outcome)

    def _question(self, opening: int) -> Iterator[RecalledPiece]:
        """What a short message, such as "yes", replies to."""
        said, before = self.get(opening), self.get(opening - STEP)
        if said and before and len(said["text"]) <= _SHORT_ANSWER and "invites" in before["cues"]:
            yield RecalledPiece(opening - STEP, before)

    def _outcome(self, opening: int) -> Iterator[RecalledPiece]:
        """The exchange's last action with its result, and its last reply."""
        if (end := self._end(opening)) == opening:
            return
        for message in range(end, max(opening, end - _READ_AHEAD * STEP), -STEP):
            if (first := self.get(message)) and any(label == CALL for _, label, _ in first["actions"]):
                yield from self._action(message)
                break
        if (last := self.get(end)) and last["voice"] == "assistant":
            yield from self._lines(end)

    def _action(self, point: int) -> Iterator[RecalledPiece]:
        """A call with its result, for either one or for the words that came with the call."""
        message, payload = point & -STEP, self.get(point)
        if not payload or not (first := self.get(message)):
            return
        made = [call for _, label, call in first["actions"] if label == CALL]
        for call in made[-_CALLS_SHOWN:] if made and point == message else filter(None, [payload["call"]]):
            calling = self._find(call, message, -1, is_call=True)
            if calling and (called := self.get(calling)):
                result = self._find(call, (calling & -STEP) + STEP, 1, is_call=False)
                yield RecalledPiece(calling, called, unanswered=result is None)
                yield from self._lines(result) if result else ()

    def _find(self, call: str, message: int, way: int, is_call: bool) -> int | None:
        """Chat Completions gives each result a message of its own, so one may be some messages away from its call."""
        while first := self.get(message):
            for part, label, id in first["actions"]:
                if id == call and (label == CALL) == is_call:
                    return message + part
            if not any(label != CALL for _, label, _ in first["actions"]):
                break
            message += way * STEP
        return None

    def _lines(self, point: int) -> Iterator[RecalledPiece]:
        if (payload := self.get(point)) and payload["text"]:
            yield RecalledPiece(point, payload, whole=payload["name"] == ERROR)

    def _end(self, opening: int) -> int:
        """The exchange's last message. An agent's may have thousands, so the steps double and then halve."""
        if opening not in self._ends:
            end, step, growing = opening, STEP, True
            while step >= STEP:
                if step == STEP and end + step not in self._known:
                    self.read(range(end + STEP, end + _READ_AHEAD * STEP, STEP))
                inside = self.get(end + step) is not None and self.opening(end + step) == opening
                end, growing = end + step * inside, growing and inside
                step = step * 2 if growing else step // 2
            self._ends[opening] = end
        return self._ends[opening]

    def read(self, points: Iterable[int]) -> None:
        if wanted := {point for point in points if point not in self._known}:
            found = payloads_of(self._index, MessagePayload, wanted).items()
            self._known |= dict.fromkeys(wanted) | {point: payload for point, payload in found if self._admits(payload)}
