"""The compressor's one decision. It is pure, so that replay can make it again from the log."""

from collections.abc import Mapping, Sequence

from fourfold.compressor.cuts import Cuts
from fourfold.compressor.excerpts import LEAST, excerpt
from fourfold.compressor.handover import Handover
from fourfold.compressor.hits import Claim, passages_shown, place_for
from fourfold.compressor.occasions import broken, mended, occasion
from fourfold.compressor.rewrite import Rewrite
from fourfold.compressor.server_side import after_summary, is_server_side, is_summary
from fourfold.compressor.sizing import first_sizes
from fourfold.compressor.steps import Slot, planned, size_of
from fourfold.compressor.terms import Terms, terms_for
from fourfold.compressor.thinking import unvoided
from fourfold.window.attachments import wrapped
from fourfold.window.blocks import added, total
from fourfold.window.intake import intake
from fourfold_schemas.log import State
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Answer, Draft, Part

_EMPTIED = wrapped("scratchpad", "(empty)")


def compress(state: State, selection: Selection, answers: Mapping[str, Answer] | None = None) -> Draft:
    """Extend the window if the new messages fit, and rewrite it if not. Raises `over_budget` if nothing can."""
    terms, window = terms_for(state, selection), state.window
    taken = intake(state, answers, final=terms.final)
    cuts = Cuts(terms, taken.parts, list(taken.repairs))
    new = first_sizes(terms, taken.parts, cuts)
    if terms.binds_thinking:
        new = unvoided(new, _is_edited(terms))
    handover = Handover(terms, taken.parts)
    if cut := {part.ref for part in planned(new) if (part.kind, part.type) == ("excerpt", "tool_result")}:
        handover.write([part for part in taken.parts if part.ref in cut and part.type == "tool_result"])

    # `old` stays as it is. Once the window must change, all of it is in `new`.
    old: Sequence[Part] = window.parts
    if reason := broken(terms):
        old, new = (), mended(terms, _slots(old) + new)
    if any(slot.new and is_summary(slot.part) for slot in new):
        new, gone = after_summary(_slots(old) + new)
        old, reason = (), "the provider summarised the conversation"
        handover.write(gone)
        cuts.record("summarised", [(part.ref, part.tokens) for part in gone if part.ref])
    pad = _scratchpad(terms, cuts)
    extra = _changed_scratchpad(pad, (*old, *(slot.part for slot in new))) if terms.final else []
    free = terms.room - total(old) - size_of(new) - total(extra)
    claim = Claim(terms, (*old, *planned(new)))
    if why := occasion(terms, old, new, free, claim.tokens):
        made = Rewrite(terms, _slots(old) + new, pad, cuts, handover).run(why)
        old, reason, extra = (), reason or why.reason, []
        claim = Claim(terms, (slot.part for slot in made))
    else:
        made = cuts.apply(new)

    parts = [slot.part for slot in made]
    if (extra or claim.hits) and (at := place_for((*old, *parts), len(old))) is not None:
        n = (parts[min(at - len(old), len(parts) - 1)] if parts else old[-1]).n
        found = claim.attached(n, terms.room - total(old) - size_of(made) - total(extra), cuts)
        parts[at - len(old) : at - len(old)] = [*(part.model_copy(update={"n": n}) for part in extra), *found]
    if terms.policy.compression == "anthropic" and not is_server_side(state.setup):
        cuts.warnings.append("Compression by Anthropic needs the anthropic format, so Fourfold does it.")
    return Draft(
        rewrite=reason,
        parts=tuple(parts),
        frame=None if terms.frame == window.frame else terms.frame,
        carry=handover.carry(),
        outside=window.outside + cuts.outside,
        reads=cuts.reads(parts),
        edits=tuple(cuts.edits),
        passages=passages_shown(terms, (*old, *parts)),
        warnings=tuple(cuts.warnings),
    )


def _slots(parts: Sequence[Part]) -> list[Slot]:
    return [Slot(part, part.tokens) for part in parts]


def _is_edited(terms: Terms) -> bool:
    """Whether the model saw something other than this window when it wrote the pending replies."""
    window, frame = terms.state.window, terms.frame
    if window.sent:
        return bool(window.stale) or terms.reframed
    ours = frame.own_tools or frame.tools is not None or any(part.kind != "message" for part in window.parts)
    return bool(window.stale or ours)


def _scratchpad(terms: Terms, cuts: Cuts) -> Part | None:
    text = terms.state.setup.scratchpad
    if not text.strip():
        return None
    pad = added("scratchpad", 0, wrapped("scratchpad", text))
    if pad.tokens <= (limit := max(LEAST, terms.room // 3)):
        return pad
    cuts.warnings.append("The scratchpad takes more than a third of the room, so its middle is left out.")
    return excerpt(pad, limit, terms.pointer).model_copy(update={"kind": "scratchpad"})


def _changed_scratchpad(pad: Part | None, parts: Sequence[Part]) -> list[Part]:
    """What to append, if the latest scratchpad in `parts` is out of date."""
    shown = next((part.block["text"] for part in reversed(parts) if part.kind == "scratchpad"), _EMPTIED)
    if shown == (pad.block["text"] if pad else _EMPTIED):
        return []
    return [pad or added("scratchpad", 0, _EMPTIED)]
