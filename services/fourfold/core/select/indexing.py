"""What each entry of the log means for the index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fourfold.core.ports import Index
from fourfold.core.select import history, passages
from fourfold.core.select.labels import collection_shelf, family_label, history_shelf, source_label
from fourfold.core.select.payloads import MessagePayload, payloads_of
from fourfold.core.select.pieces import Piece, point_id
from fourfold.core.window.content import block_text
from fourfold.core.window.intake import blocks_of
from fourfold_schemas.blocks import CallBlock, ResultBlock, TextBlock
from fourfold_schemas.documents import Document
from fourfold_schemas.messages import Message
from fourfold_schemas.subjects import Key

_LABELS = {CallBlock.TYPE: "tool call", ResultBlock.TYPE: "tool result"}


@dataclass(frozen=True, slots=True)
class IndexUpdate:
    source: str
    replaces: bool = False
    """What the source had in the index goes first."""
    shelf: str = ""
    pieces: Iterable[Piece[Any]] = ()
    """Lazy, since cutting a long text is work for a thread."""
    usual_terms: int = 0


def spoken(message: Message) -> str:
    """What a person or the assistant wrote. An agent harness's reminders are neither."""
    texts = (block["text"] for block in blocks_of(message) if TextBlock.matches(block))
    return "" if message.role == "system" else "\n".join(t for t in texts if not t.startswith("<system-reminder>"))


def of_messages(log: Key, scope: str | None, messages: Sequence[Message], index: Index) -> IndexUpdate:
    source, kin = source_label(log), family_label(log)

    def pieces() -> Iterator[Piece[MessagePayload]]:
        previous = point_id(source, messages[0].n - 1)
        before = payloads_of(index, MessagePayload, [previous]).get(previous)
        for message in messages:
            for piece in history.pieces(source, _said(message), before):
                before = piece.payload
                piece.payload["family"] = kin
                yield piece

    return IndexUpdate(source, False, history_shelf(log, scope), pieces() if messages else (), history.USUAL_TERMS)


def of_document(log: Key, seq: int, document: Document) -> IndexUpdate:
    source = source_label(log)
    pieces = passages.pieces(source, document, log.path, seq)
    return IndexUpdate(source, True, collection_shelf(log.tenant, log.owner), pieces, passages.USUAL_TERMS)


def _said(message: Message) -> history.MessageText:
    others = [block for block in blocks_of(message) if not TextBlock.matches(block)]
    material = [(_LABELS.get(block["type"], "attachment"), block_text(block)) for block in others]
    return history.MessageText(message.n, message.role, message.name or "", message.at, spoken(message), material)
