"""The steps that every window keeps."""

from collections.abc import Iterable, Iterator, Sequence

from fourfold.core.compress.steps import Slot, Step, opening_of, slots_of
from fourfold.core.text.tokens import count
from fourfold.core.window.content import BLOCK_OVERHEAD, block_text, inner
from fourfold.core.window.media import media_tokens
from fourfold.core.window.rules import open_calls
from fourfold_schemas.blocks import ToolReferenceBlock
from fourfold_schemas.window import Part

_GREETING_TOKENS = 200
"""What precedes the opening request stays if it is no larger, so that the request stays cached."""


def promise(steps: Sequence[Step], quarter: int, turns: int) -> None:
    """Mark what stays. With no `quarter` of the room to spend, that is only what no request can do without."""
    used = 0
    for _, message in zip(range(2 * turns), _newest_messages(slots_of(steps)), strict=False):
        used += sum(map(_said_tokens, message))
        if used > quarter:
            break
        for slot in message:
            slot.recent = True
    opening, latest = opening_of(steps), opening_of(reversed(steps))
    kept = {opening, latest, *steps[-1:], *_newest(steps), *_waiting(steps), latest_aside(steps)}
    if quarter:
        before = steps[: steps.index(opening)] if opening else []
        kept.update(
            [answered_by(latest, steps)], _within([s for s in before if s.speaker != "standing"], _GREETING_TOKENS)
        )
        kept.update(_standing(steps, 2 * quarter), _within(_loading(steps), quarter))
    for step in steps:
        step.promised = step in kept or step.is_pinned or any(slot.recent for slot in step.slots)


def answered_by(request: Step | None, steps: Sequence[Step]) -> Step | None:
    """The reply that a person's message answers, such as an offer that it approves."""
    for step in reversed(steps[: steps.index(request)] if request else ()):
        if step.is_reply:
            is_next = request is not None and request.n - step.last <= 3
            return step if is_next and not any(part.is_call for part in step.parts) else None
    return None


def _newest(steps: Sequence[Step]) -> list[Step]:
    """The newest step. If a harness spoke after it, the model has still to see its results."""
    for step in reversed(steps):
        if step.speaker in ("assistant", "person"):
            return [step, *[later for later in steps[steps.index(step) :] if later.is_published][-1:]]
    return []


def latest_aside(steps: Sequence[Step]) -> Step | None:
    """What was put in after the person's latest request, while the agent worked. It may be theirs too."""
    last = next((step for step in reversed(steps) if step.speaker in ("person", "aside")), None)
    return last if last and last.speaker == "aside" else None


def _waiting(steps: Sequence[Step]) -> list[Step]:
    ids = open_calls([slot.part for slot in slots_of(steps)])
    return [step for step in steps if any(part.block.get("id") in ids for part in step.parts)] if ids else []


def _standing(steps: Sequence[Step], limit: int) -> list[Step]:
    """The instructions that the session opened with, even if they must be cut, and then the newest that fit."""
    replied = next((at for at, step in enumerate(steps) if step.is_reply), len(steps))
    first = [step for step in steps[:replied] if step.speaker == "standing"]
    later = {step.text: step for step in steps[replied:] if step.speaker == "standing"}
    newest = sorted(later.values(), key=lambda step: (step.slots[0].part.role != "system", -step.n))
    return first + _within(newest, limit - sum(step.size for step in first))


def _loading(steps: Sequence[Step]) -> list[Step]:
    """For each tool that was loaded, the latest step that loaded it."""
    results = ((step, part) for step in steps for part in step.parts if part.is_result)
    loaded = {ref.tool_name: step for step, part in results for ref in ToolReferenceBlock.among(inner(part.block))}
    return sorted(set(loaded.values()), key=lambda step: -step.n)


def _within(steps: Iterable[Step], limit: int) -> list[Step]:
    chosen = []
    for step in steps:
        if step.size <= limit:
            chosen.append(step)
            limit -= step.size
    return chosen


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
    if part.is_text or part.is_result or part.type == "document" or media_tokens(part.block) is not None:
        return part.tokens
    return count(block_text(part.block)) + BLOCK_OVERHEAD
