"""Deferred tools are outside the context, the cache and any signature until a block loads them."""

from fourfold.core.window.content import inner, system_blocks, unmarked
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ToolChangeBlock, ToolReferenceBlock
from fourfold_schemas.log import Prompt, State


def loaded_by(block: Json) -> list[str]:
    """The names of the declared tools that a block loads."""
    match block:
        case {"type": ToolChangeBlock.ADDITION}:
            return [name] if (name := ToolChangeBlock(block).tool_name) else []
        case {"content": {"tool_references": list(found)}}:  # The provider's own search.
            references = [item for item in found if isinstance(item, dict)]
        case {"content": list()}:
            references = inner(block)
        case _:
            return []
    return [reference.tool_name for reference in ToolReferenceBlock.among(references)]


def reads_the_same(state: State, prompt: Prompt) -> bool:
    """Whether the model would read the window under `prompt` just as it did under the session's."""
    loaded = {name for part in state.window.parts for name in loaded_by(part.block)}

    def read(prompt: Prompt) -> list[Json]:
        tools = [tool for tool in prompt.tools if not tool.get("defer_loading")]
        late = [tool for tool in prompt.tools if tool.get("defer_loading") and str(tool.get("name")) in loaded]
        late.sort(key=lambda tool: str(tool["name"]))
        return [unmarked(item) for item in (*system_blocks(prompt.system, prompt.preamble), *tools, *late)]

    return read(prompt) == read(state.prompt)
