"""The plain window, for a turn that the compressor failed on or had no time for.

It shares nothing with the compressor, and looks at no text but to keep its two ends. Long parts lose their middles,
and if that is not enough, the oldest exchanges leave whole. Each cut and each gap is marked.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate

from fourfold.core.text.tokens import head, tail
from fourfold.core.window.attachments import wrapped
from fourfold.core.window.content import added, compact_json, recast, reworded, total
from fourfold.core.window.frame import frame_for, room
from fourfold.core.window.intake import blocks_of, intake
from fourfold.core.window.models import model_named
from fourfold.core.window.references import exact_text
from fourfold.core.window.rules import is_untouchable
from fourfold.core.window.withdrawal import blanked
from fourfold_schemas.blocks import TextBlock
from fourfold_schemas.log import State
from fourfold_schemas.receipt import Edit
from fourfold_schemas.selection import Selection
from fourfold_schemas.window import Answer, Draft, Frame, Part

WARNING = (
    "The compressor failed or ran out of time, so this window is its plain fallback: "
    "long messages are cut to their ends, and nothing new was retrieved."
)
_LEAST, _USEFUL = 70, 150
"""Raw tokens of the smallest excerpt, and of one that is worth more than a gap."""
_MARKS = 45
"""Those of an excerpt's or a gap's own words."""
_FULL = 0.8
"""A rewrite leaves room for the turns that follow."""
_STANDING = ("note", "scratchpad", "context")


def plain_draft(state: State, selection: Selection, answers: Mapping[str, Answer]) -> Draft:
    window, frame = state.window, _frame(state, selection)
    taken = intake(state, answers, final=state.open is None or state.open.ticket.mode != "append")
    binds, space = model_named(state.setup.model).binds_thinking, room(state, frame)
    old = list(_allowed(window.parts, set(selection.withdrawn)))
    new = [part for part in taken.parts if not (binds and part.is_thinking)]
    cuttable = _cuttable([*old, *new])
    most = max(space // 4, _LEAST)

    same = frame == window.frame and not window.stale and old == list(window.parts)
    level = _level(new, cuttable, space - total(old), most) if same or not window.parts else 0
    if extends := level >= min(_USEFUL, most):
        whole = new
    else:
        whole = _without_old_thinking([*old, *new], binds)
        whole = _newest(whole, lambda part: min(part.tokens, _USEFUL) if cuttable(part) else part.tokens, space)
        level = max(_level(whole, cuttable, int(space * _FULL), most), _LEAST)
    parts = [_cut(part, level) if part.tokens > level and cuttable(part) else part for part in whole]

    cut = tuple(dict.fromkeys(a.ref for a, b in zip(whole, parts, strict=True) if a is not b and a.ref))
    edits = [Edit(move="compress", type="excerpted", refs=cut, tokens=total(whole) - total(parts))] * bool(cut)
    lost = total(taken.parts) + (0 if extends else total(window.parts)) - total(parts)
    return Draft(
        rewrite=None if extends else "the plain fallback made room",
        parts=tuple(parts),
        frame=None if frame == window.frame else frame,
        outside=window.outside + max(lost, 0),
        edits=(*taken.repairs, *edits),
        warnings=(WARNING,),
        fallback="plain",
    )


def only_text(state: State) -> State:
    """For when even that fails: each new message with anything but text in it is named, and not shown."""
    pending = (
        message
        if all(map(TextBlock.matches, blocks_of(message)))
        else blanked(message, f"[This could not be shown. It is stored as m{message.n}.]")
        for message in state.pending
    )
    return state.model_copy(update={"pending": tuple(pending)})


def _frame(state: State, selection: Selection) -> Frame:
    """The provider goes on keeping the budget, if it did."""
    frame, setup = frame_for(state, selection), state.setup
    server_side = setup.policy.compression == setup.format == "anthropic"
    return frame.model_copy(update={"fields": state.window.frame.fields}) if server_side else frame


def _allowed(parts: Sequence[Part], withdrawn: set[str]) -> Iterator[Part]:
    for part in parts:
        if withdrawn.isdisjoint(part.sources):
            yield part
        elif part.is_result:  # Its call needs an answer.
            gone = reworded(part, "cleared", "[Left out, as it may no longer hold. Ask again.]")
            yield gone.model_copy(update={"sources": (), "quotes": ()})


def _cuttable(parts: Sequence[Part]) -> Callable[[Part], bool]:
    calls = {part.as_call.id: part for part in parts if part.is_call}

    def cuttable(part: Part) -> bool:
        if part.is_result:
            return not is_untouchable(part, calls.get(part.as_result.call_id))
        return not part.as_call.runner if part.is_call else part.is_text or (part.role == "user" and bool(part.ref))

    return cuttable


def _level(parts: Sequence[Part], cuttable: Callable[[Part], bool], space: int, most: int) -> int:
    """The largest size, up to `most`, to which the parts can be cut so that they fit, or less than 0."""
    sizes = sorted(min(part.tokens, most) for part in parts if cuttable(part))
    space -= total(part for part in parts if not cuttable(part))
    for done, size in enumerate(sizes):
        if size * (len(sizes) - done) > space:
            return space // (len(sizes) - done)
        space -= size
    return most if space >= 0 else -1


def _without_old_thinking(parts: list[Part], binds: bool) -> list[Part]:
    """The last reply keeps its own, unless that is signed together with what precedes it."""
    last = next((part.n for part in reversed(parts) if part.role == "assistant"), 0)
    return [part for part in parts if not part.is_thinking or (part.n == last and not binds)]


def _newest(parts: list[Part], size: Callable[[Part], int], space: int) -> list[Part]:
    """The newest exchanges that fit, after what must always be present, with a mark for each gap."""
    said = [part.n for part in parts if part.role == "user" and part.ref and part.is_text]
    latest = {part.kind: part for part in parts if part.kind in _STANDING}

    def stays(part: Part) -> bool:
        spoken = part.is_text and part.ref is not None and (part.pin or part.n in (*said[:1], *said[-1:]))
        return spoken or part.role == "system" or part.type == "compaction" or latest.get(part.kind) is part

    starts = [0, *(at for at in range(1, len(parts)) if _opens_exchange(parts[at - 1], parts[at]))]
    if len(starts) > 1 and all(part.role != "assistant" for part in parts[starts[-1] :]):
        starts.pop()  # The person's last words stay with what they answer.
    saved = [0, *accumulate(-_MARKS if stays(part) else size(part) for part in parts)]
    excess = sum(map(size, parts)) - int(space * _FULL)
    start = next((at for at in starts if saved[at] >= excess + _MARKS * bool(at)), starts[-1])
    return list(_marked([*filter(stays, parts[:start]), *parts[start : start + 1]], parts)) + parts[start + 1 :]


def _opens_exchange(before: Part, part: Part) -> bool:
    """An exchange is what was said, the reply to it, and the results of that reply's calls."""
    return not part.is_result and (before.is_result or (before.role == "assistant" and part.role != "assistant"))


