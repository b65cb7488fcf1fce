"""Making each recorded decision again, from the state and the outside answers that it had."""

import os
from collections.abc import Iterable
from importlib.metadata import version
from itertools import zip_longest
from typing import Any

from fourfold.core.isolate.join import joined
from fourfold.core.turn import Outside, propose, sealed
from fourfold.core.window.assembly import assemble
from fourfold.core.window.content import compact_json
from fourfold.core.window.state import evolve
from fourfold.replay.playback import PlayedCommit
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import Difference, Verdict
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import Failed, Joined, Windowed

Mismatch = tuple[str, str, str]
"""A path, with what was recorded and what was replayed there."""

_ABSENT = object()
_WORKING_NOTES = {"draft": {"parts": {"__all__": {"quotes"}}, "reads": {"__all__": {"sections"}}}}
"""They repeat what the text beside them says, and older logs lack them."""
_CONTEXT = 80
_MAX_RELEASES = 20


def verify(session: str, commits: Iterable[PlayedCommit]) -> Verdict:
    """Comparing stops at the first difference. The rest is still read, so that damage to an export is found."""
    turns = windows = failed = erased = 0
    releases: dict[str, None] = {}
    difference = None
    for played in commits:
        event, turns = played.event, played.turn
        if len(releases) < _MAX_RELEASES:
            releases[played.commit.release] = None
        failed += isinstance(event, Failed)
        erased += played.commit.redacted and played.handed_out is not None
        if difference or played.commit.redacted or not isinstance(event, Windowed | Joined):
            continue
        if found := _window(played, event) if isinstance(event, Windowed) else _join(played, event):
            difference = Difference(
                turn=turns, turn_id=played.turn_id, path=found[0], recorded=found[1], replayed=found[2]
            )
        elif played.handed_out:
            windows += 1
    return Verdict(
        session=session,
        turns=turns,
        windows=windows,
        failed=failed,
        erased=erased,
        recorded_by=list(releases),
        replayed_by=version("fourfold"),
        difference=difference,
    )


def _window(played: PlayedCommit, recorded: Windowed) -> Mismatch | None:
    """Equal events fold to equal states, and so to the same request. One is assembled only to show a difference."""
    basis = played.basis(recorded)
    findings = iter(recorded.findings)
    outside = Outside(
        recorded.answers,
        lambda _: recorded.selection,
        lambda _: next(findings, Finding(status="failed")),
        plain=recorded.draft.fallback is not None,
    )
    try:
        proposal = propose(basis.state, basis.seq, outside)
        if len(proposal.findings) != len(recorded.findings):
            return "draft.reads", f"{len(recorded.findings)} findings", f"{len(proposal.findings)} reads"
        again = sealed(proposal, played.before)
    except FourfoldError as failure:
        return "request", "a window", str(failure)
    if _decided(again) == _decided(recorded):
        return None
    request = assemble(evolve(played.before, again, played.seq))
    return first_mismatch(
        {"request": assemble(played.state)} | recorded.model_dump(mode="json"),
        {"request": request} | again.model_dump(mode="json"),
    )


def _decided(event: Windowed) -> str:
    """As text, since equality would overlook the order of keys."""
    return event.model_dump_json(include={"draft", "receipt", "sent"}, exclude=_WORKING_NOTES)


def _join(played: PlayedCommit, recorded: Joined) -> Mismatch | None:
    turn = played.before.open
    tasks = turn.plan.tasks if turn and turn.plan else ()
    findings = joined(tasks, turn.found if turn else {})
    again = recorded.model_copy(update={"findings": findings})
    return first_mismatch(recorded.model_dump(mode="json"), again.model_dump(mode="json"))


def first_mismatch(recorded: Any, replayed: Any, path: str = "") -> Mismatch | None:
    """The first place where two JSON values would be written differently."""
    pairs: Iterable[tuple[object, tuple[Any, Any]]] = ()
    if isinstance(recorded, dict) and isinstance(replayed, dict):
        pairs = ((key, (recorded.get(key, _ABSENT), replayed.get(key, _ABSENT))) for key in recorded | replayed)
    elif isinstance(recorded, list) and isinstance(replayed, list):
        pairs = enumerate(zip_longest(recorded, replayed, fillvalue=_ABSENT))
    for step, (one, other) in pairs:
        if found := first_mismatch(one, other, f"{path}.{step}" if path else str(step)):
            return found
    one, other = ("(nothing)" if value is _ABSENT else compact_json(value) for value in (recorded, replayed))
    if one == other:
        return None
    at = len(os.path.commonprefix([one, other]))  # noqa: RUF071
    return path, _around(one, at), _around(other, at)


def _around(text: str, at: int) -> str:
    start, end = max(0, at - _CONTEXT), at + 2 * _CONTEXT
    return "…" * bool(start) + text[start:end] + "…" * (end < len(text))
