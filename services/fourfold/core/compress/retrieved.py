"""Which of the selector's hits enter the window, and where."""

from collections.abc import Iterable, Sequence

from fourfold.core.compress.budget import Budget
from fourfold.core.compress.editor import Editor
from fourfold.core.compress.shrink.excerpts import quoting
from fourfold.core.compress.steps import WHOLE
from fourfold.core.window.attachments import Attachment, attach, fitting
from fourfold.core.window.citations import cited
from fourfold.core.window.content import block_text
from fourfold_schemas.isolation import Section
from fourfold_schemas.receipt import Edit, Passage
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.window import Part

_WRAPPER: dict[Attachment, int] = {"memories": 24, "passages": 24, "recalled": 48}
"""Raw tokens around the hits. Recalled messages have today's date too."""
_WEAK_SHARE: dict[Attachment, float] = {"memories": 0.5, "passages": 0.5, "recalled": 0.125}
"""Of the free room. Were weak hits to fill it, the next turn would need a rewrite."""
_LEAST_READ = 160


class Retrieved:
    """The hits that `parts` do not show, and the room that they may ask for."""

    def __init__(self, budget: Budget, parts: Iterable[Part]) -> None:
        self.budget, self.hits = budget, _unseen(budget.selection, parts, budget.policy.max_passages)
        window = budget.state.window
        # Without tools, recall is all that old turns can offer. Once it is worth a rewrite, it takes its whole share.
        free_rewrite = not window.sent or window.stale
        self.eager = budget.is_chat and any(free_rewrite or hit.strong for hit in self.hits.get("recalled", ()))
        self.wants = {kind: self._wanted(kind, hits) for kind, hits in self.hits.items()}

    @property
    def tokens(self) -> int:
        """What the strong hits need. They outrank old turns."""
        return sum(self.wants.values())

    def _wanted(self, kind: Attachment, hits: Sequence[Hit]) -> int:
        strong = [hit for hit in hits if hit.strong or (self.eager and kind == "recalled")]
        share = self.budget.share(kind)
        if kind != "passages":
            strong = [hit for hit in strong if hit.tokens + _WRAPPER[kind] <= share]
        return min(share, _WRAPPER[kind] + sum(hit.tokens + 12 for hit in strong)) if strong else 0

    def attached(self, n: int, free: int, editor: Editor) -> list[Part]:
        """The best hits as parts beside message `n`, within `free` raw tokens."""
        parts, reserved = [], self.tokens
        for kind, hits in self.hits.items():
            spare, reserved = max(0, free - reserved), reserved - self.wants[kind]
            limit = min(free, self.budget.share(kind), self.wants[kind] + int(spare * _WEAK_SHARE[kind]))
            chosen = fitting(kind, sorted(hits, key=lambda hit: not (hit.strong or self.eager)), limit)
            strong = [hit for hit in hits if hit.strong]
            if kind == "passages" and limit >= _LEAST_READ and any(hit not in chosen for hit in strong):
                text, sections = _joined(strong)
                part = quoting(attach(kind, strong, n), text, limit, self.budget.pointer)
                chosen, size = strong, limit
                editor.read(part, limit, text=text, sections=sections)
            elif chosen:
                part = attach(kind, chosen, n)
                size = part.tokens
            else:
                continue
            free -= size
            parts.append(part)
            refs = tuple(dict.fromkeys(f"m{hit.n}" for hit in chosen if hit.n))
            editor.edits.append(
                Edit(move="select", type=kind, detail=f"{len(chosen)} attached", refs=refs, tokens=size)
            )
        return parts


def _joined(hits: Sequence[Hit]) -> tuple[str, tuple[Section, ...]]:
    """Passages as one text, each under its document's id. No line of a passage reads as a heading."""
    text, sections = "", []
    for hit in hits:
        document = " ".join((hit.document or hit.id).split())
        text += "\n\n" * bool(text) + f"# {document}\n"
        start, text = len(text), text + "\n".join(f" {line}" for line in hit.text.splitlines())
        sections.append(Section(document=document, start=start, end=len(text)))
    return text, tuple(sections)


def _unseen(selection: Selection, parts: Iterable[Part], max_passages: int) -> dict[Attachment, list[Hit]]:
    if not (selection.memories or selection.passages or selection.history):
        return {}
    seen, whole, cut = set[str](), set[int](), set[int]()
    own: dict[int | None, list[Part]] = {}
    named = {hit.n for hit in (*selection.history, *selection.memories)}
    for part in parts:
        if part.sources:
            seen.update(part.sources)
        elif part.n in named and part.ref is not None:
            (whole if part.kind in WHOLE else cut).add(part.n)
            own.setdefault(part.n, []).append(part)
    whole -= cut
    for hit in selection.history:  # The rest of a message that was cut is still in view.
        if hit.n in cut and any(hit.text in block_text(part.block) for part in own[hit.n]):
            seen.add(hit.id)
    ranked: dict[Attachment, Sequence[Hit]] = {
        "memories": selection.memories,
        "passages": selection.passages[:max_passages],
        "recalled": selection.history,
    }
    found = {kind: [h for h in hits if h.id not in seen and h.n not in whole] for kind, hits in ranked.items()}
    return {kind: hits for kind, hits in found.items() if hits}


def passages_shown(budget: Budget, parts: Iterable[Part]) -> tuple[Passage, ...]:
    """This turn's passages that the window holds, whether it attached them or an earlier turn did."""
    hits = budget.selection.passages[: budget.policy.max_passages]
    seen = {source for part in parts for source in part.sources} if hits else set()
    return tuple(cited(hit) for hit in hits if hit.id in seen)


def place_for(parts: Sequence[Part], first: int) -> int | None:
    """Where added text goes: before the words that asked, after any tool results, and no earlier than `first`."""
    at = len(parts)
    while at > first and parts[at - 1].role == "system":
        at -= 1
    if not at or parts[at - 1].role != "user":
        return None
    n = parts[at - 1].n
    while at > first and (before := parts[at - 1]).role == "user" and before.n == n and not before.is_result:
        at -= 1
    return at
