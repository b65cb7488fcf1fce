"""From a slot in a draft to an assignment, and back."""

import re

from fourfold.isolator.material import Material
from fourfold.isolator.subagent import Assignment
from fourfold.window.blocks import block_text
from fourfold.window.findings import filled
from fourfold_schemas.isolation import Finding, Quote, Read
from fourfold_schemas.window import Draft

_JOIN_TOKENS = 8
_PASSAGE = re.compile(r"^# (.*)\n((?:(?!# ).*\n?)*)", re.MULTILINE)


def assignment(draft: Draft, read: Read, material: Material, brief: str) -> Assignment:
    slot, text, question = draft.parts[read.part], material.text, read.question
    # The window may already show both ends of a pasted text. They hold the question, and must not answer it.
    around = [part for part in draft.parts[max(read.part - 1, 0) : read.part + 2] if part is not slot]
    for shown in [
        block_text(part.block) for part in around if read.ref and part.ref == read.ref and part.type == "text"
    ]:
        if text.startswith(shown):
            text = " " * len(shown) + text[len(shown) :]
        elif text.endswith(shown):
            text = text[: len(text) - len(shown)]
    if text is not material.text:
        question = "\n".join(line for line in question.splitlines() if line.rstrip().endswith(("?", "？"))) or question
    frame = filled(slot, read, Finding(status="not_found", source=material.title)).tokens + _JOIN_TOKENS
    return Assignment(text, question, brief, allowance=read.tokens - frame)


def by_document(finding: Finding, passages: str) -> Finding:
    """A passage set has each passage under a `# id` line. Quotes are cut at those lines, and labelled with the id."""
    quotes = []
    for passage in _PASSAGE.finditer(passages):
        for quote in finding.quotes:
            start, end = max(quote.start, passage.start(2)), min(quote.end, passage.end(2))
            if text := passages[start:end].rstrip():
                quotes.append(Quote(text=text, start=start, end=start + len(text), heading=passage[1]))
    return finding.model_copy(update={"quotes": tuple(quotes)})
