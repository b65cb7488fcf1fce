"""Many chat templates need the user and the assistant to take turns, so neighbours of one role become one message."""

from collections.abc import Iterable

from fourfold.core.window.content import as_blocks
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import TextBlock


def alternating(messages: Iterable[Json], *, speakers: bool, one_system: bool) -> list[Json]:
    """With `speakers`, messages of two names stay apart. Without, they are joined, and each starts with its name."""
    joined = ("user", "assistant", "system") if one_system else ("user", "assistant")
    runs: list[list[Json]] = []
    name = None
    for message in messages:
        role, other = message["role"], name and message.get("name") not in (None, name)
        if runs and role == runs[-1][0]["role"] and role in joined and not (speakers and other):
            runs[-1].append(message)
            name = name or message.get("name")
        else:
            runs.append([message])
            name = message.get("name")
    return [run[0] if len(run) == 1 else _joined(run) for run in runs]


def _joined(run: list[Json]) -> Json:
    labelled = len({message["name"] for message in run if "name" in message}) > 1
    fields = {key: value for message in run for key, value in message.items() if not (labelled and key == "name")}
    blocks = [block for message in run for block in _said(message, message.get("name") if labelled else None)]
    return fields | {"content": blocks or None}


def _said(message: Json, name: str | None) -> list[Json]:
    blocks = as_blocks(message["content"])
    if name and blocks and TextBlock.matches(blocks[0]):
        blocks[0] = blocks[0] | {"text": f"{name}: {blocks[0]['text']}"}
    return blocks
