"""Which of the selector's hits enter the window, and where."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from fourfold.compressor.steps import WHOLE
from fourfold.window.attachments import Attachment, attach
from fourfold_schemas.receipt import Edit, Passage
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.window import Part

WRAPPER = 24
"""What an attachment is expected to take beyond its hits. The real size is checked."""

Candidates = dict[Attachment, list[Hit]]


@dataclass
class Attached:
    parts: list[Part] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)


def unseen(selection: Selection, parts: Iterable[Part], max_passages: int) -> Candidates:
    """The hits that `parts` do not show, in the order of their claim on the room."""
    if not (selection.memories or selection.passages or selection.history):
        return {}
    shown, whole, cut = set(selection.withdrawn), set[int](), set[int]()
    for part in parts:
        shown.update(part.sources)
        if part.ref is not None:
            (whole if part.kind in WHOLE else cut).add(part.n)
    whole -= cut
    ranked: dict[Attachment, Sequence[Hit]] = {
        "memories": selection.memories,
        "passages": selection.passages[:max_passages],
        "recalled": selection.history,
    }
    found = {kind: [h for h in hits if h.id not in shown and h.n not in whole] for kind, hits in ranked.items()}
    return {kind: hits for kind, hits in found.items() if hits}


def choose(candidates: Candidates, room: int, history: int, *, strong: bool = False) -> Candidates:
    """The best hits that fit in `room`, of which recalled turns may take `history`. Strong ones choose first."""
    chosen: Candidates = {kind: [] for kind in candidates}
    for wanted in (True,) if strong else (True, False):
        for kind, hits in candidates.items():
            for hit in hits:
                price = hit.tokens + (0 if chosen[kind] else WRAPPER)
                if hit.strong == wanted and price <= (min(room, history) if kind == "recalled" else room):
                    chosen[kind].append(hit)
                    room -= price
                    history -= price if kind == "recalled" else 0
    return {kind: hits for kind, hits in chosen.items() if hits}


def price_of(chosen: Candidates) -> int:
    return sum(WRAPPER + sum(hit.tokens for hit in hits) for hits in chosen.values())


def attached(chosen: Candidates, n: int, room: int) -> Attached:
    """The chosen hits as parts beside message `n`. The last are dropped until the real size is within `room`."""
    result = Attached()
    for kind, hits in chosen.items():
        while hits and (part := attach(kind, hits, n)).tokens > room:
            hits = hits[:-1]
        if not hits:
            continue
        room -= part.tokens
        result.parts.append(part)
        refs = tuple(dict.fromkeys(f"m{hit.n}" for hit in hits if hit.n))
        result.edits.append(
            Edit(move="select", type=kind, detail=f"{len(hits)} attached", refs=refs, tokens=part.tokens)
        )
        if kind == "passages":
            result.passages = [Passage(document=hit.document or hit.id, score=hit.score) for hit in hits]
    return result


def place_for(parts: Sequence[Part], first: int) -> int | None:
    """Where added text goes: before the words that asked, after any tool results, and no earlier than `first`."""
    at = len(parts)
    while at > first and parts[at - 1].role == "system":
        at -= 1
    if not at or parts[at - 1].role != "user":
        return None
    n = parts[at - 1].n
    while at > first and (before := parts[at - 1]).role == "user" and before.n == n and before.type != "tool_result":
        at -= 1
    return at
