"""The one internal form of a window. Blocks have the Messages API's shape, and sizes are raw o200k tokens."""

from typing import Literal

from fourfold_schemas.base import Format, Frozen, Json, Plentiful, Role
from fourfold_schemas.blocks import CallBlock, ResultBlock, TextBlock, ThinkingBlock
from fourfold_schemas.handover import Carry
from fourfold_schemas.isolation import Read
from fourfold_schemas.receipt import Edit, Passage

PartKind = Literal[
    "message",  # as it was published
    "answer",  # the result of one of Fourfold's own tools
    "repair",  # added or recast to keep the request valid
    "compact",  # the same values in fewer tokens
    "excerpt",
    "finding",
    "cleared",
    "note",
    "scratchpad",
    "context",
    "recalled",
    "passages",
    "memories",
]


class Part(Plentiful):
    """One block of a window, exactly as it is sent."""

    role: Role
    kind: PartKind = "message"
    n: int
    """The message that it belongs or is attached to. Neighbours with the same role and `n` are sent as one message."""
    ref: str | None = None
    """The reference that reads its source back. None for text that Fourfold added."""
    block: Json
    """Empty for a part that has only fields: a system message without content, or a reply's reasoning."""
    tokens: int
    pin: bool = False
    sources: tuple[str, ...] = ()
    """The ids of the hits that it shows."""
    quotes: tuple[str, ...] = ()
    """What it quotes of its sources, without the labels and wrapper around that."""
    after_result: bool = False
    """It is text that followed a tool result, with no reply between. A harness often speaks there."""
    plain: bool = False
    """Its message's content was a string, not a list."""
    call: str | None = None
    """A tool call's id as it was published, which may not be a valid or unique one."""
    native: Json | None = None
    """What an OpenAI format published in place of `block`: a call, an item, or the other fields of a text."""
    altered: bool = False
    """`block` no longer says what `native` does, which then gives only the fields that Fourfold does not know."""
    measured: bool = False
    """`tokens` comes from reported usage, in place of a guess."""
    extra: dict[Format, Json] | None = None
    """Its message's other fields, which only the format that they came in can send."""

    @property
    def type(self) -> str | None:
        return self.block.get("type")

    @property
    def is_text(self) -> bool:
        return self.block.get("type") == TextBlock.TYPE

    @property
    def is_call(self) -> bool:
        return self.block.get("type") == CallBlock.TYPE

    @property
    def is_result(self) -> bool:
        return self.block.get("type") == ResultBlock.TYPE

    @property
    def is_thinking(self) -> bool:
        return self.block.get("type") in ThinkingBlock.TYPES

    @property
    def as_call(self) -> CallBlock:
        return CallBlock(self.block)

    @property
    def as_result(self) -> ResultBlock:
        return ResultBlock(self.block)

    def fields(self, format: Format) -> Json:
        return self.extra.get(format, {}) if self.extra else {}


class Answer(Frozen):
    """The result of a call to one of Fourfold's own tools."""

    content: str | tuple[Json, ...]
    is_error: bool = False
    hidden_tokens: int = 0
    """What the provider adds on reading it, such as the tools that it references."""
    sources: tuple[str, ...] = ()
    quotes: tuple[str, ...] = ()
    """What it shows from outside the session's own messages, as for a part, so that it can be withdrawn."""


class Frame(Frozen):
    """Everything in a request but the caller's prompt and the messages."""

    tools: tuple[str, ...] | None = None
    """The caller's tools on offer. None is all."""
    deferred: bool = False
    """Whether the others are sent with `defer_loading`."""
    own_tools: tuple[Json, ...] = ()
    tokens: int = 0
    """Raw tokens of all the tools on offer."""
    fields: Json | None = None
    """Further request fields, such as `context_management` and `betas`."""
    provided: tuple[str, ...] = ()
    """The types of the provider's own tools on offer."""
    fixed: int = 0
    """The raw tokens, among `tokens`, of what the provider adds for those."""
    layout: Literal[1, 2] = 1
    """Which way the request is assembled. New windows get 2, and stored ones keep theirs."""
    model: str | None = None
    """The model whose rules the window was checked against."""
    system_role: bool = True
    """Whether system messages within the conversation are sent as such. If not, the user says them."""
    speakers: bool = True
    """Whether neighbouring messages from speakers of different names may stay apart."""


class Window(Frozen):
    """What the model last saw."""

    frame: Frame = Frame()
    parts: tuple[Part, ...] = ()
    carry: Carry = Carry()
    outside: int = 0
    """Raw tokens of published text that has left the window, or never entered it whole."""
    stale: str | None = None
    """Why the next window cannot count as an extension: the prompt changed, or an append rewrote the parts."""
    sent: int = 0
    """Raw tokens of the last request that was handed out."""
    handed: int = 0
    """How many of the parts that request had. 0 once they have been rewritten."""
    size: int = 0
    """About the bytes of those parts."""
    settled: int = 0
    """How many of them end at a cache breakpoint: those of the request before it, or after a rewrite, the record."""


class Draft(Frozen):
    """The compressor's proposal for the next window."""

    rewrite: str | None = None
    """Why `parts` replace the window's. None when they extend it."""
    parts: tuple[Part, ...] = ()
    frame: Frame | None = None
    """None when unchanged, like `carry`."""
    carry: Carry | None = None
    outside: int = 0
    reads: tuple[Read, ...] = ()
    edits: tuple[Edit, ...] = ()
    passages: tuple[Passage, ...] = ()
    warnings: tuple[str, ...] = ()
    size: int = 0
    settled: int = 0
    """For the window, like `size`. Both are set when the draft is checked."""
    fallback: Literal["plain", "bare"] | None = None
    """The plain fallback made it, and if `bare`, of the new messages that hold only text. Replay does the same."""
