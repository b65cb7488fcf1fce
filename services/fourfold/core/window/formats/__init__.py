"""The message formats, a module each. All other code reaches them through `format_named`."""

import re
from collections.abc import Sequence
from typing import Protocol

from fourfold.core.window.formats import anthropic, openai, responses
from fourfold.core.window.models import ModelTraits
from fourfold_schemas.base import Format, Json, Role
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Prompt
from fourfold_schemas.policy import OwnTool, Policy
from fourfold_schemas.window import Part, Window


class MessageFormat(Protocol):
    """How one provider's messages are read into the internal form, and how a window is written in its own."""

    TOOL_NAME: re.Pattern[str]
    NOT_IN_CALL_ID: re.Pattern[str] | None
    MAX_TOOLS: int | None
    PLACES_SYSTEM: bool
    """A system message may stand only after the user's turn, and before the assistant's."""
    REASONING_FIELDS: tuple[str, ...]
    """Fields of a reply that the model reads again."""
    DEFERS_TOOLS: bool
    """Tools that are not on offer can be declared, to be loaded later."""
    EDITS_CONTEXT: bool
    """The provider can clear and summarise on its side."""
    HAS_BARE_SYSTEM: bool
    """A system message may have settings and no content."""

    def check(self, message: Json, path: str) -> None:
        """Raises `FourfoldError` for a message that is not in this format."""

    def read_role(self, message: Json) -> Role: ...

    def read_blocks(self, message: Json) -> list[Json]: ...

    def read_natives(self, message: Json) -> list[Json]:
        """The format's own form of the message's last blocks, such as its calls, where the blocks lose something."""

    def read_extra(self, message: Json) -> Json:
        """The message's other fields, which only this format can send."""

    def write_tool(self, tool: Json) -> Json:
        """A tool of any format."""

    def write_own_tool(self, own: OwnTool, definition: Json) -> Json: ...

    def takes_own_tools(self, model: ModelTraits, beside_others: bool) -> bool:
        """Whether the model accepts Fourfold's tools, in a request that has the caller's or has none."""

    def write_request(
        self, prompt: Prompt, tools: Sequence[Json], messages: Sequence[Sequence[Part]], policy: Policy, window: Window
    ) -> Json:
        """`messages` are the window's parts. What it writes for a layout that has been released may never change."""


FORMATS: dict[Format, MessageFormat] = {"anthropic": anthropic, "openai": openai, "responses": responses}


def format_named(name: Format) -> MessageFormat:
    if name not in FORMATS:
        raise FourfoldError.of("invalid_request", f"This release reads only {', '.join(FORMATS)}.", "format")
    return FORMATS[name]
