"""What a caller may ask of the four moves. A session remembers it, and keys merge."""

from typing import Annotated, Literal, Self

from pydantic import Field

from fourfold_schemas.base import Id, Json, Strict
from fourfold_schemas.metadata import Filter

OwnTool = Literal["recall", "find_tools", "memory", "delegate", "scratchpad"]
Tokens = Annotated[int, Field(gt=0, le=100_000_000)]


class Clearing(Strict):
    """Context editing, with the controls of Anthropic's `clear_tool_uses_20250919`."""

    trigger: Tokens | None = None
    """Clear once the window passes this many tokens. Without a trigger, old results go into the record instead."""
    trigger_tool_uses: int | None = Field(default=None, gt=0)
    """Clear once the window holds more than this many whole tool results."""
    keep: int = Field(default=3, ge=0)
    """The newest tool uses that stay whole while the budget allows."""
    clear_at_least: Tokens | None = None
    """A trigger is ignored until clearing frees this much."""
    exclude_tools: tuple[str, ...] = ("memory",)
    """Tools whose results are never cleared."""
    clear_tool_inputs: bool | tuple[str, ...] = False
    """Clear the calls' inputs too: all of them, or those of the tools named."""


class Noting(Strict):
    """When old turns are shortened into the record, and the note that a model may add to it."""

    trigger: Tokens | None = None
    """Shorten once the window passes this many tokens. By default, only when it would pass the budget."""
    tokens: Tokens = 250
    """The size that the note aims at. It is less under a tight budget."""
    instructions: str = Field(default="", max_length=8000)
    """Added to the prompt when a model writes the note."""
    by: Literal["service", "conversation"] = "service"
    """Who writes it: `FOURFOLD_MODEL`, or on a drop-in endpoint the conversation's own, at the caller's cost."""


class Policy(Strict):
    """Sizes are in the model's tokens."""

    budget: Tokens = 100_000
    """Input tokens. It is capped at the model's window less `reply_tokens`."""
    reply_tokens: int = Field(default=8000, ge=0)
    recall: Literal["user", "session", "off"] = "user"
    """Where to search for turns that are not in the window."""
    token_scale: float | None = Field(default=None, ge=0.1, le=10)
    """Model tokens per o200k token. By default it comes from the model, and then from reported usage."""
    collections: tuple[Id, ...] = Field(default=(), max_length=32)
    filter: Filter = Field(default={})
    """Only documents whose metadata has one of the values under each key. Null lifts a key, and `{}` lifts all."""
    max_passages: int = Field(default=4, ge=0, le=50)
    max_tools: int | None = Field(default=20, ge=1)
    """A larger registry is narrowed to the step's intent. Null sends every tool."""
    defer_tools: bool = True
    """Use deferred loading for the tools left out, on Anthropic models that have it."""
    keep_turns: int = Field(default=3, ge=0, le=1000)
    own_tools: tuple[OwnTool, ...] = ("recall", "find_tools")
    cache: Literal["5m", "1h", "off"] = "5m"
    """The lifetime of the prompt-cache breakpoints that Fourfold places."""
    fold_tools: tuple[str, ...] = ()
    """Tools whose results may be sent as tables or folded log lines, and so not byte for byte."""
    clear: Clearing = Clearing()
    note: Noting = Noting()
    compression: Literal["fourfold", "anthropic"] = "fourfold"
    """Who clears and summarises: Fourfold, or Anthropic's server-side context editing and compaction."""

    def merged(self, changes: Json) -> Self:
        """This policy with `changes` laid over it, key by key."""
        mine = self.model_dump()
        for key, value in changes.items():
            nested = isinstance(value, dict) and isinstance(mine.get(key), dict) and (key, value) != ("filter", {})
            mine[key] = mine[key] | value if nested else value
        return self.model_validate(mine)
