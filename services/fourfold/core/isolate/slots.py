"""From a slot in a draft to an assignment, and back."""

from fourfold.core.isolate.agent.subagent import Assignment
from fourfold.core.isolate.material import Material
from fourfold.core.window.content import block_text
from fourfold.core.window.findings import filled
from fourfold.core.window.models import raw_budget
from fourfold_schemas.isolation import Finding, Quote, Read
from fourfold_schemas.log import Plan, State
from fourfold_schemas.window import Draft

FINDING_TOKENS = 600

_LEAST_FINDING_TOKENS = 80

_JOIN_TOKENS = 8


def assignment(draft: Draft, read: Read, material: Material, brief: str) -> Assignment:
    slot, text, question = draft.parts[read.part], material.text, read.question
    # The window may already show both ends of a pasted text. They hold the question, and must not answer it.
    around = [part for part in draft.parts[max(read.part - 1, 0) : read.part + 2] if part is not slot]
    for shown in [block_text(part.block) for part in around if read.ref and part.ref == read.ref and part.is_text]:
        if text.startswith(shown):
            text = " " * len(shown) + text[len(shown) :]
        elif text.endswith(shown):
            text = text[: len(text) - len(shown)]
    if text is not material.text:
        question = "\n".join(line for line in question.splitlines() if line.rstrip().endswith(("?", "？"))) or question
    frame = filled(slot, read, Finding(status="not_found", source=material.title)).tokens + _JOIN_TOKENS
    return Assignment(text, question, brief, allowance=read.tokens - frame)


def by_document(finding: Finding, passages: Read) -> Finding:
    """Quotes from a set of passages, cut where each passage ends and labelled with its document."""
    quotes = []
    for passage in passages.sections:
        for quote in finding.quotes:
            start, end = max(quote.start, passage.start), min(quote.end, passage.end)
            if text := (passages.text or "")[start:end].rstrip():
                quotes.append(Quote(text=text, start=start, end=start + len(text), heading=passage.document))
    return finding.model_copy(update={"quotes": tuple(quotes)})


def finding_tokens(state: State, plan: Plan) -> int:
    """Findings that go to the model take a quarter of its budget between them."""
    if not plan.calls:
        return FINDING_TOKENS
    quarter = raw_budget(state.setup) // 4
    return max(_LEAST_FINDING_TOKENS, min(FINDING_TOKENS, quarter // len(plan.tasks)))
