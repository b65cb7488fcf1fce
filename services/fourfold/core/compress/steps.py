"""A window as steps, which stay or leave whole, and the steps that every window must keep."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from fourfold.core.text.tokens import count
from fourfold.core.window.content import BLOCK_OVERHEAD, block_text
from fourfold.core.window.intake import is_spoken
from fourfold.core.window.media import media_tokens
from fourfold_schemas.blocks import ResultBlock
from fourfold_schemas.window import Part

WHOLE = ("message", "compact")


@dataclass(eq=False, slots=True)
class Slot:
    """A part, and the size that the plan gives it. Text is cut only once the plan is settled."""

    part: Part
    size: int
    new: bool = False
    """It has never been sent."""
    recent: bool = False
    """It is promised whole, as one of the newest messages."""


@dataclass(eq=False, slots=True)
class Step:
    """A reply with the results of its calls, or one message from the other side."""

    slots: list[Slot] = field(default_factory=list)
    promised: bool = False

    @property
    def size(self) -> int:
        return size_of(self.slots)

    @property
    def is_reply(self) -> bool:
        return self.slots[0].part.role == "assistant"

    @property
    def is_spoken(self) -> bool:
        return not self.is_reply and any(is_spoken(slot.part) for slot in self.slots)

    @property
    def is_pinned(self) -> bool:
        """A system message that changes the tools, or any setting, binds the rest of the conversation like a pin."""
        return any(slot.part.pin or (slot.part.role == "system" and not slot.part.is_text) for slot in self.slots)


def size_of(slots: Iterable[Slot]) -> int:
    return sum(slot.size for slot in slots)


def slots_of(steps: Iterable[Step]) -> list[Slot]:
    return [slot for step in steps for slot in step.slots]


def calls_by_id(parts: Iterable[Part]) -> dict[str, Part]:
    return {part.as_call.id: part for part in parts if part.is_call}


def planned(slots: Iterable[Slot]) -> list[Part]:
    """The parts, with those that are about to be cut marked as excerpts."""
    return [s.part if s.size >= s.part.tokens else s.part.model_copy(update={"kind": "excerpt"}) for s in slots]


def steps_of(slots: Iterable[Slot]) -> list[Step]:
    """A server tool may answer in a later reply than the one that called it. Both are then one step."""
    steps: list[Step] = []
    running: set[str] = set()
    last: Part | None = None
    for slot in slots:
        part, kind = slot.part, str(slot.part.type)
        if part.role == "assistant":
            starts = last is None or (last.role != "assistant" and not running)
            if kind.endswith("_tool_use"):
                running.add(str(part.block.get("id")))
            running.discard(str(part.block.get("tool_use_id")))
        elif kind == ResultBlock.TYPE:
            starts = False
        else:
            starts = last is None or steps[-1].is_reply or (last.n, last.role) != (part.n, part.role)
            running.clear()
        if starts:
            steps.append(Step())
        steps[-1].slots.append(slot)
        last = part
    return steps


def opening_of(steps: Sequence[Step]) -> Step | None:
    return next((step for step in steps if step.is_spoken), None)


def promise(steps: Sequence[Step], quarter: int, turns: int) -> None:
    """Mark the opening request, pins, the latest words of a person, and the newest messages that fit in `quarter`."""
    used = 0
    for _, message in zip(range(2 * turns), _newest_messages(slots_of(steps)), strict=False):
        used += sum(map(_said_tokens, message))
        if used > quarter:
            break
        for slot in message:
            slot.recent = True
    newest = next((step for step in reversed(steps) if any(slot.part.ref for slot in step.slots)), None)
    ends = (opening_of(steps), opening_of(steps[::-1]), newest, *steps[-1:])
    for step in steps:
        step.promised = step in ends or step.is_pinned or any(slot.recent for slot in step.slots)


def _newest_messages(slots: Sequence[Slot]) -> Iterator[list[Slot]]:
    """Published messages, newest first. A batch of tool results is one."""
    message: list[Slot] = []
    for slot in reversed(slots):
        if slot.part.ref is None:
            continue
        if message:
            after = message[-1].part
            same = (after.n, after.role) == (slot.part.n, slot.part.role)
            if not (same or (_is_result(after) and _is_result(slot.part))):
                yield message
                message = []
        message.append(slot)
    if message:
        yield message


def _is_result(part: Part) -> bool:
    """One that answered no call is shown as text, and still belongs to its batch."""
    return part.is_result or (part.kind, part.role) == ("repair", "user")


def _said_tokens(slot: Slot) -> int:
    """The least that a fair count could give, so that the promise holds however the caller counts."""
    part = slot.part
    if part.type in ("text", ResultBlock.TYPE, "document") or media_tokens(part.block) is not None:
        return part.tokens
    return count(block_text(part.block)) + BLOCK_OVERHEAD
