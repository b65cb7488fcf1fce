"""What a sub-agent is told of its caller, so that the answer fits the person asking."""

from collections.abc import Iterable, Sequence

from fourfold.core.text.tokens import count, head
from fourfold.core.window.content import block_text, text_block
from fourfold.core.window.intake import is_spoken
from fourfold.core.window.speakers import own_words
from fourfold_schemas.window import Part

_KNOWN = ("note", "memories")


def brief(parts: Sequence[Part]) -> str:
    """The goal, pins, the record, memories, and what the person last wrote, in about 2,000 tokens.

    The system prompt, the assistant's replies, tool results and documents stay out.
    """
    texts = (part for part in parts if is_spoken(part) and part.is_text and part.kind in ("message", "excerpt"))
    spoken = [said for part in texts if (said := _in_own_words(part)).block["text"]]
    goal = [part for part in spoken if part.n == spoken[0].n]
    later = [part for part in spoken[len(goal) :] if not part.pin]
    sections = {
        "The opening request": _newest(goal, 300),
        "Pinned": _newest([part for part in parts if part.pin and (not goal or part.n != goal[0].n)], 500),
        "Known so far": _newest([part for part in parts if part.kind in _KNOWN], 900),
        "The person also wrote": _newest(later, 300),
    }
    return "\n\n".join(f"{title}:\n{text}" for title, text in sections.items() if text)


def _in_own_words(part: Part) -> Part:
    return part.model_copy(
        update={"block": text_block(own_words(block_text(part.block), after_result=part.after_result))}
    )


def _newest(parts: Iterable[Part], room: int) -> str:
    """One long part cannot crowd out the rest: the short ones are served first, and each gets a fair share."""
    texts = [head(block_text(part.block), room) for part in list(parts)[-12:]]
    for served, at in enumerate(sorted(range(len(texts)), key=lambda at: len(texts[at]))):
        texts[at] = head(texts[at], room // (len(texts) - served))
        room -= count(texts[at])
    return "\n".join(filter(None, texts))
