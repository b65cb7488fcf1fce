"""Claude Code's session files.

Each line is a record that names its parent, so a file is a tree: going back to an earlier prompt starts a branch. A
reply takes a record for each block, and the results of parallel calls may hang beside the line that goes on.
"""

from collections import Counter
from typing import Any

from pydantic import Field, ValidationError

from fourfold.cli.histories.shared import Say, refusal, results_joined
from fourfold.core.window.content import as_blocks
from fourfold_schemas.base import Frozen, Json
from fourfold_schemas.blocks import CallBlock, ResultBlock
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.messages import Content

_SPEAKERS = ("user", "assistant")
_NO_MODEL = "<synthetic>"
"""Claude Code's own notices, such as an API error, are saved as replies of this model."""


class _Said(Frozen):
    id: str | None = None
    model: str | None = None
    content: Content


class _Record(Frozen):
    type: str
    uuid: str | None = None
    parent: str | None = Field(default=None, alias="parentUuid")
    compacted: str | None = Field(default=None, alias="logicalParentUuid")
    """The last record before a compaction."""
    aside: bool = Field(default=False, alias="isSidechain")
    summary: bool = Field(default=False, alias="isCompactSummary")
    timestamp: Any = None
    message: _Said | None = None

    @property
    def blocks(self) -> list[Json]:
        return as_blocks(self.message.content) if self.message else []


def recognises(values: list[Any]) -> bool:
    return any(
        isinstance(one, dict) and one.get("type") in _SPEAKERS and {"uuid", "message"} <= one.keys() for one in values
    )


def read(values: list[Any], say: Say) -> Json:
    """The line of the conversation that ends the file, from its very start."""
    every = [_record(place, value) for place, value in enumerate(values, 1)]
    aside = all(record.aside for record in every if record.message)  # A sub-agent's own file.
    records = list({record.uuid: record for record in every if record.uuid and record.aside == aside}.values())
    kept = _with_siblings(_last_line(records), records)
    messages: list[Json] = []
    replies: dict[str | None, Json] = {}
    models, summaries = Counter[str](), 0
    for record in kept:
        if (said := record.message) is None or said.model == _NO_MODEL:
            continue
        if record.summary and messages:
            summaries += 1
        elif record.type == "assistant" and said.id and said.id in replies:
            replies[said.id]["content"] = as_blocks(replies[said.id]["content"]) + record.blocks
        else:
            messages.append({"role": record.type, "content": said.content, "at": record.timestamp})
            replies[said.id] = messages[-1]
            models.update([said.model] if said.model else [])
    say("A Claude Code session. Its file has no system prompt, tools or attachments, so no figure counts those.")
    if others := sum(bool(record.message) and record.aside != aside for record in every):
        say(f"Left out, as sub-agents had them in windows of their own: {others:,} records.")
    if undone := sum(bool(record.message) for record in records) - len(kept):
        say(f"Left out, as the conversation went back and took another way: {undone:,} records.")
    if summaries:
        say(
            f"Left out, as Fourfold has the turns that they stand for: {summaries:,} of Claude Code's summaries. "
            "With those, the run itself cost less than sending everything."
        )
    return {
        "messages": results_joined(messages),
        "format": "anthropic",
        "model": max(models, key=models.__getitem__, default=None),
    }


def _record(place: int, value: Any) -> _Record:
    speaks = isinstance(value, dict) and value.get("type") in _SPEAKERS
    if not speaks and isinstance(value, dict) and not isinstance(value.get("message"), dict):
        value = value | {"message": None}  # Bookkeeping, which may have a line of text here.
    try:
        record = _Record.model_validate(value)
    except ValidationError as failure:
        reason = FourfoldError.invalid(failure).error.message
        raise refusal(f"Record {place} is not as Claude Code writes one ({reason}).") from None
    if speaks != bool(record.message) or (speaks and not record.uuid):
        raise refusal(f"Record {place}, of type {record.type[:80]!r}, is not as Claude Code writes one.")
    return record


def _last_line(records: list[_Record]) -> set[int]:
    """Where a parent is not in the file, the line goes on from the record before."""
    places = {record.uuid: at for at, record in enumerate(records)}
    at, line = max(at for at, record in enumerate(records) if record.message), set[int]()
    while at >= 0 and at not in line:
        line.add(at)
        at = places.get(records[at].parent or records[at].compacted, at - 1)
    return line


def _with_siblings(line: set[int], records: list[_Record]) -> list[_Record]:
    """The messages on the line, with the rest of each reply and the result of each of its calls."""
    replies = {said.id for at in line if (said := records[at].message) and said.id}
    kept = line | {at for at, record in enumerate(records) if record.message and record.message.id in replies}
    blocks = [block for at in kept for block in records[at].blocks]
    waiting = {call.id for call in CallBlock.among(blocks)} - {result.call_id for result in ResultBlock.among(blocks)}
    for at, record in enumerate(records):
        if answered := waiting & {result.call_id for result in ResultBlock.among(record.blocks)}:
            kept.add(at)
            waiting -= answered
    return [records[at] for at in sorted(kept) if records[at].message]
