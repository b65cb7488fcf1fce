"""What every converter gives: Markdown for a model to read, so nothing is escaped but a table's own bars."""

import re
from dataclasses import dataclass, field
from typing import Any

_READS_THE_SAME = re.compile(r"st|nd|rd|th|er|re|e|ème|[®™©°ºª*†‡]+|\[.*\]|", re.DOTALL)
_LOW_DIGITS = str.maketrans("0123456789+-", "₀₁₂₃₄₅₆₇₈₉₊₋")


@dataclass
class Converted:
    text: str
    warnings: list[str] = field(default_factory=list)
    """What the file holds that the text does not."""
    fields: dict[str, Any] = field(default_factory=dict)
    """What the file says of itself: a title, a link or metadata."""


def raised(text: str) -> str:
    """A power or a footnote mark, set apart so that it cannot join the figure before it."""
    return text if _READS_THE_SAME.fullmatch(text.strip()) else _marked("^", text)


def lowered(text: str) -> str:
    return text.translate(_LOW_DIGITS) if re.fullmatch(r"[\d\s+-]*", text) else _marked("_", text)


def link(text: str, target: str) -> str:
    """A target within the page, or one that is no address, tells a reader nothing."""
    words, target = " ".join(text.split()), "%20".join(target.split())
    if not words or not target or words == target or target.lower().startswith(("#", "javascript:", "data:")):
        return text
    return text.replace(text.strip(), f"[{words}]({target})", 1)


def picture(description: str) -> str:
    return f"[Picture: {' '.join(description.split())}]" if description.strip() else ""


def unread_pictures(count: int) -> list[str]:
    return [f"Pictures without a description were not read: {count}."] if count else []


def _marked(sign: str, text: str) -> str:
    core = text.strip()
    return text.replace(core, f"{sign}{core}" if core.isalnum() else f"{sign}({core})", 1)
