"""Findings as the window shows them."""

from collections.abc import Iterable, Sequence

from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import compact_json, reworded
from fourfold_schemas.isolation import Finding, Quote, Read, Subtask
from fourfold_schemas.receipt import Edit
from fourfold_schemas.window import Answer, Draft, Part


def quoted(quotes: Iterable[Quote]) -> str:
    """Each quote after its place: the offset that `fourfold_recall` takes, and its line or a new heading."""
    shown, heading = [], ""
    for quote in quotes:
        if quote.line is not None:
            shown.append(f"[at {quote.start}, line {quote.line}]\n{quote.text}")
        elif quote.heading != heading and quote.heading and not _opens_with_heading(quote):
            shown.append(f"[at {quote.start}, under {quote.heading}] {quote.text}")
        else:
            shown.append(f"[at {quote.start}] {quote.text}")
        heading = quote.heading
    return "\n".join(shown)


def _opens_with_heading(quote: Quote) -> bool:
    return quote.text.partition("\n")[0].strip("# \r") == quote.heading.rpartition(" > ")[2]


def _body(finding: Finding) -> str:
    """An extractive answer is one of the quotes, so it is not repeated."""
    lines = [f"Answer: {finding.answer}"] if finding.answer and finding.method == "model" else []
    if finding.status == "not_found" and finding.method == "extractive":
        lines.append("No part is a close match for the question.")
    elif finding.status == "not_found":
        lines.append("No answer was found." + " The nearest parts follow." * bool(finding.quotes))
    lines += [f"Assumed: {assumption}" for assumption in finding.assumptions]
    return "\n".join(filter(None, [*lines, quoted(finding.quotes)]))


def _named(name: str | None, finding: Finding) -> str:
    return " ".join(filter(None, [name, finding.source and compact_json(finding.source)])) or "the material"


def filled(part: Part, read: Read, finding: Finding) -> Part:
    """The part that takes the slot's place."""
    source = "the passages found" if part.kind == "passages" else _named(read.ref, finding)
    text = f"From {source}, with offsets; the rest is omitted.\n{_body(finding)}"
    return reworded(part, "passages" if part.kind == "passages" else "finding", wrapped("excerpts", text))


def fill(draft: Draft, findings: Sequence[Finding]) -> Draft:
    """Put each read's finding in its slot. The compressor's excerpt stays where a finding is empty or cannot fit."""
    parts, edits, warnings, passages = list(draft.parts), list(draft.edits), list(draft.warnings), draft.passages
    for read, finding in zip(draft.reads, findings, strict=True):
        slot, refs = parts[read.part], (read.ref,) if read.ref else ()
        while (part := filled(slot, read, finding)).tokens > read.tokens and finding.quotes:
            finding = finding.model_copy(update={"quotes": finding.quotes[:-1]})  # Labels and escapes took its room.
        if finding.quotes:
            parts[read.part] = part
            if slot.kind == "passages":
                shown = {quote.heading for quote in finding.quotes}
                passages = tuple(passage for passage in passages if " ".join(passage.document.split()) in shown)
            detail = f"{finding.status}, {finding.method}"
            edits.append(Edit(move="isolate", type="read", detail=detail, refs=refs, tokens=part.tokens))
        if finding.detail:
            warnings.append(f"Reading {read.ref or 'passages'}: {finding.detail}")
    return draft.model_copy(
        update={"parts": tuple(parts), "edits": tuple(edits), "warnings": tuple(warnings), "passages": passages}
    )


def delegate_answer(tasks: Sequence[Subtask], findings: Sequence[Finding]) -> Answer:
    """The result of a `fourfold_delegate` call."""
    reports = []
    for number, (task, finding) in enumerate(zip(tasks, findings, strict=True), 1):
        heading = f"Task {number}, from {_named(task.ref or task.document, finding)}: {finding.status}."
        if finding.conflicts_with:
            heading += f" CONFLICT with task {', '.join(str(at + 1) for at in finding.conflicts_with)}."
        reports.append(f"{heading} {finding.detail}".rstrip() + f"\n{_body(finding)}".rstrip())
    editions = tuple(dict.fromkeys(finding.edition for finding in findings if finding.edition))
    return Answer(content=wrapped("findings", "\n\n".join(reports)), sources=editions)