def _marked(kept: Sequence[Part], parts: Sequence[Part]) -> Iterator[Part]:
    places, done, shown = {id(part): at for at, part in enumerate(parts)}, 0, 0
    for part in kept:
        between = parts[done : places[id(part)]]
        gone = [one.n for one in between if one.ref]
        if any(one.kind == "note" for one in between):  # It stood for the messages up to the next that is shown.
            following = next((one.n for one in parts[places[id(part)] :] if one.ref), shown + 2)
            gone += [following - 1] if part.ref or not gone else []
        if gone or (part.role == "assistant" and not done and part.type != "compaction"):
            first, last = min([shown + 1, *gone]), max(gone, default=part.n)
            text = f"[Messages m{first} to m{last} are left out. They may have answered or changed what is above.]"
            yield added("repair", last, text)
        yield part
        done, shown = places[id(part)] + 1, part.n if part.ref else shown


def _cut(part: Part, limit: int) -> Part:
    where = f"; stored as {part.ref}" if part.ref else ""
    if part.is_call:
        shown = _ends(compact_json(part.as_call.input), limit - _MARKS, where)
        return recast(part, "excerpt", part.block | {"input": {"_excerpt": shown}})
    text = exact_text([part.block])
    shown = _ends(text, limit - _MARKS, where) if text else f"[Too large to show{where}]"
    if text and not (part.is_text or part.is_result):  # A document is not the person's words.
        shown = wrapped("excerpts", shown)
    return reworded(part, "excerpt" if part.ref and part.kind != "repair" else part.kind, shown)


def _ends(text: str, limit: int, where: str) -> str:
    start = head(text, limit * 2 // 3)
    end = tail(text[len(start) :], limit // 3)
    left_out = len(text) - len(start) - len(end)
    return f"{start}\n[… {f'{left_out} characters' if left_out else 'more'} left out{where} …]\n{end}"
