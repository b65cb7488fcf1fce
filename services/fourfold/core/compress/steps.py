"""A window as steps, which stay or leave whole, each under its speaker."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fourfold.core.window.content import block_text
from fourfold.core.window.references import parse_reference
from fourfold.core.window.speakers import spans
from fourfold_schemas.blocks import ServerCallBlock, ServerResultBlock
from fourfold_schemas.window import Part

WHOLE = ("message", "compact")

Speaker = Literal[
    "assistant",
    "person",
    "aside",  # a few words after a tool result, from a person or from a harness that uses no tag
    "standing",  # a harness's instructions, environment or skill text
    "reminder",  # a harness's text about one moment
    "fourfold",
]

_RELAYED = re.compile(r"\buser (?:sent|said|wrote)\b", re.IGNORECASE)
"""A harness may pass on, inside a reminder, what the person typed while the agent worked."""
_NUMBERS = re.compile(r"\d+")
_TEMPLATE_CHARACTERS, _TEMPLATE_USES, _LONG_REPEAT = 24, 3, 200
"""Texts that keep opening with the same words are a harness's template, and so is a long text that comes twice."""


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
    speaker: Speaker = "assistant"
    promised: bool = False

    @property
    def parts(self) -> list[Part]:
        return [slot.part for slot in self.slots]

    @property
    def size(self) -> int:
        return size_of(self.slots)

    @property
    def n(self) -> int:
        return self.slots[0].part.n

    @property
    def last(self) -> int:
        return max(slot.part.n for slot in self.slots)

    @property
    def is_reply(self) -> bool:
        return self.speaker == "assistant"

    @property
    def is_published(self) -> bool:
        return self.speaker != "fourfold"

    @property
    def is_cut(self) -> bool:
        return any(slot.size < slot.part.tokens for slot in self.slots)

    @property
    def shares_message(self) -> bool:
        """Whether it is the rest of a message that opens with tool results."""
        first = self.slots[0].part
        return first.after_result and bool((parse_reference(first.ref or "") or (0, 0))[1])

    @property
    def is_pinned(self) -> bool:
        """A system message that changes the tools, or any setting, binds the rest of the conversation like a pin."""
        return any(slot.part.pin or (slot.part.role == "system" and not slot.part.is_text) for slot in self.slots)

    @property
    def text(self) -> str:
        return "\n".join(block_text(part.block) for part in self.parts if part.is_text and part.ref)


def size_of(slots: Iterable[Slot]) -> int:
    return sum([slot.size for slot in slots])


def slots_of(steps: Iterable[Step]) -> list[Slot]:
    return [slot for step in steps for slot in step.slots]


def calls_by_id(parts: Iterable[Part]) -> dict[str, Part]:
    return {part.as_call.id: part for part in parts if part.is_call}


def planned(slots: Iterable[Slot]) -> list[Part]:
    """The parts, with those that are about to be cut marked as excerpts."""
    return [s.part if s.size >= s.part.tokens else s.part.model_copy(update={"kind": "excerpt"}) for s in slots]


def marked(window: Sequence[Part], parts: Iterable[Part]) -> Iterator[Part]:
    """New parts, with those that follow a tool result marked. The result may leave the window before they do."""
    follows = next((part.is_result or part.after_result for part in reversed(window) if part.ref), False)
    for part in parts:
        follows = part.is_result or (follows and part.role != "assistant")
        yield part.model_copy(update={"after_result": True}) if follows and part.ref and not part.is_result else part


def steps_of(slots: Iterable[Slot]) -> list[Step]:
    """A server tool may answer in a later reply than the one that called it. Both are then one step."""
    steps: list[Step] = []
    running: set[str] = set()
    last: Part | None = None
    for slot in slots:
        part = slot.part
        if part.role == "assistant":
            starts = last is None or (last.role != "assistant" and not running)
            if ServerCallBlock.matches(part.block):
                running.add(str(part.block.get("id")))
            elif ServerResultBlock.matches(part.block):
                running.discard(str(part.block.get("tool_use_id")))
        elif part.is_result:
            starts = last is None
        else:
            starts = last is None or steps[-1].is_reply or (last.n, last.role) != (part.n, part.role)
            running.clear()
        if starts:
            steps.append(Step(speaker="assistant" if part.role == "assistant" and part.kind != "note" else "fourfold"))
        steps[-1].slots.append(slot)
        last = part
    _name_speakers(steps)
    return steps


def opening_of(steps: Iterable[Step]) -> Step | None:
    return next((step for step in steps if step.speaker == "person"), None)


def _name_speakers(steps: Sequence[Step]) -> None:
    has_replied, templates = False, dict[Step, str]()
    for step in steps:
        has_replied |= step.is_reply
        if step.is_reply or not any(part.ref or part.role == "system" for part in step.parts):
            continue
        step.speaker, text = _speaker(step), step.text
        if not has_replied:
            step.speaker = "standing" if step.speaker == "reminder" else step.speaker
        elif step.speaker == "aside" or step.slots[0].part.role == "system":
            templates[step] = _NUMBERS.sub("0", text[: 2 * _TEMPLATE_CHARACTERS])[:_TEMPLATE_CHARACTERS]
        elif len(text) > _LONG_REPEAT:
            templates[step] = text
    uses = Counter(templates.values())
    newest = {template: step for step, template in templates.items()}
    for step, template in templates.items():
        if uses[template] >= (2 if len(template) > _LONG_REPEAT else _TEMPLATE_USES) and newest[template] is not step:
            step.speaker = "reminder"
    if opening_of(steps) is None:  # A program may put the whole task in tags of its own.
        for step in [step for step in steps if step.is_published and step.slots[0].part.role == "user"][:1]:
            step.speaker = "person"


def _speaker(step: Step) -> Speaker:
    parts = [part for part in step.parts if part.ref]
    follows = any(part.after_result for part in parts)
    said = [span for part in parts if part.is_text for span in spans(block_text(part.block), after_result=follows)]
    harness = [span for span in said if span.voice == "harness"]
    if any(_RELAYED.search(span.text, 0, 100) for span in harness):
        return "aside"
    if step.slots[0].part.role == "system":
        is_reminder = said and all(span.tag and not span.is_standing and span.voice == "harness" for span in said)
        return "reminder" if is_reminder else "standing"
    if all(part.kind == "repair" for part in parts):  # A result that answered no call.
        return "reminder"
    if len(harness) < len(said) or not all(part.is_text for part in parts):
        return "aside" if follows else "person"
    return "standing" if any(span.is_standing for span in harness) else "reminder"
