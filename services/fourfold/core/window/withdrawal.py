"""Taking messages out of a window, or out of a stored message, so that what is left is still a valid request."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from fourfold.core.window.carry import without
from fourfold.core.window.content import (
    block_text,
    block_tokens,
    inner,
    published_total,
    recast,
    reworded,
    text_block,
    total,
)
from fourfold.core.window.formats import responses_items
from fourfold.core.window.intake import blocks_of, published_blocks
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import BrowserStateBlock, CallBlock, ItemBlock, ResultBlock
from fourfold_schemas.log import Restart, State, Withdrawn
from fourfold_schemas.messages import Message
from fourfold_schemas.numbers import Numbers
from fourfold_schemas.window import Part, Window

ERASED, FORGOTTEN = "[This message was erased.]", "[Forgotten at the user's request.]"
_STRUCTURE = (
    "role",
    "at",
    "type",
    "id",
    "call_id",
    "tool_call_id",
    "tool_use_id",
    "is_error",
    "status",
    "caller",
    "toolset_name",
)
"""The fields of a message or a block that hold it in place, and say nothing."""


def is_reply(message: Message) -> bool:
    """Whether the assistant ends its turn with this message."""
    blocks = blocks_of(message) if message.role == "assistant" else None
    return blocks is not None and not (CallBlock.among(blocks) or ItemBlock.among(blocks))


def blanked(message: Message, text: str) -> Message:
    """The message saying only `text`. Its calls and results stay paired, and its references keep their places."""
    is_item = message.format == "responses" and not responses_items.is_message(message.published)
    published = (responses_items.blank if is_item else _blank)(message.published, text)
    tokens = tuple(map(block_tokens, published_blocks(published, message.format)))
    return message.model_copy(update={"published": published, "tokens": tokens})


def _blank(item: Json, text: str) -> Json:
    kept: Json = {name: item[name] for name in _STRUCTURE if name in item}
    if CallBlock.matches(item):
        return kept | {"name": item["name"], "input": {}}
    if ResultBlock.matches(item):
        only_state = "toolset_name" in item and all(map(BrowserStateBlock.matches, inner(item)))
        return kept | {"content": text} | ({"is_error": True} if only_state else {})  # Only a failure may lack it.
    if isinstance(function := item.get("function"), dict):
        return kept | {"function": {"name": function["name"], "arguments": "{}"}}
    if "role" not in item:
        return text_block(text)
    if calls := item.get("tool_calls"):
        kept["tool_calls"] = [_blank(call, text) for call in calls if call.get("function")]
    content = item.get("content")
    return kept | {"content": [_blank(block, text) for block in content] if isinstance(content, list) else text}


def blanked_parts(parts: Iterable[Part], texts: Mapping[int, str]) -> Iterator[Part]:
    """The parts, with each message in `texts` saying only its text there. What was attached to it stays."""
    said: set[int] = set()
    for part in parts:
        if part.n in texts and not part.block:
            continue  # A reply's reasoning, or a system message's settings.
        if part.n not in texts or part.ref is None:
            yield part
        elif part.is_call:
            block = _blank(part.block, "")
            yield recast(part, part.kind, block).model_copy(update={"extra": None, "native": None, "quotes": ()})
        elif part.is_result or part.n not in said:
            said.update(() if part.is_result else (part.n,))
            block = _blank(part.block, texts[part.n])
            plain = recast(part, "answer" if part.kind == "answer" else "message", block)
            yield plain.model_copy(update={"extra": None, "pin": False, "sources": (), "quotes": ()})


def window_without(window: Window, texts: Mapping[int, str], reason: str) -> Window:
    """The compressor puts the record back from the carry, and the selector whatever may still be recalled."""
    first = min(texts)
    kept = (
        reworded(part, "answer", "[Left out, as it may quote a removed message. Ask again.]")
        if part.kind == "answer" and part.n > first and part.n not in texts
        else part
        for part in window.parts
        if part.kind not in ("note", "recalled")
    )
    parts, carry = tuple(blanked_parts(kept, texts)), without(window.carry, texts)
    return window.model_copy(update={"parts": parts, "carry": carry, "stale": reason})


def after_withdrawal(state: State, event: Withdrawn) -> State:
    text = ERASED if event.cause == "erased" else FORGOTTEN
    texts = {n: event.rest.get(n, text) for n in event.numbers.each()}
    changes: dict[str, Any] = {
        "window": window_without(state.window, texts, f"a message was {event.cause}"),
        "pending": _pending(state.pending, texts),
        "ahead": None,
        "withdrawn": state.withdrawn | event.numbers,
        "forgetting": state.forgetting or event.unanswered,
    }
    if event.scratchpad is not None:
        changes["setup"] = state.setup.model_copy(update={"scratchpad": event.scratchpad})
    return state.model_copy(update=changes)


def afresh(state: State, messages: Iterable[Message]) -> Restart:
    """An empty window, for messages that stand for all before them. Those stay in reach of recall and references."""
    window = state.window
    outside = window.outside + total(window.parts) + published_total(state.pending)
    held = {block_text(part.block) for part in window.parts if part.ref} | {""}
    repeated = Numbers.of(one.n for one in messages if held.issuperset(map(block_text, blocks_of(one))))
    stale = "the client compacted its history"
    return Restart(window=Window(frame=window.frame, outside=outside, stale=stale, sent=window.sent), repeated=repeated)


def rewound(then: State, now: State) -> Restart:
    """The session as it was `then`, less whatever has been withdrawn since."""
    window, since = then.window, Numbers.of(n for n in now.withdrawn.each() if n <= then.messages)
    texts = {n: FORGOTTEN for n in since.each() if not then.withdrawn.has(n)}
    if texts:
        window = window_without(window, texts, "a message was removed")
    if (then.prompt, then.setup.format) != (now.prompt, now.setup.format):
        window = window.model_copy(update={"stale": "the system prompt, tools or format changed"})
    return Restart(window=window, pending=_pending(then.pending, texts))


def _pending(messages: Iterable[Message], texts: Mapping[int, str]) -> tuple[Message, ...]:
    return tuple(blanked(one, texts[one.n]) if one.n in texts else one for one in messages)
