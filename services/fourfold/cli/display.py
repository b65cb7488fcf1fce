"""Windows and receipts for a terminal. Users' text is never markup, and never moves the cursor."""

import re

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from fourfold.core.window.content import as_blocks, block_text, compact_json
from fourfold.core.window.formats import responses
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import CallBlock, ResultBlock
from fourfold_schemas.receipt import Claim, Move, Receipt
from fourfold_schemas.turns import Reply

BAR_WIDTH = 60
_CLAIMS: dict[Claim, tuple[str, str]] = {
    "system": ("S", "blue"),
    "tools": ("T", "cyan"),
    "memories": ("M", "magenta"),
    "passages": ("P", "yellow"),
    "history": ("H", "green"),
    "turn": ("N", "red"),
}
_MOVES: tuple[Move, ...] = ("write", "select", "compress", "isolate")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: str, style: str = "") -> Text:
    """`text` with its control characters spelled out."""
    spelled = _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))
    return Text(spelled, style=style)


def turn_view(reply: Reply) -> RenderableType:
    """The budget as a bar by claim, and what each move did."""
    receipt = reply.receipt
    if receipt is None:
        return Text("Stored, with no window.", style="dim")
    legend = Text("  ").join(
        Text(f"{letter} {claim} {receipt.claims[claim]:,}", style=colour)
        for claim, (letter, colour) in _CLAIMS.items()
        if receipt.claims[claim]
    )
    moves = Table.grid(padding=(0, 2))
    moves.add_column(style="bold", no_wrap=True)
    moves.add_column(overflow="fold")
    for move in _MOVES:
        for place, edit in enumerate(edit for edit in receipt.edits if edit.move == move):
            refs = ", ".join(edit.refs[:6]) + (f" and {len(edit.refs) - 6} more" if len(edit.refs) > 6 else "")
            words = [edit.type, refs, edit.detail, f"({edit.tokens:,} tokens)" if edit.tokens else ""]
            moves.add_row("" if place else move, safe(" ".join(filter(None, words))))
    cache = f"{receipt.cached_tokens:,} tokens unchanged"
    moves.add_row("cache", safe(f"rewritten, as {receipt.reason}; {cache}" if receipt.rewritten else cache))
    for warning in receipt.warnings:
        moves.add_row("warning", safe(warning, "yellow"))
    return Group(_bar(receipt) + Text(f" {reply.tokens:,} of {receipt.budget:,}"), legend, moves)


def _bar(receipt: Receipt) -> Text:
    bar, used = Text(), 0
    for claim, (letter, colour) in _CLAIMS.items():
        used += receipt.claims[claim]
        width = round(BAR_WIDTH * used / receipt.budget) - len(bar)
        bar.append(letter * max(width, bool(receipt.claims[claim])), f"black on {colour}")
    return bar + Text("·" * (BAR_WIDTH - len(bar)), style="dim")


def window_view(request: Json) -> RenderableType:
    """A request in any format, message by message."""
    system = as_blocks(request.get("system") or request.get("instructions"))
    rows: list[tuple[str, str]] = [("system", _shown(block)) for block in system]
    if tools := [tool.get("function", tool) for tool in request.get("tools", ()) if not tool.get("defer_loading")]:
        rows.append(("tools", ", ".join(str(tool.get("name", tool.get("type"))) for tool in tools)))
    for message in request.get("messages", ()):
        lines = [_shown(block) for block in as_blocks(message.get("content"))]
        lines += [f"calls {compact_json(call.get('function', call))}" for call in message.get("tool_calls", ())]
        rows.append((message["role"], "\n".join(lines)))
    for item in request.get("input", ()):
        rows.append((responses.read_role(item), "\n".join(map(_shown, responses.read_blocks(item)))))
    shown: list[RenderableType] = []
    for label, text in rows:
        shown += [Text(label, style="bold"), Padding(safe(text), (0, 0, 0, 2), expand=False)]
    return Group(*shown)


def _shown(block: Json) -> str:
    match block["type"]:
        case CallBlock.TYPE:
            return f"calls {block['name']} {compact_json(block['input'])}"
        case ResultBlock.TYPE:
            return f"result: {block_text(block)}"
    return block_text(block) or f"[{block['type']}]"
