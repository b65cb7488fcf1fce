"""The compressor's one decision. It is pure, so that replay can make it again from the log."""

from collections.abc import Mapping, Sequence

from fourfold.compressor import hits
from fourfold.compressor.rewrite import rewritten
from fourfold.compressor.sizing import Cuts, first_sizes
from fourfold.compressor.steps import Slot, size_of
from fourfold.compressor.terms import Terms, terms_for
from fourfold.compressor.thinking import unvoided
from fourfold.window.attachments import wrapped
from fourfold.window.blocks import added, total
from fourfold.window.intake import intake
from fourfold_schemas.log import State
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Answer, Draft, Part


def compress(state: State, selection: Selection, answers: Mapping[str, Answer] | None = None) -> Draft:
    """Extend the window if the new messages fit, and rewrite it if not. Raises `over_budget` if nothing can."""
    terms, window = terms_for(state, selection), state.window
    taken = intake(state, answers, final=terms.final)
    cuts = Cuts(terms.pointer, reading=terms.final, edits=list(taken.repairs))
    new = unvoided(first_sizes(taken.parts, terms.room, terms.quarter, cuts.edits), _is_edited(terms))
    pad = _scratchpad(terms)
    shown = next((part for part in reversed(window.parts) if part.kind == "scratchpad"), None) if pad else None
    extra = [pad] if pad and (shown is None or shown.block != pad.block) else []
    free = terms.room - total(window.parts) - size_of(new) - total(extra)
    candidates = hits.unseen(selection, (*window.parts, *_whole(new)), terms.policy.max_passages)
    if reason := _reason(terms, free, candidates):
        return rewritten(terms, new, pad, cuts, reason)

    made = cuts.apply(new)
    parts = [slot.part for slot in made]
    found = hits.Attached()
    if (extra or candidates) and terms.final:
        whole = [*window.parts, *parts]
        if (at := hits.place_for(whole, len(window.parts))) is not None:
            n = whole[min(at, len(whole) - 1)].n
            free += size_of(new) - size_of(made)
            found = hits.attached(hits.choose(candidates, free, terms.history), n, free)
            at -= len(window.parts)
            parts[at:at] = [*(part.model_copy(update={"n": n}) for part in extra), *found.parts]
    return Draft(
        parts=tuple(parts),
        frame=None if terms.frame == window.frame else terms.frame,
        outside=window.outside + cuts.outside,
        reads=cuts.reads(parts),
        edits=(*cuts.edits, *found.edits),
        passages=tuple(found.passages),
        warnings=tuple(cuts.warnings),
    )


def _whole(slots: Sequence[Slot]) -> list[Part]:
    return [s.part if s.size >= s.part.tokens else s.part.model_copy(update={"kind": "excerpt"}) for s in slots]


def _is_edited(terms: Terms) -> bool:
    """Whether the model may have seen something other than the window, before it wrote the pending replies."""
    window, frame = terms.state.window, terms.frame
    if not window.sent:
        return bool(window.stale or frame.own_tools or frame.tools is not None)
    return bool(window.stale) or frame != window.frame


def _scratchpad(terms: Terms) -> Part | None:
    text = terms.state.setup.scratchpad
    return added("scratchpad", terms.state.messages, wrapped("scratchpad", text)) if text.strip() else None


def _reason(terms: Terms, free: int, candidates: hits.Candidates) -> str | None:
    """Why the window cannot simply be extended."""
    window, withdrawn = terms.state.window, terms.selection.withdrawn
    if free < 0:
        return "the window would pass the budget"
    if window.parts and terms.frame != window.frame:
        return "the tools on offer changed"
    if window.stale and terms.final:
        return window.stale
    if withdrawn and any(source in withdrawn for part in window.parts for source in part.sources):
        return "retrieved text in the window is no longer true"
    if window.parts and hits.price_of(hits.choose(candidates, terms.room // 2, terms.history, strong=True)) > free:
        return "strong search hits needed room"
    return None
