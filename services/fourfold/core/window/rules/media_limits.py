"""Requests have limits on images, PDF pages and bytes. The oldest media give way to their references."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from fourfold.core.window.content import inner, media_in, recast, text_block, total
from fourfold.core.window.media import PDF_PAGE, Medium, image_size, medium_of, pdf_pages
from fourfold.core.window.rules.limits import MANY_IMAGES, MAX_SIDE_AMONG_MANY, MB, limits_of
from fourfold.core.window.rules.review import Mend, Review, edit, reply_start
from fourfold_schemas.base import Json
from fourfold_schemas.window import Part

FILL = 0.5
"""Old media give way until this share of a limit is used, so that many turns can follow before the next rewrite."""


@dataclass(eq=False)
class _Item:
    at: int
    block: Json
    medium: Medium
    is_new: bool

    @cached_property
    def side(self) -> int:
        return max(image_size(self.medium.data) or (0,)) if self.medium.kind == "image" else 0

    @cached_property
    def pages(self) -> int:
        return pdf_pages(self.medium.data) if self.medium.kind == "PDF" else 0


@dataclass
class _Shelf:
    """The media of a window, in the order in which they give way."""

    items: list[_Item]
    gone: dict[_Item, str] = field(default_factory=dict)

    def left(self, kind: str | None = None) -> list[_Item]:
        return [item for item in self.items if item not in self.gone and kind in (None, item.medium.kind)]

    def free(self, kind: str | None, weigh: Callable[[_Item], int], limit: int, why: str) -> None:
        """What the model has yet to see, and the newest item, give way only for the limit itself."""
        items = [item for item in self.left(kind) if weigh(item)]
        used = sum(map(weigh, items))
        for item in items if used > limit else ():
            if used > (limit if item.is_new or item is items[-1] else limit * FILL):
                self.gone[item] = why
                used -= weigh(item)


def within_media_limits(review: Review) -> Mend | None:
    limits, parts = limits_of(review.model), review.parts
    excess = review.size + review.state.prompt.size - limits.size
    if excess <= 0 and not any(media_in(part.block) for part in review.fresh):
        return None
    shelf = _Shelf(_items(parts))
    for item in shelf.left("image"):
        if item.at >= review.start and len(item.medium.data) > limits.image_size:
            shelf.gone[item] = f"an image may have {limits.image_size // MB} MB in base64"
        elif item.at >= review.start and limits.side and item.side > limits.side:
            shelf.gone[item] = f"an image may have {limits.side} pixels a side"
    images = shelf.left("image")
    many = limits.side and len(images) > MANY_IMAGES
    if many and any(item.side > MAX_SIDE_AMONG_MANY for item in _unchecked(images, review.start)):
        why = f"a request with an image over {MAX_SIDE_AMONG_MANY} pixels a side may have {MANY_IMAGES} images"
        shelf.free("image", lambda _: 1, MANY_IMAGES, why)
    shelf.free("image", lambda _: 1, limits.images, f"a request may have {limits.images} images")
    if total({item.at: parts[item.at] for item in shelf.left("PDF")}.values()) > limits.pages * PDF_PAGE:
        why = f"a request may have {limits.pages} PDF pages"
        shelf.gone |= {item: why for item in shelf.left("PDF") if item.pages > limits.pages}
        shelf.free("PDF", lambda item: item.pages, limits.pages, why)
    room = sum(len(item.medium.data) for item in shelf.items) - excess
    shelf.free(None, lambda item: len(item.medium.data), room, f"a request may have {limits.size // MB + 1} MB")
    return _without(parts, shelf.gone) if shelf.gone else None


def _unchecked(images: list[_Item], start: int) -> list[_Item]:
    """If many were sent together before, none of those is large."""
    fresh = [item for item in images if item.at >= start]
    return fresh if len(images) - len(fresh) > MANY_IMAGES else images


def _items(parts: Sequence[Part]) -> list[_Item]:
    """Tools' media give way before a person's, and pinned and unseen ones last. Running code's never do."""
    reply = reply_start(parts, len(parts))
    items = [
        _Item(at, block, medium, is_new=at >= reply)
        for at, part in enumerate(parts)
        for block in (media_in(part.block) if part.tokens else ())
        if (medium := medium_of(block))
    ]
    return sorted(items, key=lambda item: (item.is_new, parts[item.at].pin, not parts[item.at].is_result))


def _without(before: Sequence[Part], gone: dict[_Item, str]) -> Mend:
    parts = list(before)
    for at in {item.at for item in gone}:
        part = parts[at]
        where = f" It is stored as {part.ref}." if part.ref and part.kind != "answer" else ""
        notices = {
            id(item.block): text_block(f"[This {item.medium.kind} is left out, since {why}.{where}]")
            for item, why in gone.items()
            if item.at == at
        }
        parts[at] = recast(part, "answer" if part.kind == "answer" else "excerpt", _replaced(part.block, notices))
    edits, freed = [], 0
    for why in dict.fromkeys(gone.values()):
        places = sorted({item.at for item in gone if gone[item] == why})
        tokens = max(0, sum(before[at].tokens - parts[at].tokens for at in places))
        edits.append(edit("dropped", f"media, since {why}", (before[at] for at in places), tokens))
        freed += tokens
    warning = next((f"New media were left out, since {why}." for item, why in gone.items() if item.is_new), None)
    return Mend(next(iter(gone.values())), parts, edits, outside=max(1, freed), warning=warning)


def _replaced(block: Json, notices: dict[int, Json]) -> Json:
    if id(block) in notices or medium_of(block) or not media_in(block):
        return notices.get(id(block), block)
    content = [_replaced(held, notices) for held in inner(block)]
    return block | (
        {"source": block["source"] | {"content": content}} if block["type"] == "document" else {"content": content}
    )
