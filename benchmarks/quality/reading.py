"""An Anthropic request as the model reads it. It borrows only the tokenizer, so that Fourfold is not its own judge."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from fourfold.core.text import tokens
from fourfold_schemas.base import Json

_PER_BLOCK = 3
_QUOTED_SHARE = 0.8

count = lru_cache(maxsize=200_000)(tokens.count)


def blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def calls(message: Json) -> list[Json]:
    return [block for block in blocks(message["content"]) if block["type"] == "tool_use"]


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield str(value)


def _block_text(block: Json) -> str:
    match block["type"]:
        case "text":
            return block["text"]
        case "tool_use":
            return "\n".join([block["name"], *leaves(block["input"])])
        case "tool_result" | "search_result":
            return text_of([{"content": block.get("content")}])
        case "document":
            return block["source"].get("data") or text_of([{"content": block["source"].get("content")}])
    return ""


def text_of(messages: list[Json]) -> str:
    return "\n".join(_block_text(block) for message in messages for block in blocks(message["content"]))


def _with_prompt(request: Json) -> list[Json]:
    return [{"role": "system", "content": request.get("system")}, *request["messages"]]


def visible(request: Json) -> str:
    return text_of(_with_prompt(request))


def segments(request: Json) -> Iterator[tuple[str, int]]:
    """Each tool and block in the prompt cache's order, with its tokens."""
    for tool in request.get("tools") or ():
        text = json.dumps({key: value for key, value in tool.items() if key != "cache_control"}, separators=(",", ":"))
        yield text, 0 if tool.get("defer_loading") else count(text)
    for message in _with_prompt(request):
        for block in blocks(message["content"]):
            text = _block_text(block)
            yield f"{message['role']} {block['type']} {text}", count(text) + _PER_BLOCK


def size(request: Json) -> int:
    return sum(length for _, length in segments(request))


def offered_tools(request: Json) -> set[str]:
    return {tool["name"] for tool in request.get("tools") or () if not tool.get("defer_loading")}


def words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())


def quotes(window: str, passage: str) -> bool:
    """Whether the window holds four fifths of the passage's runs of three words."""
    held, wanted = f" {' '.join(words(window))} ", words(passage)
    if not wanted:
        return passage in window
    runs = [" ".join(wanted[at : at + 3]) for at in range(max(1, len(wanted) - 2))]
    return sum(f" {run} " in held for run in runs) >= _QUOTED_SHARE * len(runs)
