"""The compressor's one decision. It is pure, so that replay can make it again from the log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from fourfold.core.compress.budget import Budget, budget_for
from fourfold.core.compress.context import context_part, unshown
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.record.record import Recorder
from fourfold.core.compress.retrieved import Retrieved, passages_shown, place_for
from fourfold.core.compress.rewrite.plan import Rewrite
from fourfold.core.compress.rewrite.server_side import after_summary, is_server_side, is_summary
from fourfold.core.compress.rewrite.thinking import unvoided
from fourfold.core.compress.rewrite.triggers import Trigger, broken, mended, trigger_for
from fourfold.core.compress.shrink.excerpts import LEAST, quoting
from fourfold.core.compress.shrink.sizing import first_sizes
from fourfold.core.compress.steps import Slot, marked, planned, size_of, steps_of
from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import added, total
from fourfold.core.window.intake import intake
from fourfold_schemas.log import State
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Answer, Draft, Part

_EMPTIED = wrapped("scratchpad", "(empty)")


class NotQuick(Exception):
    """The turn needs work that grows with the window."""


def compress(
    state: State, selection: Selection, answers: Mapping[str, Answer] | None = None, *, quick: bool = False
) -> Draft:
    """Extend the window if the new messages fit, and rewrite it if not. Raises `over_budget` if nothing can.

    With `quick`, it raises `NotQuick` in place of any work on the old messages or the record.
    """
    budget, window = budget_for(state, selection), state.window
    taken = intake(state, answers, final=budget.final)
    arrived = list(marked(window.parts, taken.parts))
    editor, record = Editor(budget, arrived, list(taken.repairs)), Recorder(budget, arrived)
    new = first_sizes(budget, arrived, editor)
    if budget.binds_thinking:
        new = unvoided(new, _is_edited(budget))
    cut = {slot for slot in new if slot.size < slot.part.tokens or slot.part.kind == "excerpt"}
    reason, is_summarised = broken(budget), any(is_summary(slot.part) for slot in new)
    if quick and (cut or reason or is_summarised):
        raise NotQuick
    if cut:
        record.write(step for step in steps_of(_slots(window.parts) + new) if not cut.isdisjoint(step.slots))

    # `old` stays as it is. Once the window must change, all of it is in `new`.
    old: Sequence[Part] = window.parts
    if reason:
        old, new = (), mended(budget, _slots(old) + new)
    if is_summarised:
        new, gone = after_summary(_slots(old) + new)
        old, reason = (), "the provider summarised the conversation"
        record.write(steps_of(gone))
        editor.record("summarised", [(slot.part.ref, slot.part.tokens) for slot in gone if slot.part.ref])
    pad = _scratchpad(budget, editor)
    extra = _changed_scratchpad(pad, (*old, *(slot.part for slot in new))) if budget.final else []
    context = context_part(budget, editor)
    extra += unshown(budget, context, (*old, *(slot.part for slot in new)) if state.context else ())
    free = budget.room - total(old) - size_of(new) - total(extra)
    retrieved = Retrieved(budget, (*old, *planned(new)))
    why = trigger_for(budget, old, new, free, retrieved.tokens)
    if reason and not why and not is_server_side(state.setup) and record.is_missing_from(planned(new)):
        why = Trigger(reason, budget.room, is_gentle=True)
    if why and quick:
        raise NotQuick
    if why:
        why = replace(why, is_edited=bool(reason))
        made = Rewrite(budget, _slots(old) + new, pad, editor, record, context.tokens if context else 0).run(why)
        old, reason, extra = (), reason or why.reason, unshown(budget, context, (slot.part for slot in made))
        retrieved = Retrieved(budget, (slot.part for slot in made))
    else:
        made = editor.apply(new)

    parts = [slot.part for slot in made]
    if (extra or retrieved.hits) and (at := place_for((*old, *parts), len(old))) is not None:
        n = (parts[min(at - len(old), len(parts) - 1)] if parts else old[-1]).n
        found = retrieved.attached(n, budget.room - total(old) - size_of(made) - total(extra), editor)
        parts[at - len(old) : at - len(old)] = [*(part.model_copy(update={"n": n}) for part in extra), *found]
    if budget.policy.compression == "anthropic" and not is_server_side(state.setup):
        editor.warnings.append("Compression by Anthropic needs the anthropic format, so Fourfold does it.")
    return Draft(
        rewrite=reason,
        parts=tuple(parts),
        frame=None if budget.frame == window.frame else budget.frame,
        carry=record.carry(),
        outside=window.outside + editor.outside,
        reads=editor.reads(parts),
        edits=tuple(editor.edits),
        passages=passages_shown(budget, (*old, *parts)),
        warnings=tuple(editor.warnings),
    )


def _slots(parts: Sequence[Part]) -> list[Slot]:
    return [Slot(part, part.tokens) for part in parts]


def _is_edited(budget: Budget) -> bool:
    """Whether the model saw something other than this window when it wrote the pending replies."""
    window, frame = budget.state.window, budget.frame
    if window.sent:
        return bool(window.stale) or budget.reframed
    ours = frame.own_tools or frame.tools is not None or any(part.kind != "message" for part in window.parts)
    return bool(window.stale or ours)


def _scratchpad(budget: Budget, editor: Editor) -> Part | None:
    text = budget.state.setup.scratchpad
    if not text.strip():
        return None
    pad = added("scratchpad", 0, wrapped("scratchpad", text))
    if pad.tokens <= (limit := max(LEAST, budget.room // 3)):
        return pad
    editor.warnings.append("The scratchpad takes more than a third of the room, so its middle is left out.")
    return quoting(pad, text, limit, budget.pointer, "scratchpad")


def _changed_scratchpad(pad: Part | None, parts: Sequence[Part]) -> list[Part]:
    """What to append, if the latest scratchpad in `parts` is out of date."""
    shown = next((part.block["text"] for part in reversed(parts) if part.kind == "scratchpad"), _EMPTIED)
    if shown == (pad.block["text"] if pad else _EMPTIED):
        return []
    return [pad or added("scratchpad", 0, _EMPTIED)]
