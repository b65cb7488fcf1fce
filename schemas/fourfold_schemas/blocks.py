"""Typed views of the content blocks that Fourfold reads. A view wraps the JSON, so unknown fields pass through."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Final, Self

from fourfold_schemas.base import Json


@dataclass(slots=True)
class BlockView:
    TYPES: ClassVar[tuple[str, ...]]

    raw: Json

    @classmethod
    def matches(cls, block: Json) -> bool:
        return block.get("type") in cls.TYPES

    @classmethod
    def among(cls, blocks: Iterable[Json]) -> list[Self]:
        return [cls(block) for block in blocks if cls.matches(block)]


class TextBlock(BlockView):
    TYPE: Final = "text"
    TYPES = (TYPE,)

    @property
    def text(self) -> str:
        text: str = self.raw["text"]
        return text


class CallBlock(BlockView):
    """The model calls one of the caller's tools, or one of ours."""

    TYPE: Final = "tool_use"
    TYPES = (TYPE,)

    @classmethod
    def make(cls, id: str, name: str, input: Json) -> Json:
        return {"type": cls.TYPE, "id": id, "name": name, "input": input}

    @property
    def id(self) -> str:
        id: str = self.raw["id"]
        return id

    @property
    def name(self) -> str:
        name: str = self.raw["name"]
        return name

    @property
    def input(self) -> Json:
        input: Json = self.raw["input"]
        return input

    @property
    def runner(self) -> str | None:
        """The server call whose code made this call. None if the model made it directly."""
        caller = self.raw.get("caller")
        return str(caller["tool_id"]) if isinstance(caller, dict) and caller.get("tool_id") else None


class ResultBlock(BlockView):
    """What a call gave."""

    TYPE: Final = "tool_result"
    TYPES = (TYPE,)

    @classmethod
    def make(cls, call_id: str, content: str | list[Json] | None, is_error: bool = False) -> Json:
        block = {"type": cls.TYPE, "tool_use_id": call_id, "content": content}
        return {**block, "is_error": True} if is_error else block

    @property
    def call_id(self) -> str:
        call_id: str = self.raw["tool_use_id"]
        return call_id

    @property
    def content(self) -> str | list[Json] | None:
        return self.raw.get("content")

    @property
    def is_error(self) -> bool:
        return bool(self.raw.get("is_error"))

    @property
    def is_running(self) -> bool:
        """More results for the same call will follow."""
        return self.raw.get("status") == "running"

    def answering(self, call_id: str) -> Json:
        return self.raw | {"tool_use_id": call_id}


class ServerCallBlock(BlockView):
    """The model calls a tool that the provider runs."""

    TYPES = ("server_tool_use", "mcp_tool_use")

    @property
    def id(self) -> str:
        return str(self.raw.get("id"))

    @property
    def name(self) -> str:
        return str(self.raw.get("name"))


class ServerResultBlock(BlockView):
    """What a server call gave, in the same reply or a later one. Each tool has a type of its own."""

    TYPES = ()

    @classmethod
    def matches(cls, block: Json) -> bool:
        return str(block.get("type")).endswith("_tool_result")

    @property
    def call_id(self) -> str:
        return str(self.raw.get("tool_use_id"))


class BrowserStateBlock(BlockView):
    """Within a result, the browser's open tabs."""

    TYPES = ("browser_state",)


class ToolChangeBlock(BlockView):
    """In a system message, it offers or withdraws a tool from there on."""

    ADDITION: Final = "tool_addition"
    TYPES = (ADDITION, "tool_removal")

    @property
    def tool_name(self) -> str | None:
        """The declared tool that it refers to. None for an inline definition or an MCP server's tool."""
        tool = self.raw.get("tool")
        return str(tool.get("name")) if isinstance(tool, dict) and ToolReferenceBlock.matches(tool) else None


class ItemBlock(BlockView):
    """A Responses item that is neither a message, a call nor an output. It is sent whole or not at all."""

    TYPE: Final = "responses_item"
    TYPES = (TYPE,)

    @classmethod
    def matches(cls, block: Json) -> bool:
        return block.get("type") == cls.TYPE and isinstance(block.get("item"), dict)

    @classmethod
    def make(cls, item: Json) -> Json:
        return {"type": cls.TYPE, "item": item}

    @property
    def item(self) -> Json:
        item: Json = self.raw["item"]
        return item

    @property
    def is_reasoning(self) -> bool:
        return self.item.get("type") == "reasoning"


class ThinkingBlock(BlockView):
    TYPES = ("thinking", "redacted_thinking")

    @property
    def text(self) -> str:
        return str(self.raw.get("thinking", ""))

    @property
    def seal(self) -> str:
        """The encrypted form, which the provider checks."""
        return str(self.raw.get("signature") or self.raw.get("data") or "")


class ToolReferenceBlock(BlockView):
    """Within a result, it loads a deferred tool."""

    TYPE: Final = "tool_reference"
    TYPES = (TYPE,)

    @classmethod
    def make(cls, tool_name: str) -> Json:
        return {"type": cls.TYPE, "tool_name": tool_name}

    @property
    def tool_name(self) -> str:
        return str(self.raw.get("tool_name"))
