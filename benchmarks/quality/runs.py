"""Plays an agent's recorded runs, and checks each window against the reply that came next."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from benchmarks.quality.measures import Bill, edits_in_view, is_stated, is_valid, needed_values, recent_text, unanswered
from benchmarks.quality.methods import Method, replies, setup_of
from benchmarks.quality.reading import calls, count, offered_tools, quotes, size, text_of, visible, words
from benchmarks.quality.tally import Tally
from fourfold_schemas.base import Json


@dataclass(frozen=True)
class Budget:
    tokens: int
    beyond_setup: bool = False
    """The system prompt and the tools come on top."""

    def of(self, transcript: Json) -> int:
        return self.tokens + (size(setup_of(transcript) | {"messages": []}) if self.beyond_setup else 0)


def score(method: Method, transcripts: list[Json], budget: Budget, probes: Sequence[Json] = ()) -> Tally:
    tally = Tally()
    for name in ("values lost", "stated", "edits in view", "cost"):
        tally.share(name, 0, 0)
    for transcript in transcripts:
        asked = [probe for probe in probes if probe["run"] == transcript["id"]]
        _play(method, transcript, budget.of(transcript), asked, tally)
    return tally


def _play(method: Method, transcript: Json, budget: int, probes: list[Json], tally: Tally) -> None:
    setup, positions, ours, full = setup_of(transcript), replies(transcript), Bill(), Bill()
    if astray := {probe["at"] for probe in probes} - set(positions):
        raise SystemExit(f"A probe of {transcript['id']} is at {min(astray)}, which is no reply of the assistant.")
    for at, request in zip(positions, method(transcript, budget), strict=True):
        history, reply = transcript["messages"][:at], transcript["messages"][at]
        earlier, window = text_of(history), visible(request)
        for value in needed_values(reply, earlier, visible(setup | {"messages": []})):
            tally.share("values lost", value not in window)
        for is_in_view in edits_in_view(reply, earlier, window):
            tally.share("edits in view", is_in_view)
        if due := [probe for probe in probes if probe["at"] == at]:
            tally.share("stated", sum(is_stated(probe, window) for probe in due), len(due))
            tally.faults["unanswered"] += unanswered(request, history)
        tally.share("cost", ours.price(request), full.price(setup | {"messages": history}))
        tally.faults.update(_faults(request, setup, history, reply, budget))


def _faults(request: Json, setup: Json, history: list[Json], reply: Json, budget: int) -> Iterator[str]:
    bare, window, opening = setup | {"messages": []}, visible(request), text_of(history[:1])
    room = budget - size(bare)
    called = {call["name"] for call in calls(reply)} & offered_tools(setup)
    found = {
        "invalid": not is_valid(request) or visible(bare) not in window,
        "over budget": size(request) > budget,
        "opening request lost": count(opening) <= room // 2 and not quotes(window, opening),
        "tool hidden": not called <= offered_tools(request),
        "recent turns cut": not set(words(recent_text(history, room // 4))) <= set(words(window)),
        "no cache breakpoint": '"cache_control":' not in json.dumps(request),
    }
    return (fault for fault, is_there in found.items() if is_there)
