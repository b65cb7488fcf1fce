"""A turn as the log holds it. Nothing is decided again here, so any later release shows the same window."""

from collections.abc import Iterable, Sequence

from fourfold.core.compress.steps import WHOLE
from fourfold.core.window.content import block_text, compact_json, inner, media_in
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.media import media_tokens
from fourfold.core.window.references import reference
from fourfold.core.window.replies import reply_for
from fourfold.replay.matching import Opaque, texts_of
from fourfold.replay.playback import PlayedCommit, Wanted, no_such_turn
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ItemBlock, ResultBlock, ThinkingBlock
from fourfold_schemas.inspection import Candidate, PartView, Status, SubtaskView, TurnView
from fourfold_schemas.log import Accepted, Failed, Found, Joined, Windowed
from fourfold_schemas.selection import Selection
from fourfold_schemas.turns import Reply
from fourfold_schemas.window import Part


def find_turn(commits: Iterable[PlayedCommit], wanted: Wanted) -> PlayedCommit:
    """The last moment of the turn's latest attempt. If no turn has a window, the default is the latest of any kind."""
    found = latest = None
    for played in commits:
        latest = played if played.matches(played.turn) else latest
        found = played if played.matches(wanted) else found
    found = found or (latest if wanted is None else None)
    if found is None:
        raise no_such_turn(wanted, latest.turn if latest else 0)
    return found


def view_of(last: PlayedCommit) -> TurnView:
    event, turn = last.event, (*last.earlier, last)
    reply = None if last.state.open else reply_for(last.state, event)
    view = TurnView(
        turn=last.turn,
        turn_id=last.turn_id,
        mode=last.ticket.mode if last.ticket else "window",
        status=_status(last),
        at=turn[0].commit.at,
        seconds=_seconds(turn[0], last),
        release=last.commit.release,
        redacted=last.commit.redacted,
        reply=reply if isinstance(reply, Reply) else None,
        error=event.error if isinstance(event, Failed) else None,
        messages=_published(turn[0]),
        subtasks=_subtasks(turn),
    )
    if not isinstance(event, Windowed):
        return view
    was, now = last.before.window.parts, last.state.window.parts
    if event.draft.rewrite:
        old, new = ({_identity(part) for part in parts} for parts in (was, now))
        parts = [_part(part, new=_identity(part) not in old) for part in now]
        removed = [_part(part) for part in was if _identity(part) not in new]
    else:
        parts, removed = [_part(part, new=at >= len(was)) for at, part in enumerate(now)], []
    reads = [
        SubtaskView(question=read.question, seconds=None, finding=finding)
        for read, finding in zip(event.draft.reads, event.findings, strict=False)
    ]
    return view.model_copy(
        update={"parts": parts, "removed": removed, "candidates": candidates(event.selection, now), "reads": reads}
    )


def candidates(selection: Selection, parts: Sequence[Part]) -> list[Candidate]:
    attached = {source for part in parts for source in part.sources}
    cut = {part.n for part in parts if part.ref and part.kind not in WHOLE}
    whole = {part.n for part in parts if part.ref} - cut
    return [
        Candidate(source=source, rank=rank, hit=hit, shown=hit.id in attached or hit.n in whole)
        for source in ("memories", "passages", "history")
        for rank, hit in enumerate(getattr(selection, source), 1)
    ]


def _status(last: PlayedCommit) -> Status:
    if last.state.open:
        return "open"
    if isinstance(last.event, Failed):
        return "failed"
    return "window" if last.handed_out else "delegated" if isinstance(last.event, Joined) else "stored"


def _seconds(first: PlayedCommit, last: PlayedCommit) -> float:
    return max(0, (last.commit.at - first.commit.at).total_seconds())  # Two replicas' clocks may disagree.


def _subtasks(turn: Sequence[PlayedCommit]) -> list[SubtaskView]:
    first = turn[0]
    if not isinstance(first.event, Accepted) or first.event.plan is None:
        return []
    seconds = {m.event.index: _seconds(first, m) for m in turn if isinstance(m.event, Found)}
    findings = {m.event.index: m.event.finding for m in turn if isinstance(m.event, Found)}
    for played in turn:
        findings |= enumerate(played.event.findings) if isinstance(played.event, Joined) else ()
    return [
        SubtaskView(question=task.question, seconds=seconds.get(index), finding=findings.get(index))
        for index, task in enumerate(first.event.plan.tasks)
    ]


def _identity(part: Part) -> tuple[str | None, str]:
    return part.ref, compact_json(part.block)


def _part(part: Part, new: bool = False) -> PartView:
    text = _readable(part.block) if part.block else compact_json(part.extra)
    return PartView(
        role=part.role,
        kind=part.kind,
        type=part.type,
        ref=part.ref,
        tokens=part.tokens,
        text=text,
        new=new,
        is_error=bool(part.block.get("is_error")),
        images=list(filter(None, map(_image, media_in(part.block)))),
    )


def _published(first: PlayedCommit) -> list[PartView]:
    views = []
    for message in first.event.messages if isinstance(first.event, Accepted) else ():
        blocks = blocks_of(message)
        for at, (block, tokens) in enumerate(zip(blocks, message.tokens, strict=False)):
            ref = reference(message.n, at, len(blocks))
            views.append(_part(Part(role=message.role, n=message.n, ref=ref, block=block, tokens=tokens)))
    return views


def _image(block: Json) -> str | None:
    match block:
        case {"type": "image", "source": {"media_type": kind, "data": data}}:
            return f"data:{kind};base64,{data}"
        case {"type": "image", "source": {"url": str(url)}} | {"image_url": {"url": str(url)} | str(url)}:
            return url
    return None


def _readable(block: Json) -> str:
    kind = block["type"]
    if kind == "text":
        return block_text(block)
    if kind == CallBlock.TYPE:
        return f"{block['name']}({compact_json(block['input'])})"
    if kind in (ResultBlock.TYPE, "document", "search_result") and inner(block):
        title = [f"[{kind}: {block['title']}]"] if block.get("title") else []
        return "\n".join([*title, *map(_readable, inner(block))])
    if kind in (*ThinkingBlock.TYPES, ResultBlock.TYPE) or media_tokens(block) is not None:
        return str(block.get("thinking") or f"[{kind}]")
    if ItemBlock.matches(block):
        item = ItemBlock(block).item
        said = texts_of({key: value for key, value in item.items() if key not in ("id", "status")})
        return "\n".join([f"[{item.get('type')}]", *(text for text in said if not isinstance(text, Opaque))])
    return compact_json(block)
