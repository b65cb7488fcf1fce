"""A tool call, as an item of the record."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from fourfold.core.compress.record.fragments import copyable, fragment, lines_of
from fourfold.core.compress.signs import Effect
from fourfold.core.window.content import compact_json
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.handover import Fragment, RecordItem

# Tuned on mini-SWE-agent and SWE-smith runs.
_MORE_INPUT: dict[Effect, float] = {"change": 2.0, "run": 0.8, "read": 0.3}
"""The worth of the lines after an argument's first. Each further block of lines is worth less."""
_COMMANDS = 3
"""Unless the lines are a series of commands, each of which did something."""
_BLOCK_LINES = 6

_CORE_TOKENS = 90
"""Arguments past this size are shown only if there is room."""
_MOST_BLOCKS, _ENDING_LINES = 16, 6
_HERE_DOCUMENT = re.compile(r"<<-? ?['\"]?(\w+)")
_PLAIN = re.compile(r"[^\s,\[\]{}\"]+")


def call_item(n: int, call: CallBlock, effect: Effect) -> RecordItem:
    """The first line of each argument is always shown, so that a path or an id is intact.

    The rest comes in runs of lines from the top, since lines picked here and there would pass for a file.
    """
    is_alone, is_plain = len(call.input) == 1, _needs_no_names(call.input.values())
    made: list[Fragment] = []
    place = spent = 0
    for name, value in call.input.items():
        text = copyable(f"{name}={_written(value)}")  # Its name may show that it is a credential.
        lines = lines_of(text.removeprefix(f"{name}=") if is_plain else text)
        ending = _ending(lines) if is_alone else 0
        middle = lines[1 : len(lines) - ending]
        blocks = [middle[at : at + _BLOCK_LINES] for at in range(0, len(middle), _BLOCK_LINES)]
        commands = [line.split()[:1] for _, line in middle]
        is_series = ending and "<<" not in lines[0][1] and lines[0][1].split()[:1] in commands
        for _, line in lines[:1]:
            is_core = spent < _CORE_TOKENS * (2 if len(lines) == 1 and " " not in line else 1)
            made.append(fragment(place, ", ", line, 0 if is_core else _MORE_INPUT[effect], is_core=is_core))
            spent += made[-1].tokens
        for at, ((lead, first), *rest) in enumerate(blocks[:_MOST_BLOCKS], 1):
            block = first + "".join(indent + line for indent, line in rest)
            worth = _MORE_INPUT[effect] * (_COMMANDS if is_series else (at * len(blocks)) ** -0.5)
            made.append(fragment(place + at, lead, block, worth))
        place += bool(lines) + len(blocks) + ending
        made += [fragment(place - back, *lines[-back], 0, is_core=True) for back in range(ending, 0, -1)]
    return RecordItem(kind="call", n=n, label=call.name, fragments=tuple(made), size=place)


def _ending(lines: Sequence[tuple[str, str]]) -> int:
    """How many of a command's last lines may have given its result: those after a file that it writes, or else one."""
    if len(lines) < 2:
        return 0
    opened = _HERE_DOCUMENT.search(lines[0][1])
    after = (back for back, (_, line) in enumerate(reversed(lines[-_ENDING_LINES:])) if opened and line == opened[1])
    return next(after, int(" " in lines[-1][1]))


def _needs_no_names(values: Collection[Any]) -> bool:
    """A few arguments explain themselves if no two are of a kind, such as an id and an amount."""
    if len(values) == 1:
        return all(isinstance(value, str) for value in values)
    kinds = {_kind(value) for value in values}
    return len(kinds) == len(values) and None not in kinds


def _kind(value: Any) -> str | None:
    if type(value) in (int, float):
        return "number"
    if not isinstance(value, str) or "\n" in value or "," in value:
        return None
    return "words" if value.replace(" ", "").isalpha() else "name" if " " not in value else None


def _written(value: Any, is_member: bool = False) -> str:
    """Without JSON's quotes. Objects of one shape name their fields once."""
    if isinstance(value, list):
        shapes = {tuple(item) if isinstance(item, dict) else () for item in value}
        if len(shapes) == 1 and (fields := shapes.pop()) and len(value) > 1:
            rows = (" ".join(_written(cell, True) for cell in item.values()) for item in value)
            return f"[{' '.join(fields)}: {', '.join(rows)}]"
        return f"[{', '.join(_written(item, True) for item in value)}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{name}={_written(item, True)}" for name, item in value.items()) + "}"
    is_bare = isinstance(value, str) and value.strip() and (not is_member or _PLAIN.fullmatch(value))
    return value if is_bare else compact_json(value)
