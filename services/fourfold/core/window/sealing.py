"""A draft becomes the event that commits it, with its receipt."""

from collections.abc import Mapping, Sequence

from fourfold.core.window.content import published_total, total
from fourfold.core.window.findings import fill
from fourfold.core.window.models import budget_of, raw_budget, reply_tokens, scale_of, scaled
from fourfold.core.window.rules.book import conformed, record_end
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.isolation import Finding
from fourfold_schemas.log import State, Windowed
from fourfold_schemas.receipt import Claim, Edit, Receipt
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Answer, Draft

_CLAIMS: dict[str, Claim] = {
    "memories": "memories",
    "scratchpad": "memories",
    "passages": "passages",
    "recalled": "history",
    "note": "history",
    "context": "turn",
}
_NEARLY_FULL = 0.8


def seal(
    state: State,
    basis: int,
    answers: Mapping[str, Answer],
    selection: Selection,
    draft: Draft,
    findings: Sequence[Finding],
) -> Windowed:
    """The last word on the budget and on the provider's rules is here, whatever a worker proposed."""
    draft = conformed(state, answers, fill(draft, findings) if draft.reads else draft)
    setup, window = state.setup, state.window
    sizes = _sizes(state, draft)
    sent, budget = sum(sizes.values()), budget_of(setup)
    if scaled(setup, sent) > budget:
        message = f"What must stay in the window takes {scaled(setup, sent)} tokens, and the budget is {budget}."
        raise FourfoldError.of("over_budget", message, "policy.budget", stored=True)
    claims: dict[Claim, int] = {}
    running = 0
    for claim, size in sizes.items():  # Scaling the running total makes the claims add up exactly.
        claims[claim] = scaled(setup, running + size) - scaled(setup, running)
        running += size
    reason = (draft.rewrite or window.stale) if window.sent else None
    cached = _still_cached(state, draft) if reason else window.sent
    cleared = [edit for edit in draft.edits if edit.type == "cleared"]
    repairs = dict.fromkeys(edit.detail for edit in draft.edits if edit.type == "repaired")
    receipt = Receipt(
        budget=budget,
        claims=claims | {"reply": reply_tokens(setup)},
        token_scale=scale_of(setup),
        cached_tokens=scaled(setup, cached),
        passages=draft.passages,
        edits=(*_stored(state), *draft.edits),
        cleared_tool_uses=sum(len(edit.refs) for edit in cleared),
        cleared_tokens=scaled(setup, sum(edit.tokens for edit in cleared)),
        rewritten=reason is not None,
        reason=reason,
        warnings=(*repairs, *selection.warnings, *draft.warnings),
        note_costs=() if state.open and state.open.ticket.mode == "append" else state.note_costs,
    )
    return Windowed(
        basis=basis,
        answers=dict(answers),
        selection=selection,
        findings=tuple(findings),
        draft=draft.model_copy(update={"edits": (), "passages": (), "warnings": ()}),  # The receipt has them.
        receipt=receipt,
        sent=sent,
    )


def _still_cached(state: State, draft: Draft) -> int:
    """The raw tokens that a rewrite leaves in the cache: the prompt, and the old record if it only adds to that."""
    window, frame = state.window, draft.frame or state.window.frame
    tools = [(one.tools, one.deferred, one.own_tools, one.model) for one in (frame, window.frame)]
    if window.stale or tools[0] != tools[1]:
        return 0
    kept = window.parts[: record_end(window.parts)]
    return state.prompt.system_tokens + frame.tokens + (total(kept) if draft.parts[: len(kept)] == kept else 0)


def overrun(state: State, answers: Mapping[str, Answer], draft: Draft) -> int:
    """The raw tokens that the provider's rules add to a draft, if they take it past the budget."""
    limit, parts = raw_budget(state.setup), draft.parts if draft.rewrite else state.window.parts + draft.parts
    proposed = state.prompt.system_tokens + (draft.frame or state.window.frame).tokens + total(parts)
    if proposed < limit * _NEARLY_FULL:
        return 0
    mended = sum(_sizes(state, conformed(state, answers, draft)).values())
    return max(0, mended - proposed) if mended > limit else 0


def _stored(state: State) -> list[Edit]:
    if not (new := state.pending):
        return []
    span = f"m{new[0].n}" if len(new) == 1 else f"m{new[0].n} to m{new[-1].n}"
    return [Edit(move="write", type="stored", detail=span, tokens=published_total(new))]


def _sizes(state: State, draft: Draft) -> dict[Claim, int]:
    """Raw tokens by claim. The current turn is what follows the assistant's last reply."""
    sizes: dict[Claim, int] = {
        "system": state.prompt.system_tokens,
        "tools": (draft.frame or state.window.frame).tokens,
    }
    sizes |= {"memories": 0, "passages": 0, "history": 0, "turn": 0}
    parts = draft.parts if draft.rewrite else state.window.parts + draft.parts
    replied = next((at for at in range(len(parts), 0, -1) if parts[at - 1].role == "assistant"), 0)
    sizes["history"], sizes["turn"] = total(parts[:replied]), total(parts[replied:])
    for at in [at for at, part in enumerate(parts) if part.kind in _CLAIMS]:
        sizes["history" if at < replied else "turn"] -= parts[at].tokens
        sizes[_CLAIMS[parts[at].kind]] += parts[at].tokens
    return sizes
