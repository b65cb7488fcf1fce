"""What a model reads to write a note: the messages under their speakers, without reminders or credentials."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.core.compress.record.units import given_by
from fourfold.core.compress.shrink.excerpts import ends
from fourfold.core.compress.steps import Slot, Step, steps_of
from fourfold.core.text.credentials import redacted
from fourfold.core.window.content import block_text, compact_json
from fourfold.core.window.speakers import spans
from fourfold_schemas.window import Part

_TOOL_TOKENS = 400
"""Of one tool call or result. The record keeps the values in the rest."""
_SAID = ("message", "compact", "excerpt")
_LABELS = {"person": "user", "pasted": "pasted by the user"}


class ShownText(NamedTuple):
    n: int
    speaker: str
    text: str
    step: int
    """The first message of its step."""
    failed: bool = False

    @property
    def line(self) -> str:
        """Only labels start at the margin, so no message can pass for another."""
        return f"m{self.n} {self.speaker}: " + "\n ".join(self.text.splitlines())


def material(parts: Sequence[Part], limit: int) -> list[ShownText]:
    """Each text has up to `limit` raw tokens. Retrieved text and findings are nobody's words, and stay out."""
    said = (one for step in steps_of(Slot(part, part.tokens) for part in parts) for one in _said(step))
    sized = ((one, min(limit, _TOOL_TOKENS) if one.speaker.startswith("tool") else limit) for one in said)
    return [one._replace(text=ends(redacted(one.text), size, "not shown")) for one, size in sized if one.text.strip()]


def _said(step: Step) -> Iterator[ShownText]:
    calls = {part.as_call.id: part for part in step.parts if part.is_call}
    for part in step.parts:
        if part.ref is None or part.kind not in _SAID or part.sources or step.speaker in ("standing", "reminder"):
            continue
        text = block_text(part.block)
        if part.is_call:
            yield ShownText(part.n, "tool call", f"{part.as_call.name} {compact_json(part.as_call.input)}", step.n)
        elif part.is_result:
            failed = (call := calls.get(part.as_result.call_id)) is not None and given_by(call, part).failed
            yield ShownText(part.n, "tool result" + " (failed)" * failed, text or "(empty)", step.n, failed)
        elif part.role == "assistant":
            yield ShownText(part.n, "assistant", text, step.n)
        elif part.is_text:
            said = (span for span in spans(text, after_result=part.after_result) if span.voice != "harness")
            yield from (ShownText(part.n, _LABELS[span.voice], span.text.strip(), step.n) for span in said)
        else:
            yield ShownText(part.n, _LABELS["pasted"], text, step.n)
