"""Items of OpenAI's Responses API. Fourfold takes them as they are, once they are known to be a whole history."""

from typing import Any

from fourfold.cli.histories.shared import Say, refusal
from fourfold.core.window.formats.responses import read_blocks, read_role
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock

_ITEMS = ("reasoning", "compaction", "compaction_trigger", "program", "item_reference")
_PARTS = ("input_text", "output_text", "input_image", "input_file")


def _is_item(value: Any) -> bool:
    kind = value.get("type") if isinstance(value, dict) and "role" not in value else None
    return isinstance(kind, str) and (kind in _ITEMS or kind.startswith("mcp_") or kind.endswith(("_call", "_output")))


def recognises(values: list[Any]) -> bool:
    contents = (value.get("content") for value in values if isinstance(value, dict))
    parts = (part for content in contents if isinstance(content, list) for part in content if isinstance(part, dict))
    return any(map(_is_item, values)) or any(part.get("type") in _PARTS for part in parts)


def read(values: list[Any], say: Say) -> Json:
    for place, value in enumerate(values, 1):
        if not (_is_item(value) or (isinstance(value, dict) and "role" in value)):
            raise refusal(f"Item {place} is no Responses item, though others in the file are.")
        if value.get("type") == "item_reference":
            raise refusal(f"Item {place} is an item_reference, whose content only OpenAI has. Save the item itself.")
    return {"messages": values, "format": "responses"}


def check_order(items: list[Json]) -> None:
    """OpenAI lists items newest first unless it is asked not to. `items` are well formed."""
    blocks = [block for item in items for block in read_blocks(item)]
    calls = {CallBlock(block).id: at for at, block in reversed(list(enumerate(blocks))) if CallBlock.matches(block)}
    early = any(calls.get(ResultBlock(b).call_id, 0) > at for at, b in enumerate(blocks) if ResultBlock.matches(b))
    listed = all("id" in item for item in items)
    if early or (listed and read_role(items[0]) == "assistant" != read_role(items[-1])):
        raise refusal('The items seem to be newest first. List them again with order="asc".')
