"""A citation counts the documents, or the search results, of the request that it is sent in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from fourfold.core.window.content import inner, recast
from fourfold.core.window.rules.review import Mend, Review, edit
from fourfold_schemas.base import Json
from fourfold_schemas.window import Part

_INDEXES = {"document": "document_index", "search_result": "search_result_index"}


class _Source(NamedTuple):
    ref: str | None
    block: Json


def renumbered(review: Review) -> Mend | None:
    """Citations follow their sources, and leave with them. The words that they supported stay."""
    if not any(part.is_text and part.block.get("citations") for part in review.fresh):
        return None
    before, after = _sources(review.uncut), _sources(review.parts)
    parts, touched, lost = list(review.parts), [], []
    for at, part in enumerate(review.fresh, review.start):
        if not (part.is_text and isinstance(cited := part.block.get("citations"), list)):
            continue
        kept = [moved for citation in cited if (moved := _moved(citation, before, after))]
        if kept != cited:
            block = {key: value for key, value in part.block.items() if key != "citations"}
            parts[at] = recast(part, part.kind, block | ({"citations": kept} if kept else {}))
            touched.append(part)
            lost += [part] * (len(kept) < len(cited))
    edits = [edit("dropped", "citations whose sources are not in the window", lost)] if lost else []
    return Mend("cited sources moved", parts, edits) if touched else None


def _sources(parts: Sequence[Part]) -> dict[str, list[_Source]]:
    found = defaultdict(list)
    for part in parts:
        for block in _citable(part.block):
            found[_INDEXES[block["type"]]].append(_Source(part.ref, block))
    return found


def _citable(block: Json) -> Iterator[Json]:
    match block:
        case {"type": "document" | "search_result"}:
            yield block
        case {"content": {"type": "web_fetch_result", "content": {"type": "document"} as fetched}}:
            yield fetched
        case _:
            yield from (found for held in inner(block) for found in _citable(held))


def _moved(citation: object, before: dict[str, list[_Source]], after: dict[str, list[_Source]]) -> object:
    """None if its source has gone. One that counts nothing, such as a web search's, stays as it is."""
    if not isinstance(citation, dict) or not (field := next((f for f in _INDEXES.values() if f in citation), None)):
        return citation
    # A history that began elsewhere may count sources that it no longer has, so the label must agree too.
    labelled = {at: source for at, source in enumerate(before[field]) if _is_labelled(source.block, citation)}
    index = citation[field]
    source = labelled.get(index) if isinstance(index, int) else None
    if source is None and len(labelled) == 1 and (citation.get("source") or citation.get("document_title")):
        (source,) = labelled.values()
    places = [at for at, other in enumerate(after[field]) if other == source]
    return citation | {field: index if index in places else places[0]} if places else None


def _is_labelled(block: Json, citation: Json) -> bool:
    if block["type"] == "search_result":
        return citation.get("source") in (None, block.get("source"))
    return not block.get("title") or citation.get("document_title") in (None, block["title"])
