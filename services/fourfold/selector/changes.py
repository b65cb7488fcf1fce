"""What each entry of the log means for the index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from fourfold.search.index import Index, Payload, key
from fourfold.selector import history, passages
from fourfold.selector.pieces import Piece, point_id
from fourfold.window.blocks import block_text
from fourfold.window.intake import blocks_of
from fourfold_schemas.branches import family
from fourfold_schemas.documents import Document
from fourfold_schemas.messages import Message
from fourfold_schemas.subjects import Key

_LABELS = {"tool_use": "tool call", "tool_result": "tool result"}


@dataclass(frozen=True, slots=True)
class Change:
    source: str
    replaces: bool = False
    """What the source had in the index goes first."""
    shelf: str = ""
    pieces: Iterable[Piece] = ()
    """Lazy, since cutting a long text is work for a thread."""
    usual_terms: int = 0


def owner_label(tenant: str, owner: str) -> str:
    return key(tenant, owner)


def source_label(log: Key) -> str:
    return key(log.path)


def family_label(log: Key) -> str:
    return key(log.tenant, log.owner, "family", family(log.name))


def history_shelf(log: Key, scope: str | None) -> str:
    return key(log.tenant, log.owner, "history", scope)


def collection_shelf(tenant: str, owner: str) -> str:
    return key(tenant, owner, "passages")


def spoken(message: Message) -> str:
    """What a person or the assistant wrote. An agent harness's reminders are neither."""
    texts = (block["text"] for block in blocks_of(message) if block["type"] == "text")
    return "" if message.role == "system" else "\n".join(t for t in texts if not t.startswith("<system-reminder>"))


def of_messages(log: Key, scope: str | None, messages: Sequence[Message], index: Index) -> Change:
    source, kin = source_label(log), family_label(log)

    def pieces() -> Iterator[Piece]:
        previous = point_id(source, messages[0].n - 1)
        before: Payload | None = index.payloads([previous]).get(previous)
        for message in messages:
            for piece in history.pieces(source, _said(message), before):
                before = piece.payload
                piece.payload["family"] = kin
                yield piece

    return Change(source, False, history_shelf(log, scope), pieces() if messages else (), history.USUAL_TERMS)


def of_document(log: Key, seq: int, document: Document) -> Change:
    source = source_label(log)
    pieces = passages.pieces(source, document, {"log": log.path, "seq": seq})
    return Change(source, True, collection_shelf(log.tenant, log.owner), pieces, passages.USUAL_TERMS)


def _said(message: Message) -> history.Said:
    others = [block for block in blocks_of(message) if block["type"] != "text"]
    material = [(_LABELS.get(block["type"], "attachment"), block_text(block)) for block in others]
    return history.Said(message.n, message.role, message.name or "", message.at, spoken(message), material)
