"""What each entry of the log means for the index."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fourfold.core.ports import Index
from fourfold.core.select import message_points, passages
from fourfold.core.select.labels import collection_shelf, family_label, history_shelf, source_label
from fourfold.core.select.message_points import CALL, ERROR, PASTED, RESULT, Enclosure, MessageText
from fourfold.core.select.payloads import MessagePayload, payloads_of
from fourfold.core.select.pieces import Piece, point_id
from fourfold.core.window.content import block_text
from fourfold.core.window.intake import blocks_of
from fourfold.core.window.speakers import Span, said_in, spans
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock, TextBlock
from fourfold_schemas.documents import MAX_CHARACTERS, Document
from fourfold_schemas.messages import Message
from fourfold_schemas.subjects import Key

_PASTE = "[pasted]"
_OURS = "fourfold_"
_PASSING = ("fourfold_", "system")
"""Tags of a harness whose text is about one moment, or is a copy of what we attached."""


@dataclass(frozen=True, slots=True)
class IndexUpdate:
    source: str
    replaces: bool = False
    """What the source had in the index goes first."""
    shelf: str = ""
    pieces: Iterable[Piece[Any]] = ()
    """Lazy, since cutting a long text is work for a thread."""
    usual_terms: int = 0


def of_messages(log: Key, scope: str | None, messages: Sequence[Message], index: Index) -> IndexUpdate:
    source, kin, unread = source_label(log), family_label(log), [messages]

    def pieces() -> Iterator[Piece[MessagePayload]]:
        previous = point_id(source, unread[0][0].n - 1)
        before = payloads_of(index, MessagePayload, [previous]).get(previous)
        question = before["text"] if before and before["voice"] == "assistant" else ""
        # A large import takes minutes to embed. Its texts are a fraction of its messages, so only those are held.
        texts = deque(_texts(unread.pop(), before["name"] if before else ""))
        while texts:
            said = texts.popleft()
            for piece in message_points.pieces(source, said, before, question):
                before = piece.payload
                piece.payload["family"] = kin
                yield piece
            question = said.text if said.role == "assistant" else ""

    shelf = history_shelf(log, scope)
    return IndexUpdate(source, False, shelf, pieces() if messages else (), message_points.USUAL_TERMS)


def _texts(messages: Iterable[Message], label: str) -> Iterator[MessageText]:
    """`label` is that of the last thing that the message before them enclosed."""
    for message in messages:
        yield (said := _said(message, after_result=label in (RESULT, ERROR)))
        label = next((one.label for one in reversed(said.enclosures) if one.call or one.text.strip()), "")


def of_document(log: Key, seq: int, document: Document) -> IndexUpdate:
    source = source_label(log)
    pieces = passages.pieces(source, document, log.path, seq)
    return IndexUpdate(source, True, collection_shelf(log.tenant, log.owner), pieces, passages.USUAL_TERMS)


def _said(message: Message, after_result: bool) -> MessageText:
    blocks = blocks_of(message)
    enclosed = [_enclosure(block) for block in blocks if not TextBlock.matches(block)]
    after_result = after_result or any(map(ResultBlock.matches, blocks))
    texts = TextBlock.among(blocks) if message.role == "user" else ()
    voices = [span for block in texts for span in spans(block.text, after_result=after_result)]
    for span in voices:
        if span.voice == "pasted":
            enclosed.append(Enclosure(PASTED, span.text))
        elif span.voice == "harness" and not (span.is_standing or span.tag.startswith(_PASSING)):
            enclosed.append(Enclosure("harness", span.text))
    words = _typed(voices) if message.role == "user" else said_in(message)
    # No more of a block is searched than a document may have.
    words, enclosed = words[:MAX_CHARACTERS], [one._replace(text=one.text[:MAX_CHARACTERS]) for one in enclosed]
    dated = message.published.get("at") is not None
    return MessageText(message.n, message.role, message.name or "", message.at, words, enclosed, dated)


def _typed(voices: Sequence[Span]) -> str:
    """The person's own words, with a mark where they pasted something."""
    said = [span.text.strip() if span.voice == "person" else _PASTE for span in voices if span.voice != "harness"]
    return "\n".join(said) if set(said) - {_PASTE} else ""


def _enclosure(block: Json) -> Enclosure:
    if CallBlock.matches(block):
        call = CallBlock(block)
        if call.name.startswith(_OURS):
            return Enclosure(CALL, "")
        return Enclosure(CALL, f"{call.name}({', '.join(_arguments(call.input))})", call.id)
    if ResultBlock.matches(block):
        result = ResultBlock(block)
        return Enclosure(ERROR if result.is_error else RESULT, block_text(block), result.call_id)
    return Enclosure("attachment", block_text(block))


def _arguments(value: object, name: str = "") -> Iterator[str]:
    """Each value after its name, which also tells a password from any other word. Nothing is escaped."""
    if isinstance(value, dict):
        yield from (text for key, inner in value.items() for text in _arguments(inner, key))
    elif isinstance(value, list):
        yield from (text for inner in value for text in _arguments(inner, name))
    else:
        yield f'{name}: "{value}"' if isinstance(value, str) else f"{name}: {value}"
