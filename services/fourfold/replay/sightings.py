"""Where a window has a text. The request as it was sent decides, and the window's parts give each place its name."""

from collections.abc import Iterable, Iterator
from typing import Any

from fourfold.core.window.assembly import assemble
from fourfold.core.window.content import system_blocks
from fourfold.core.window.frame import tool_name
from fourfold.replay.matching import Needle, texts_of
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, ThinkingBlock
from fourfold_schemas.inspection import Place
from fourfold_schemas.log import Prompt, State
from fourfold_schemas.window import Part

NAMES = {
    "note": "the record",
    "scratchpad": "the scratchpad",
    "recalled": "recalled turns",
    "passages": "passages",
    "memories": "memories",
    "context": "the turn's context",
    "finding": "a finding",
    "excerpt": "an excerpt",
    "cleared": "a cleared result's stub",
    "answer": "an own tool's result",
}
_BLOCKS = {
    CallBlock.TYPE: "a tool call",
    ResultBlock.TYPE: "a tool result",
    "document": "a document",
    **dict.fromkeys(ThinkingBlock.TYPES, "the assistant's thinking"),
}


def block_name(role: str, block: str | None) -> str:
    return _BLOCKS.get(block or "", f"the {role}'s message")


def name_of(tool: Json) -> str:
    return str(tool_name(tool) or tool.get("type"))


def whole(places: Iterable[Place]) -> list[Place]:
    return [place for place in places if place.inside is None]


def look(needle: Needle, turn: int, where: str, value: Any, ref: str | None = None) -> list[Place]:
    """At most one place, which may be a partial match."""
    found = needle.among(texts_of(value))
    return [Place(turn=turn, where=where, ref=ref, excerpt=found.excerpt, inside=found.inside)] if found else []


def in_system(needle: Needle, turn: int, prompt: Prompt) -> list[Place]:
    return look(needle, turn, "the system prompt", system_blocks(prompt.system, prompt.preamble))


def in_parts(needle: Needle, turn: int, parts: Iterable[Part]) -> Iterator[Place]:
    for part in parts:
        where = NAMES.get(part.kind) or block_name(part.role, part.type)
        yield from look(needle, turn, where, [part.block, part.native, part.extra], part.ref)


def in_window(needle: Needle, turn: int, state: State) -> tuple[list[Place], list[Place], list[Place]]:
    """The whole matches, the partial ones, and those in a part that the request's format does not carry."""
    request = assemble(state)
    named = [*in_system(needle, turn, state.prompt), *_in_tools(needle, turn, request)]
    named += in_parts(needle, turn, state.window.parts)
    sent = look(needle, turn, "the request", list(request.values()))
    if whole(sent):
        return whole(named) or sent, [place for place in named if place.inside], []
    return [], sent and ([place for place in named if place.inside] or sent), whole(named)


def _in_tools(needle: Needle, turn: int, request: Json) -> Iterator[Place]:
    for tool in request.get("tools", ()):
        deferred = ", which is deferred: the model reads it only once it is loaded" if tool.get("defer_loading") else ""
        yield from look(needle, turn, f"the tool {name_of(tool)}{deferred}", tool)
