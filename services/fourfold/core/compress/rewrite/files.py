"""The files that an agent is working on. It edits by exact match, so it reads a file again once that has left."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from fourfold.core.compress import signs
from fourfold.core.compress.steps import WHOLE, Step
from fourfold.core.compress.values import values_in
from fourfold.core.window.content import block_text, compact_json
from fourfold_schemas.base import Json

# Tuned on SWE-smith runs.
_IN_USE = 60
"""Messages after its last edit for which a file counts as being edited, and after a read for which it may soon be."""
_LEAST_TOKENS, _MOST_NAMES = 100, 100
_OLD_TEXT = re.compile(r'"(?:old(?:_?(?:str|string|text))?|patch|diff)":\s*\{', re.IGNORECASE)


class _Touch(NamedTuple):
    step: Step
    file: str
    key: str
    is_change: bool
    shows: bool
    """The step holds text of the file: it read that, or wrote it."""


def files_in_use(steps: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """Steps that show files: those being edited, and those only looked at lately. The likeliest needed come first."""
    touches, now = [touch for step in steps if step.is_reply for touch in _touches(step)], steps[-1].last
    first = {touch.file: touch for touch in reversed(touches)}
    edited = {t.file: t.step.n for t in touches if t.is_change and t is not first[t.file] and now - t.step.n <= _IN_USE}
    latest, version, shown = dict[str, _Touch](), Counter[str](), dict[str, int]()
    for touch in touches:
        version[touch.file] += touch.is_change
        if touch.shows and (not touch.is_change or touch is first[touch.file]):
            if shown.get(touch.file) != version[touch.file]:  # What was read before the last edits is out of date.
                latest = {key: other for key, other in latest.items() if other.file != touch.file}
            latest[touch.key], shown[touch.file] = touch, version[touch.file]
    newest = sorted(latest.values(), key=lambda touch: -touch.step.n)
    editing = [t.step for t in newest if t.file in edited]
    looked = [t.step for t in newest if not t.is_change and t.file not in edited and now - t.step.n <= _IN_USE]
    asked = {value for step in steps if step.speaker == "person" and step.promised for value in values_in(step.text)}
    return editing, sorted(looked, key=lambda step: -_named(step, asked))


def edits_by_match(tools: Iterable[Json]) -> bool:
    """Whether some tool takes the old text of what it replaces."""
    return any(_OLD_TEXT.search(compact_json(tool)) for tool in tools)


def _named(step: Step, asked: Iterable[str]) -> int:
    """How many of the request's names a step's result has. The more, the likelier that it is the file to be changed."""
    text = "\n".join(block_text(part.block) for part in step.parts if part.is_result)
    return sum(value in text for value in islice(sorted(asked), _MOST_NAMES))


def _touches(step: Step) -> Iterator[_Touch]:
    results = {part.as_result.call_id: part for part in step.parts if part.is_result}
    for call in (part for part in step.parts if part.is_call):
        result, files = results.get(call.as_call.id), signs.files_in(call.as_call)
        if result is None or not files or result.as_result.is_error:
            continue
        effect = signs.effect_of(call.as_call, block_text(result.block))
        holder = call if effect == "change" else result
        shows = effect != "run" and holder.kind in (*WHOLE, "excerpt") and holder.tokens >= _LEAST_TOKENS
        for file in files[-2:]:
            yield _Touch(step, file.rpartition("/")[2], signs.key_of(call.as_call), effect == "change", shows)
