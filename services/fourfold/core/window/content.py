"""Reading and pricing content blocks."""

from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any

from pydantic_core import to_json

from fourfold.core.text.tokens import count
from fourfold.core.window.media import media_tokens, medium_of
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import BrowserStateBlock, CallBlock, ResultBlock, TextBlock, ThinkingBlock
from fourfold_schemas.messages import Message
from fourfold_schemas.window import Part, PartKind

_TOKENS = attrgetter("tokens")
BLOCK_OVERHEAD = 3
SEALED_CHARACTERS_PER_TOKEN = 5
"""Thinking and search results come back encrypted in base64, and are billed as the text within."""


def compact_json(value: Any) -> str:
    return to_json(value).decode()


def text_block(text: str) -> Json:
    return {"type": "text", "text": text}


def as_blocks(content: str | Iterable[Json] | None) -> list[Json]:
    return [text_block(content)] if isinstance(content, str) else list(content or ())


def leaves(value: Any) -> Iterator[str]:
    """Every scalar in a JSON value, as text."""
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield str(value)


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys(item)


def inner(block: Json) -> list[Json]:
    """The blocks inside a block."""
    match block.get("type"):
        case ResultBlock.TYPE | "search_result":
            return as_blocks(block.get("content"))
        case "document" if block["source"]["type"] in ("text", "content"):
            return as_blocks(block["source"].get("data") or block["source"].get("content"))
    return []


def media_in(block: Json) -> list[Json]:
    """The images, PDFs and audio that a block is or holds."""
    return [block] if medium_of(block) else [item for held in inner(block) for item in media_in(held)]


def block_text(block: Json) -> str:
    """What a block says. Media, thinking and unknown blocks say nothing."""
    match block.get("type"):
        case "text":
            return str(block["text"])
        case CallBlock.TYPE:
            call = CallBlock(block)
            return "\n".join([call.name, *leaves(call.input)])
    return "\n".join(map(block_text, inner(block)))


def block_tokens(block: Json) -> int:
    """Raw tokens of a block, framing included."""
    return count(block_text(block)) + _unspoken_tokens(block) + BLOCK_OVERHEAD


def _unspoken_tokens(block: Json) -> int:
    """What a block costs beyond its `block_text`."""
    if (price := media_tokens(block)) is not None:
        return price
    match block.get("type"):
        case None:
            return 0
        case "text":
            return json_tokens(block["citations"]) if block.get("citations") else 0
        case CallBlock.TYPE:
            return count(" ".join(_keys(CallBlock(block).input)))
        case ResultBlock.TYPE:
            return sum(map(_unspoken_tokens, inner(block)))
        case "document" | "search_result":
            labels = (block.get(field) for field in ("title", "context", "source"))
            spoken = " ".join(label for label in labels if isinstance(label, str))
            return count(spoken) + sum(map(_unspoken_tokens, inner(block)))
        case _ if ThinkingBlock.matches(block):
            thought = ThinkingBlock(block)
            return max(count(thought.text), len(thought.seal) // SEALED_CHARACTERS_PER_TOKEN)
    return json_tokens(block)


def json_tokens(value: Any) -> int:
    """Raw tokens of JSON that a provider wrote. Media and ciphertext within it cost what they stand for."""
    hidden = 0

    def readable(item: Any) -> Any:
        nonlocal hidden
        if isinstance(item, list):
            return list(map(readable, item))
        if not isinstance(item, dict):
            return item
        if (price := media_tokens(item)) is not None:
            hidden += price
            return None
        sealed = {key for key, held in item.items() if isinstance(held, str) and _is_sealed(key, item)}
        hidden += sum(len(item[key]) for key in sealed) // SEALED_CHARACTERS_PER_TOKEN
        return {key: readable(held) for key, held in item.items() if key not in sealed and key != "cited_text"}

    return count(compact_json(readable(value))) + hidden


def _is_sealed(key: str, item: Json) -> bool:
    return (
        key.startswith("encrypted_") or key == "signature" or (key == "data" and "encrypted" in str(item.get("type")))
    )


def added(kind: PartKind, n: int, text: str, sources: tuple[str, ...] = ()) -> Part:
    """Text of Fourfold's own, on the user's side of message `n`."""
    block = text_block(text)
    return Part(role="user", kind=kind, n=n, block=block, tokens=block_tokens(block), sources=sources)


def recast(part: Part, kind: PartKind, block: Json) -> Part:
    """`part` with another block in its place. A call keeps the fields that it was published with."""
    unseen = not part.tokens and part.type == block.get("type")
    changes = {"kind": kind, "block": block, "tokens": 0 if unseen else block_tokens(block), "measured": False}
    native = _without_arguments(part.native) if part.native and CallBlock.matches(block) else None
    return part.model_copy(update=changes | {"native": native, "altered": native is not None})


def _without_arguments(native: Json) -> Json:
    return {
        key: _without_arguments(value) if key in ("function", "custom") and isinstance(value, dict) else value
        for key, value in native.items()
        if key not in ("arguments", "input")
    }


def reworded(part: Part, kind: PartKind, text: str) -> Part:
    """`part` saying `text` instead. A tool result stays a result of the same call, with the browser's state."""
    if not part.is_result:
        return recast(part, kind, text_block(text))
    kept = [block for block in inner(part.block) if BrowserStateBlock.matches(block)]
    return recast(part, kind, part.block | {"content": [text_block(text), *kept] if kept else text})


def total(parts: Iterable[Part]) -> int:
    return sum(map(_TOKENS, parts))


def published_total(messages: Iterable[Message]) -> int:
    """Raw tokens of stored messages, before anything is cut from them."""
    return sum(sum(message.tokens) for message in messages)


def unmarked(block: Json) -> Json:
    """A block without its cache breakpoints. Those of stored messages would pile up past the provider's limit."""
    if ResultBlock.matches(block) and isinstance(block.get("content"), list):
        block = block | {"content": [unmarked(item) for item in block["content"]]}
    return {key: value for key, value in block.items() if key != "cache_control"}


def system_blocks(system: str | list[Json] | None, preamble: Sequence[Json]) -> list[Json]:
    blocks = [block for content in (system, *(m["content"] for m in preamble)) for block in as_blocks(content)]
    return [block for block in blocks if not TextBlock.matches(block) or block["text"].strip()]
