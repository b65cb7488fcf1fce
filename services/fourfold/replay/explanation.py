"""Following one text through a log: where it was stored, and what kept it out of a window."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from fourfold.core.window.formats import format_named
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.references import reference
from fourfold.replay.matching import Needle
from fourfold.replay.playback import PlayedCommit, Wanted, no_such_turn
from fourfold.replay.sightings import NAMES, block_name, in_parts, in_system, in_window, look, name_of, whole
from fourfold.replay.views import candidates
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import Cause, Explanation, Place
from fourfold_schemas.log import Accepted, Found, Noted, Windowed, Withdrawn
from fourfold_schemas.receipt import Move
from fourfold_schemas.window import Part

_PLACES = 5


class _Trail:
    """It follows only whole matches. A longer value that holds the text has a story of its own."""

    def __init__(self, text: str) -> None:
        self._text, self._needle = text, Needle(text)
        self._stored, self._count = deque[Place](maxlen=_PLACES), 0
        self._first: list[Place] = []
        self._waiting: list[Place] = []
        """In messages that no window has taken yet."""
        self._shown: list[Place] = []
        self._system: list[Place] = []
        self._tools: dict[str, Place] = {}
        self._removal: list[Cause] = []
        self._published = False
        self._erasure: list[Cause] = []

    def take(self, played: PlayedCommit) -> None:
        event, turn = played.event, played.turn
        if played.commit.redacted and not self._erasure:
            detail = (
                "A message was erased, with all that came of it from this turn on. Its text can no longer be found."
            )
            self._erasure = [Cause(turn=turn, move="write", type="erased", detail=detail)]
        if isinstance(event, Withdrawn):
            self._follow_on(played, event.cause, f"The message that held it was {event.cause}.")
        elif isinstance(event, Accepted):
            if event.restart and event.withdrawn:
                self._follow_on(played, "replaced", "A later turn replaced the one that held it.")
            elif event.restart:
                self._follow_on(played, "compacted", "The client compacted its own history.")
            self._accepted(played, event)
        elif isinstance(event, Found):
            said = [event.finding.answer, *(quote.text for quote in event.finding.quotes)]
            self._store(self._find(turn, f"the finding of subtask {event.index + 1}", "\n".join(said)))
        elif isinstance(event, Noted):
            self._store(self._find(turn, "a model's note", "\n".join(line.text for line in event.note.lines)))
        elif isinstance(event, Windowed):
            for answer in event.answers.values():
                self._store(self._find(turn, NAMES["answer"], answer.content))
            self._windowed(played, event)

    def explanation(self, played: PlayedCommit, event: Windowed) -> Callable[[], Explanation]:
        """The story so far. The request is searched only on the call, since a later turn may be the one wanted."""
        erasure = [] if self._count else self._erasure
        causes = [*self._removal, *self._passed_over(played, event), *erasure]
        return partial(self._explained, played, [*self._first, *self._stored], self._count, causes)

    def _explained(self, played: PlayedCommit, stored: list[Place], count: int, causes: list[Cause]) -> Explanation:
        shown, partly, unsent = in_window(self._needle, played.turn, played.state)
        if unsent:
            detail = (
                f"It is in {unsent[0].where}, in a field that the {played.state.setup.format} format does not send."
            )
            causes = [Cause(turn=played.turn, move="write", type="dropped", detail=detail)]
        return Explanation(
            text=self._text,
            turn=played.turn,
            turn_id=played.turn_id,
            stored=stored,
            stored_count=count,
            in_window=bool(shown),
            shown=shown[: 2 * _PLACES],
            partial=partly[:_PLACES],
            causes=[] if shown else causes,
        )

    def _find(self, turn: int, where: str, value: Any, ref: str | None = None) -> list[Place]:
        return whole(look(self._needle, turn, where, value, ref))

    def _store(self, places: list[Place]) -> list[Place]:
        for place in places:
            (self._first if len(self._first) < _PLACES else self._stored).append(place)
        self._count += len(places)
        return places

    def _follow_on(self, played: PlayedCommit, type: str, detail: str) -> None:
        """The window changed between turns, so what it shows is looked up again."""
        had, state = self._shown or self._waiting, played.state
        self._shown = self._among(played.turn, state.window.parts)
        waiting = [blocks_of(message) for message in state.pending]
        self._waiting = self._waiting if self._find(played.turn, "", waiting) else []
        if had and not (self._shown or self._waiting):
            self._removal = [Cause(turn=played.turn, move="write", type=type, detail=detail)]

    def _among(self, turn: int, parts: Iterable[Part]) -> list[Place]:
        return whole(in_parts(self._needle, turn, parts))

    def _accepted(self, played: PlayedCommit, event: Accepted) -> None:
        turn = played.turn
        if prompt := event.prompt:
            had = self._system or self._tools
            self._system, self._tools = self._store(whole(in_system(self._needle, turn, prompt))), {}
            for tool in prompt.tools:
                name = name_of(tool)
                for place in self._store(self._find(turn, f"the tool {name}", tool)):
                    self._tools[name] = place
            if had and not (self._system or self._tools):
                detail = "The caller replaced the system prompt or tools that held it."
                self._removal = [Cause(turn=turn, move="write", type="replaced", detail=detail)]
        if event.setup and event.setup.scratchpad != played.before.setup.scratchpad:
            self._store(self._find(turn, NAMES["scratchpad"], event.setup.scratchpad))
        if event.context:
            self._store(self._find(turn, NAMES["context"], event.context.text))
        for message in event.messages:
            blocks = [] if message.preamble else blocks_of(message)
            for at, block in enumerate(blocks):
                where, ref = block_name(message.role, block["type"]), reference(message.n, at, len(blocks))
                self._said(self._find(turn, where, block, ref))
            fields = format_named(message.format).read_extra(message.published)
            self._said(self._find(turn, block_name(message.role, None), fields, reference(message.n, 0, 1)))

    def _said(self, places: list[Place]) -> None:
        self._waiting += self._store(places)
        self._published |= bool(places)

    def _windowed(self, played: PlayedCommit, event: Windowed) -> None:
        had, self._waiting = [*self._shown, *self._waiting], []
        self._shown = ([] if event.draft.rewrite else self._shown) + self._among(played.turn, event.draft.parts)
        if had and not self._shown:
            # A note or a recalled turn may outlast the message. Both steps are worth telling.
            first = [] if any(place.ref for place in had) else self._removal[:1]
            self._removal = [*first, *self._removed(played.turn, event, had)][:_PLACES]
        elif (gone := [place for place in had if place.ref]) and not any(place.ref for place in self._shown):
            self._removal = list(self._removed(played.turn, event, gone))[:_PLACES]

    def _removed(self, turn: int, event: Windowed, had: list[Place]) -> Iterator[Cause]:
        because = f" The window was rewritten because {event.draft.rewrite}." if event.draft.rewrite else ""
        cuts = [edit for edit in reversed(event.receipt.edits) if edit.move in ("compress", "isolate")]
        for place in had[-_PLACES:]:
            # Edits are in the order made, so the last that names the part is the one that shaped it.
            edit = next((edit for edit in cuts if place.ref in edit.refs), None)
            move: Move = edit.move if edit else "compress"
            kind = edit.type if edit else "dropped"
            if kind == "read":
                detail = f"The deep read of {place.ref} quoted other parts of it."
            elif place.ref:
                detail = f"{place.ref} was {kind}.{because}"
            else:
                detail = f"It was in {place.where}, and was not carried over.{because}"
            yield Cause(turn=turn, move=move, type=kind, detail=detail)

    def _passed_over(self, played: PlayedCommit, event: Windowed) -> Iterator[Cause]:
        turn, policy = played.turn, played.state.setup.policy
        proposed = candidates(event.selection, played.state.window.parts)
        holding = [found for found in proposed if self._find(turn, "", found.hit.text)]
        for found in holding[:_PLACES]:
            hit = found.hit
            if hit.id in event.selection.withdrawn:
                why = "it is no longer true"
            elif found.source == "passages" and found.rank > policy.max_passages:
                why = f"max_passages is {policy.max_passages}"
            elif found.shown:
                why = "only a part of it was kept"
            else:
                why = "it did not fit in the room left" if hit.strong else "a weak hit gets only room that is spare"
            detail = f"The search of {found.source} ranked it {found.rank}, with score {hit.score:.2f}, but {why}."
            yield Cause(turn=turn, move="compress" if hit.strong else "select", type="passed_over", detail=detail)
        for name in list(self._tools)[:_PLACES]:
            yield Cause(turn=turn, move="select", type="passed_over", detail=f"The tool {name} was not on offer.")
        if self._published and not holding:
            detail = f"The search of history gave {len(event.selection.history)} candidates, and none held it."
            detail = "The policy has recall off." if policy.recall == "off" else detail
            yield Cause(turn=turn, move="select", type="not_proposed", detail=detail)


def explain(commits: Iterable[PlayedCommit], wanted: Wanted, text: str) -> Explanation:
    trail, turns = _Trail(text), 0
    found: Callable[[], Explanation] | int | None = None
    for played in commits:
        turns = played.turn
        if not (isinstance(wanted, int) and turns > wanted):
            trail.take(played)
        if played.matches(wanted) and (wanted is not None or played.handed_out):
            found = trail.explanation(played, event) if (event := played.handed_out) else turns
    if found is None:
        raise no_such_turn(wanted, turns)
    if isinstance(found, int):
        raise FourfoldError.of("not_found", f"Turn {found} has no window. `fourfold show` says how it ended.")
    return found()
