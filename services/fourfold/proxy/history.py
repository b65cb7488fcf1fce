"""A client's history as hashes. Whatever a client may change without meaning anything by it is left out of them."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

from fourfold.core.window.content import as_blocks
from fourfold.proxy.passing import TAIL
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, TextBlock, ThinkingBlock

LOOKBACK = 128
"""A request may add this many messages and still continue its session."""


def fingerprint(*values: Any) -> str:
    return hashlib.sha256(_encoded(values)).hexdigest()[:32]


def prefixes(
    seed: str, messages: Sequence[Json], tails: Mapping[str, Sequence[Json]]
) -> tuple[dict[int, str], dict[str, str]]:
    """The hash of `messages[:length]` by length: of the first message, and of the latest prefixes.

    With them comes the hash of the whole history with each of `tails` in place of its own.
    """
    running, hashes, others = hashlib.sha256(seed.encode()), {}, {}
    for length, message in enumerate(messages, 1):
        if length == max(1, len(messages) - TAIL + 1):
            for name, tail in tails.items():
                other = running.copy()
                other.update(b"".join(_encoded(_bare(message)) for message in tail))
                others[name] = other.hexdigest()[:32]
        running.update(_encoded(_bare(message)))
        if length == 1 or length >= len(messages) - LOOKBACK:
            hashes[length] = running.hexdigest()[:32]
    return hashes, others


def prompt_print(system: Any, tools: Iterable[Json]) -> str:
    return fingerprint(_content(system), [_without_noise(tool) for tool in tools])


def reply_print(content: Any) -> str:
    """What a reply says and calls. It survives a client that joins text blocks, or drops thinking or other fields."""
    blocks = as_blocks(content)
    words = "".join("".join(block["text"].split()) for block in blocks if TextBlock.matches(block))
    return fingerprint(words, [(call.id, call.name) for call in CallBlock.among(blocks)])


def thinking_print(content: Any) -> str:
    """Empty for a reply that has no thinking."""
    seals = [thought.seal or None for thought in ThinkingBlock.among(as_blocks(content))]
    return fingerprint(seals) if seals else ""


def _bare(item: Json) -> Json:
    """A message or a block, with string content as one text block."""
    item = _without_noise(item)
    if item.get("type") == "input_text":
        item["type"] = TextBlock.TYPE
    if "content" in item:
        item["content"] = _content(item["content"])
    return item


def _without_noise(item: Json) -> Json:
    return {key: value for key, value in item.items() if value is not None and key != "cache_control"}


def _content(content: Any) -> Any:
    if isinstance(content, str):
        return as_blocks(content)
    return (
        [_bare(item) if isinstance(item, dict) else item for item in content] if isinstance(content, list) else content
    )


def _encoded(value: Any) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except TypeError:  # An integer of more than 64 bits.
        return json.dumps(value, sort_keys=True).encode()
