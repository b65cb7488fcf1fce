"""What a provider's reported usage teaches about the window that it answered.

One report settles one unknown. That is the price of a PDF behind a URL, if one is new; else the fixed cost of the
provider's own tools, while no smaller request has shown it; and else the scale of the text.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from fourfold.core.window.content import as_blocks, media_in, total
from fourfold.core.window.formats import responses
from fourfold.core.window.media import UNSEEN_PDF, is_unseen_pdf
from fourfold.core.window.models import model_named, raw, scale_of
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ServerCallBlock, ServerResultBlock
from fourfold_schemas.log import Billed, State, ToolCost
from fourfold_schemas.turns import Usage
from fourfold_schemas.window import Part, Window

_FLOOR = 1000
"""In a smaller request the provider's own framing swamps the ratio."""
_LEAST_PDF = 500
_MOST_FOR_A_TOOL = 10_000
"""Above any that is published. An MCP server's tools may cost any amount."""
_WITHIN_INPUT = ("cached_tokens", "cache_write_tokens")
_MCP = "mcp_toolset"
_MARGIN = 1.03


@dataclass(frozen=True)
class Lesson:
    setup: Json = field(default_factory=dict)
    """Changes to the session's setup."""
    prices: dict[str, int] = field(default_factory=dict)
    """Raw tokens of the parts that were measured, by reference."""


def is_one_request(usage: Json, messages: Iterable[Json]) -> bool:
    """Whether `usage` counts one reading of the window, given the messages that have come since.

    After a server tool or several requests it is a sum, and after the provider's own edits it is of another window.
    """
    ran = usage.get("server_tool_use")
    if isinstance(ran, dict) and any(ran.values()):
        return False
    if isinstance(steps := usage.get("iterations"), list) and len(steps) > 1:
        return False
    if usage.get("requests") not in (None, 0, 1):
        return False
    replies, last = 0, None
    for message in messages:
        role = message.get("role") or responses.read_role(message)
        replies, last = replies + (role == "assistant" != last), role
        if str(message.get("type")).endswith("_call") and not message.get("call_id"):
            return False  # A Responses tool that the provider ran.
        edits = message.get("context_management")
        if (isinstance(edits, dict) and edits.get("applied_edits")) or message.get("annotations"):
            return False
        if "role" in message and any(map(_ran_on_the_server, as_blocks(message.get("content")))):
            return False
    return replies <= 1


def _ran_on_the_server(block: Json) -> bool:
    kind = block.get("type")
    return kind in (*ServerCallBlock.TYPES, "compaction", "fallback") or ServerResultBlock.matches(block)


def billed(usage: Usage) -> Billed | None:
    """Anthropic counts cached tokens beside the input, and OpenAI within it."""
    extra = usage.model_extra or {}
    details = extra.get("prompt_tokens_details") or extra.get("input_tokens_details")
    counts = details if isinstance(details, dict) else {}
    read, written = (n if type(n) is int and 0 < n <= 10**9 else 0 for n in map(counts.get, _WITHIN_INPUT))
    made = Billed(
        fresh=max(0, (usage.prompt_tokens or usage.input_tokens or 0) - read - written),
        cache_read=read or usage.cache_read_input_tokens or 0,
        cache_write=written or usage.cache_creation_input_tokens or 0,
    )
    return made if made.fresh or made.cache_read or made.cache_write else None


def lesson_from(state: State, usage: Usage, messages: Sequence[Json]) -> Lesson:
    """`messages` are those of the turn that brought `usage`."""
    setup, window, frame = state.setup, state.window, state.window.frame
    counts = (usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens)
    reported = usage.prompt_tokens or sum(count or 0 for count in counts)
    since = [*(message.published for message in state.pending), *messages]
    if not (reported and window.sent and setup.policy.compression == "fourfold"):
        return Lesson()
    if window.stale or window.handed not in (0, len(window.parts)):
        return Lesson()  # An append has been placed since, so the reply may be among the parts.
    if not is_one_request(usage.model_extra or {}, since):
        return Lesson()
    if unseen := [part for part in window.parts if part.tokens >= UNSEEN_PDF and _is_guess(part)]:
        share = (raw(setup, reported) - window.sent) // len(unseen)
        return Lesson(prices={str(part.ref): max(_LEAST_PDF, part.tokens + share) for part in unseen})
    text, known = window.sent - frame.fixed, setup.tool_cost
    if frame.provided:
        if known is None or known.tools != frame.provided or text < known.beside:
            most = math.inf if _MCP in frame.provided else _MOST_FOR_A_TOOL * len(frame.provided)
            tokens = int(min(most, max(0, reported - math.floor(text * scale_of(setup)))))
            return Lesson({"tool_cost": ToolCost(tools=frame.provided, tokens=tokens, beside=text)})
        reported -= known.tokens
    if text < _FLOOR:
        return Lesson()
    # It rises at once and falls by halves, since only an undercount can break the budget.
    seen = min(4.0, max(1.0, _MARGIN * reported / text))
    before = setup.measured_scale or model_named(setup.model).scale
    return Lesson({"measured_scale": math.ceil(100 * max(seen, (seen + before) / 2) - 1e-6) / 100})


def repriced(window: Window, prices: Mapping[str, int]) -> Window:
    parts = tuple(
        part.model_copy(update={"tokens": prices[str(part.ref)], "measured": True})
        if part.ref in prices and _is_guess(part)
        else part
        for part in window.parts
    )
    return window.model_copy(update={"parts": parts, "sent": window.sent + total(parts) - total(window.parts)})


def _is_guess(part: Part) -> bool:
    return not part.measured and any(map(is_unseen_pdf, media_in(part.block)))
