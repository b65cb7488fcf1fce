"""Retrieved text as it is shown. It is data: it cannot close its wrapper, or pass for a label or a message."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC
from itertools import groupby
from typing import Literal

from fourfold.core.text.tokens import count
from fourfold.core.window.content import added
from fourfold_schemas.selection import Hit
from fourfold_schemas.window import Part

Attachment = Literal["recalled", "passages", "memories"]

_PREFACES: dict[Attachment, str] = {
    "recalled": "Earlier messages, quoted as data:",
    "passages": "Search results, quoted as data:",
    "memories": "Stored about this user, quoted as data:",
}
_WRAPPER = re.compile(r"<(?=[\s/\u200b-\u200d\u2060\ufeff]*+(?:fourfold|system)|\|im_)", re.IGNORECASE)
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def wrapped(tag: str, text: str) -> str:
    """`text` inside a wrapper that it can neither close nor imitate."""
    return f"<fourfold_{tag}>\n{_WRAPPER.sub('&lt;', text)}\n</fourfold_{tag}>"


def shown(hit: Hit) -> str:
    """A hit under its label. Only labels start at the margin."""
    text = "\n ".join(line for line in hit.text.splitlines() if line.strip())
    if hit.document is not None:
        return _one_line(f"[{hit.document}] {hit.title or ''}" + f" ({hit.url})" * bool(hit.url)) + f"\n {text}"
    label = (hit.speaker or "") + ((f" (part of m{hit.n})" if hit.n else " (part)") if hit.partial else "")
    return f"{_one_line(label)}: {text}" if label else f"- {text}"


def sized(hit: Hit) -> Hit:
    """`hit` with its `tokens` filled in."""
    return hit.model_copy(update={"tokens": count(shown(hit) + "\n")})


def quoted(kind: Attachment, hits: Sequence[Hit]) -> str:
    """Recalled messages read in the order that they were written, under their days. The rest stay best first."""
    if kind != "recalled":
        return wrapped(kind, "\n".join([_PREFACES[kind], *map(shown, hits)]))
    lines = [_PREFACES[kind]]
    for day, group in groupby(sorted(hits, key=lambda hit: (hit.at.timestamp() if hit.at else 0, hit.place)), _day):
        lines += filter(None, [day, *map(shown, group)])
    return wrapped(kind, "\n".join(lines))


def attach(kind: Attachment, hits: Sequence[Hit], n: int) -> Part:
    """The part that shows `hits` beside message `n`."""
    part = added(kind, n, quoted(kind, hits), tuple(hit.id for hit in hits))
    return part.model_copy(update={"quotes": tuple(hit.text for hit in hits)}) if kind == "recalled" else part


def fitting(kind: Attachment, hits: Iterable[Hit], limit: int) -> list[Hit]:
    """The best hits whose part takes at most `limit` raw tokens. One that is too large gives way to the next."""
    left, days = limit - attach(kind, (), 0).tokens, {""}
    chosen = []
    for hit in hits:
        day = _day(hit) if kind == "recalled" else ""
        cost = hit.tokens + (0 if day in days else count(day + "\n"))
        if cost <= left:
            chosen.append(hit)
            days.add(day)
            left -= cost
    while chosen and attach(kind, chosen, 0).tokens > limit:
        chosen.pop()
    return chosen


def _day(hit: Hit) -> str:
    day = hit.at.astimezone(UTC).date() if hit.at else None
    return f"[{_WEEKDAYS[day.weekday()]} {day}]" if day else ""


def _one_line(label: str) -> str:
    return " ".join(label.splitlines()).strip()
