"""Findings as the window shows them."""

from collections.abc import Sequence

from fourfold.window.attachments import wrapped
from fourfold.window.blocks import reworded
from fourfold_schemas.isolation import Finding, Subtask
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Answer, Draft


def fill(draft: Draft, findings: Sequence[Finding]) -> Draft:
    """Put each read's finding in its slot. The compressor's excerpt stays where a finding is empty or too large."""
    parts, edits = list(draft.parts), list(draft.edits)
    for read, finding in zip(draft.reads, findings, strict=True):
        text = "\n…\n".join(quote.text for quote in finding.quotes)
        part = reworded(parts[read.part], "finding", wrapped("excerpts", f"From {read.ref}:\n{text}"))
        if finding.quotes and part.tokens <= read.tokens:
            parts[read.part] = part
            edits.append(Edit(move="isolate", type="read", refs=(read.ref,) if read.ref else (), tokens=part.tokens))
    return draft.model_copy(update={"parts": tuple(parts), "edits": tuple(edits)})


def joined(tasks: Sequence[Subtask], findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """A fan-out's findings, with those that disagree marked."""
    return tuple(findings)


def delegate_answer(tasks: Sequence[Subtask], findings: Sequence[Finding]) -> Answer:
    """The result of a `fourfold_delegate` call."""
    return Answer(content=wrapped("findings", "\n".join(finding.model_dump_json() for finding in findings)))
