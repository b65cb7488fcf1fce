"""Search results as candidates for the window."""

import zlib
from collections.abc import Sequence
from datetime import datetime

from fourfold.core.ports import Payload
from fourfold.core.select.abridging import abridged
from fourfold.core.select.exchanges import RecalledPiece
from fourfold.core.select.message_points import said_at
from fourfold.core.select.payloads import MessagePayload, PassagePayload
from fourfold.core.select.pieces import STEP
from fourfold.core.select.retrieval import SearchResult
from fourfold.core.select.widening import FEW
from fourfold.core.text.credentials import CARD, CREDENTIAL
from fourfold.core.window.attachments import sized
from fourfold.core.window.recollection import Recollection
from fourfold_schemas.selection import Hit

OUTSIDE_TOKENS, SHOWN_TOKENS = 2400, 600
"""The text that is proposed for one turn, from outside the window and from inside. The compressor takes part."""
_COMPANION_TOKENS, _CROWDED_TOKENS = 40, 24
"""What a message may take that is only there for another's sake: among few hits, and among many."""


def hit_id(point: int, payload: Payload) -> str:
    """It changes with the text, so a window can tell when what it shows has been replaced."""
    shown = payload["text"] + (payload.get("url") or "")
    return f"{point:x}.{zlib.crc32(shown.encode()):x}"


def point_of(id: str) -> int:
    return int(id.partition(".")[0], 16)


def recalled(found: Sequence[SearchResult[MessagePayload]], source: str, now: datetime | None = None) -> list[Hit]:
    """`source` labels this session: only its own messages have references."""
    hits: list[Hit] = []
    left, so_far = {False: OUTSIDE_TOKENS, True: SHOWN_TOKENS}, Recollection()
    made: dict[tuple[int, bool, bool], Hit] = {}
    tokens_each = _COMPANION_TOKENS if len(found) <= FEW else _CROWDED_TOKENS
    for one in found:
        if left[one.shown] <= 0:
            continue
        lines = {line.id: line for line in sorted(one.lines, key=lambda line: (line.whole, line.unanswered))}
        for line in lines.values():
            if (form := (line.id, line.whole, line.unanswered)) not in made:
                made[form] = _line(line, source, tokens_each)
        forms = {id: made[id, line.whole, line.unanswered] for id, line in lines.items()}
        own = forms.pop(one.id)
        # A new correction makes a new hit of it, even for a window that shows the message already.
        later = zlib.crc32(" ".join(sorted(forms[id].id for id in forms if lines[id].whole)).encode())
        changes = {"id": f"{own.id}~{later:x}" if later else own.id, "score": one.score, "strong": one.strong}
        tokens = own.tokens + sum(line.tokens for line in forms.values())
        hits.append(own.model_copy(update=changes | {"around": (*forms.values(),), "tokens": tokens, "found_at": now}))
        left[one.shown] -= min(so_far.cost(hits[-1]), 100)  # Long ones are often passed over for short ones.
        so_far.add(hits[-1])
    return hits


def _line(line: RecalledPiece, source: str, tokens: int) -> Hit:
    payload = line.payload
    text = payload["text"] if line.whole else abridged(payload["text"], tokens)
    own = payload["source"] == source
    return sized(
        Hit(
            id=hit_id(line.id, payload) + "~part" * (text != payload["text"]),
            text=text,
            tokens=0,
            score=0,
            n=payload["position"] if own else None,
            place=line.id % (STEP << 32),
            session=payload["source"][:8],
            partial=payload["partial"] or (own and (text != payload["text"] or CREDENTIAL in text or CARD in text)),
            unanswered=line.unanswered and not own,  # This session's newest messages are not in the index yet.
            at=said_at(payload),
            speaker=payload["name"] or payload["voice"],
        )
    )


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
