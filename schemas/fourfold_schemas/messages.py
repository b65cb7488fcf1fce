"""Messages, as callers publish them and as the log keeps them."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, ConfigDict, Field, StrictBool, TypeAdapter, WrapValidator

from fourfold_schemas.base import Format, Frozen, GivenTime, Id, Json, Plentiful, Role, Time
from fourfold_schemas.blocks import CallBlock, ResultBlock


class Shape(Frozen):
    """The fields that Fourfold reads from provider content. The rest pass through."""

    model_config = ConfigDict(extra="allow")


class BlockShape(Shape):
    """A content block of either provider, of a known type or not."""

    type: str


def _check_block(block: Json) -> Json:
    kind = block.get("type")
    (_SHAPES.get(kind, BlockShape) if isinstance(kind, str) else BlockShape).model_validate(block)
    return block


def _check_content(content: Any, _: Any) -> Any:
    """Check blocks outside the union, so that an error names the block and not the union's branch."""
    return content if content is None or isinstance(content, str) else _BLOCKS.validate_python(content)


Block = Annotated[Json, AfterValidator(_check_block)]
Content = Annotated[
    str | list[Json] | None, WrapValidator(_check_content, json_schema_input_type=str | list[BlockShape] | None)
]
_BLOCKS = TypeAdapter(list[Block], config=ConfigDict(defer_build=True))


class TextShape(Shape):
    text: str


class CallShape(Shape):
    id: str
    name: str = Field(min_length=1)
    input: Json


class ResultShape(Shape):
    tool_use_id: str
    content: Content = None


class SourceShape(Shape):
    type: str
    data: str = ""
    content: Content = None


class MediaShape(Shape):
    source: SourceShape


class SearchResultShape(Shape):
    content: Content


class UrlShape(Shape):
    url: str


class ImageUrlShape(Shape):
    image_url: UrlShape


class FileDataShape(Shape):
    file_data: str = ""


class FileShape(Shape):
    file: FileDataShape


_SHAPES: dict[str, type[Shape]] = {
    "text": TextShape,
    CallBlock.TYPE: CallShape,
    ResultBlock.TYPE: ResultShape,
    "image": MediaShape,
    "document": MediaShape,
    "search_result": SearchResultShape,
    "image_url": ImageUrlShape,
    "file": FileShape,
}


class FunctionShape(Shape):
    name: str = Field(min_length=1)
    arguments: str = ""


class ToolCallShape(Shape):
    id: str
    function: FunctionShape | None = None


class MessageShape(Shape):
    """An Anthropic Messages or OpenAI Chat Completions message, with three optional fields of Fourfold's."""

    role: Literal["user", "assistant", "system", "developer", "tool"]
    content: Content = None
    tool_calls: list[ToolCallShape] | None = None
    tool_call_id: str | None = None
    refusal: str | None = None
    at: GivenTime | None = None
    """When it was written. By default, when it arrived."""
    name: Id | None = None
    """Who wrote it."""
    pin: StrictBool | None = None
    """Keep it in every window."""


class ItemShape(Shape):
    """An item of the Responses format that has no role, such as a call, its output or reasoning."""

    type: str
    at: GivenTime | None = None
    pin: StrictBool | None = None


ROLES: dict[str, Role] = {
    "user": "user",
    "tool": "user",
    "assistant": "assistant",
    "system": "system",
    "developer": "system",
}
"""Published roles in the internal form."""


def check_published(message: Any) -> Any:
    is_item = isinstance(message, dict) and "role" not in message and message.get("type") not in (None, "message")
    (ItemShape if is_item else MessageShape).model_validate(message)
    return message


Published = Annotated[
    Json, WrapValidator(lambda message, _: check_published(message), json_schema_input_type=MessageShape | ItemShape)
]
"""A message that has the shape, exactly as it came."""


class Message(Plentiful):
    """A published message in the log."""

    n: int
    """Its place in the session, from 1. The reference `m<n>` reads it back."""
    role: Role
    """Tool results count as `user`, as they do in the Messages API."""
    at: Time
    format: Format
    published: Json
    tokens: tuple[int, ...]
    """Raw tokens of each block, counted once."""
    preamble: bool = False
    """A system message that opened the session, and so became its system prompt."""

    @property
    def name(self) -> str | None:
        return self.published.get("name") if "role" in self.published else None


class Transcript(Frozen):
    """One page of a session's messages, as they were published."""

    messages: list[Json]
    next: int | None
    """Pass this as `after` for the next page. Null on the last one."""


class Referenced(Frozen):
    """What a reference stands for."""

    blocks: list[Json]
    text: str
