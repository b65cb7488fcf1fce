"""Making each recorded decision again, from the state and the outside answers that it had."""

import os
from collections.abc import Iterable
from importlib.metadata import version
from itertools import zip_longest
from typing import Any

from fourfold.compressor.decision import compress
from fourfold.replay.moments import Moment
from fourfold.window.assembly import assemble
from fourfold.window.blocks import compact_json
from fourfold.window.findings import joined
from fourfold.window.sealing import seal
from fourfold.window.state import evolve
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.inspection import Difference, Verdict
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import Failed, Joined, Windowed

Mismatch = tuple[str, str, str]
"""A path, with what was recorded and what was replayed there."""

_ABSENT = object()
_CONTEXT = 80
_MAX_RELEASES = 20


def verify(session: str, moments: Iterable[Moment]) -> Verdict:
    """Comparing stops at the first difference. The rest is still read, so that damage to an export is found."""
    turns = windows = failed = 0
    releases: dict[str, None] = {}
    difference = None
    for moment in moments:
        event, turns = moment.event, moment.turn
        if len(releases) < _MAX_RELEASES:
            releases[moment.commit.release] = None
        failed += isinstance(event, Failed)
        if difference or not isinstance(event, Windowed | Joined):
            continue
        if found := _window(moment, event) if isinstance(event, Windowed) else _join(moment, event):
            difference = Difference(
                turn=turns, turn_id=moment.turn_id, path=found[0], recorded=found[1], replayed=found[2]
            )
        elif moment.handed_out:
            windows += 1
    return Verdict(
        session=session,
        turns=turns,
        windows=windows,
        failed=failed,
        recorded_by=list(releases),
        replayed_by=version("fourfold"),
        difference=difference,
    )


def _window(moment: Moment, recorded: Windowed) -> Mismatch | None:
    """Equal events fold to equal states, and so to the same request. One is assembled only to show a difference."""
    basis = moment.basis(recorded)
    try:
        draft = compress(basis.state, recorded.selection, recorded.answers)
        if len(draft.reads) != len(recorded.findings):
            return "draft.reads", f"{len(recorded.findings)} findings", f"{len(draft.reads)} reads"
        again = seal(moment.before, basis.seq, recorded.answers, recorded.selection, draft, recorded.findings)
    except FourfoldError as failure:
        return "request", "a window", str(failure)
    if _decided(again) == _decided(recorded):
        return None
    request = assemble(evolve(moment.before, again, moment.seq))
    return first_mismatch(
        {"request": assemble(moment.state)} | recorded.model_dump(mode="json"),
        {"request": request} | again.model_dump(mode="json"),
    )


def _decided(event: Windowed) -> str:
    """As text, since equality would overlook the order of keys."""
    return event.model_dump_json(include={"draft", "receipt", "sent"})


def _join(moment: Moment, recorded: Joined) -> Mismatch | None:
    turn = moment.before.open
    tasks = turn.plan.tasks if turn and turn.plan else ()
    found = turn.found if turn else {}
    findings = joined(tasks, [found.get(index) or Finding(status="timed_out") for index in range(len(tasks))])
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
