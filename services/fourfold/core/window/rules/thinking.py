"""Thinking is signed together with the tools and all that precedes it, so none may follow an edit."""

from collections.abc import Sequence

from fourfold_schemas.window import Part


def intact(before: Sequence[Part], after: Sequence[Part]) -> int:
    """How many parts of `after` precede its first difference from `before`. Thinking may have left in between."""
    seen = (part for part in before if not part.is_thinking)
    for at, part in enumerate(after):
        if not part.is_thinking and (old := next(seen, part)) is not part and _sent(old) != _sent(part):
            return at
    return len(after)


def signed(parts: Sequence[Part], edited: int) -> list[Part]:
    """`parts` without the thinking from place `edited` on, nor any just before it that would be left last."""
    while edited < len(parts) and edited and parts[edited - 1].is_thinking and parts[edited].role != "assistant":
        edited -= 1
    return [*parts[:edited], *(part for part in parts[edited:] if not part.is_thinking)]


def _sent(part: Part) -> object:
    return part.role, part.block, part.extra
