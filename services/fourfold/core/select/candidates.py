"""Search results as candidates for the window."""

import zlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from fourfold.core.ports import Payload
from fourfold.core.select.payloads import MessagePayload, PassagePayload
from fourfold.core.select.pieces import STEP
from fourfold.core.select.retrieval import SearchResult
from fourfold.core.window.attachments import sized
from fourfold_schemas.selection import Hit
from fourfold_schemas.window import Part

OUTSIDE_TOKENS, SHOWN_TOKENS = 2400, 600
"""The text that is proposed for one turn, from outside the window and from inside. The compressor takes part."""


def hit_id(point: int, payload: Payload) -> str:
    """It changes with the text, so a window can tell when what it shows has been replaced."""
    shown = payload["text"] + (payload.get("url") or "")
    return f"{point:x}.{zlib.crc32(shown.encode()):x}"


def points_shown(parts: Iterable[Part], kind: str) -> dict[str, int]:
    """The hits that a window's attachments of one kind show, with their points."""
    return {id: int(id.partition(".")[0], 16) for part in parts if part.kind == kind for id in part.sources}


def withdrawn(shown: Mapping[str, int], payloads: Mapping[int, Payload]) -> list[str]:
    return [id for id, point in shown.items() if point not in payloads or hit_id(point, payloads[point]) != id]


def recalled(found: Iterable[SearchResult[MessagePayload]], source: str) -> list[Hit]:
    """`source` labels this session: only its own messages have references."""
    hits: list[Hit] = []
    left = {False: OUTSIDE_TOKENS, True: SHOWN_TOKENS}
    for one in found:
        if left[one.shown] <= 0:
            continue
        payload = one.payload
        hit = Hit(
            id=hit_id(one.id, payload),
            text=payload["text"],
            tokens=0,
            score=one.score,
            strong=one.strong,
            n=payload["position"] if payload["source"] == source else None,
            place=one.id % (STEP << 32),
            partial=payload["partial"],
            at=datetime.fromtimestamp(payload["at"], UTC),
            speaker=payload["name"] or payload["voice"],
        )
        hits.append(sized(hit))
        left[one.shown] -= min(hits[-1].tokens, 100)  # Long ones are often passed over for short ones.
    return hits


def passage(found: SearchResult[PassagePayload]) -> Hit:
    payload = found.payload
    return sized(
        Hit(
            id=hit_id(found.id, payload),
            tokens=0,
            score=found.score,
            strong=found.strong,
            text=payload["text"],
            document=payload["document"],
            title=payload["title"],
            document_title=payload["document_title"],
            url=payload["url"],
            start=payload["start"],
            end=payload["end"],
        )
    )
