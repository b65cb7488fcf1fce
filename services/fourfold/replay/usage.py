"""The exact values that a reply took from earlier messages, and whether its window held them."""

import re
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from itertools import chain, takewhile

from fourfold.core.window.content import block_text, leaves, system_blocks
from fourfold.core.window.intake import blocks_of
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.log import State
from fourfold_schemas.messages import Message

REMEMBERED = 50_000
"""The distinct values that are kept, most recent last. A reply that reaches further back is not counted."""

_WORD = re.compile(r"\w[\w./@-]{2,198}\w", re.ASCII)
_NOT_PROSE = re.compile(r"[\d_/@.]")


class Values:
    """This measure is kept apart from the compressor's own idea of a value, so that it can show what that misses."""

    def __init__(self) -> None:
        self._seen: OrderedDict[str, None] = OrderedDict()

    def used_by(self, messages: Sequence[Message]) -> list[str]:
        """The values that the reply at the start of `messages` repeats. Ask before you `remember` them."""
        reply = takewhile(lambda message: message.role == "assistant", messages)
        return [value for value in _values(reply) if value in self._seen]

    def remember(self, messages: Iterable[Message]) -> None:
        for value in _values(messages):
            self._seen[value] = None
            self._seen.move_to_end(value)
        while len(self._seen) > REMEMBERED:
            self._seen.popitem(last=False)


def missing(values: Sequence[str], state: State) -> list[str]:
    """The values that the window does not show. Newer parts come first, since that is where most are."""
    blocks = chain(
        (part.block for part in reversed(state.window.parts)), system_blocks(state.prompt.system, state.prompt.preamble)
    )
    left = list(values)
    for text in chain(map(block_text, blocks), leaves(list(state.prompt.tools))):
        if not (left := [value for value in left if value not in text]):
            break
    return left


def _values(messages: Iterable[Message]) -> list[str]:
    """Words that prose would not have. A tool's name is left out, since the model has it from the tool list."""
    texts = (
        "\n".join(leaves(CallBlock(block).input)) if CallBlock.matches(block) else block_text(block)
        for message in messages
        for block in blocks_of(message)
    )
    return [word for word in dict.fromkeys(_WORD.findall("\n".join(texts))) if _NOT_PROSE.search(word)]
