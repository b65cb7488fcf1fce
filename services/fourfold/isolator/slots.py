"""A slot in a draft, as an assignment."""

from fourfold.isolator.material import Material
from fourfold.isolator.subagent import Assignment
from fourfold.window.blocks import block_text
from fourfold.window.findings import filled
from fourfold_schemas.isolation import Finding, Read
from fourfold_schemas.window import Draft

_JOIN_TOKENS = 8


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
