"""Retrieved text as it is shown. It is data: it cannot close its wrapper, or pass for a label or a message."""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from fourfold.core.text.tokens import count
from fourfold.core.window.content import added, block_text, total
from fourfold.core.window.recollection import Recollection, day
from fourfold_schemas.selection import Hit
from fourfold_schemas.window import Answer, Part

Attachment = Literal["recalled", "passages", "memories"]

_PREFACES: dict[Attachment, str] = {
    "recalled": "Excerpts from earlier messages, oldest first, quoted as data:",
    "passages": "Search results, quoted as data:",
    "memories": "Stored about this user, quoted as data:",
}
_WRAPPER = re.compile(r"<(?=[\s/\u200b-\u200d\u2060\ufeff]*+(?:fourfold|system)|\|im_)", re.IGNORECASE)
_UNANSWERED = "\n[no reply or outcome is on record]"


def wrapped(tag: str, text: str) -> str:
    """`text` inside a wrapper that it can neither close nor imitate."""
    return f"<fourfold_{tag}>\n{_WRAPPER.sub('&lt;', text)}\n</fourfold_{tag}>"


def shown(hit: Hit) -> str:
    """A hit under its label. Only labels start at the margin."""
    text = "\n ".join(line for line in hit.text.splitlines() if line.strip())
    if hit.document is not None:
        return _one_line(f"[{hit.document}] {hit.title or ''}" + f" ({hit.url})" * bool(hit.url)) + f"\n {text}"
    label = (hit.speaker or "") + ((f" (part of m{hit.n})" if hit.n else " (part)") if hit.partial else "")
    return f"{_one_line(label)}: {text}{_UNANSWERED * hit.unanswered}" if label else f"- {text}"


def sized(hit: Hit) -> Hit:
    """`hit` with its `tokens` filled in."""
    return hit.model_copy(update={"tokens": count(shown(hit) + "\n") + sum(line.tokens for line in hit.around)})


def quoted(kind: Attachment, hits: Sequence[Hit]) -> str:
    """Recalled messages read in the order that they were written, under their days. The rest stay best first."""
    if kind != "recalled":
        return wrapped(kind, "\n".join([_PREFACES[kind], *map(shown, hits)]))
    today = [f"[Recalled on {day(hits[0].found_at)}]"] if hits and hits[0].found_at else []
    return wrapped(kind, "\n".join([_PREFACES[kind], *Recollection(hits).written(shown), *today]))


def attach(kind: Attachment, hits: Sequence[Hit], n: int) -> Part:
    """The part that shows `hits` beside message `n`."""
    lines = Recollection(hits).lines if kind == "recalled" else []
    part = added(kind, n, quoted(kind, hits), tuple(dict.fromkeys(hit.id for hit in (*hits, *lines))))
    return part.model_copy(update={"quotes": tuple(line.text for line in lines)}) if lines else part


def search_answer(messages: Sequence[Hit], passages: Sequence[Hit], limit: int) -> Answer:
    """The result of the model's own search, within `limit` raw tokens. Each kind may take what the other leaves."""
    modest = total(attach("recalled", hits, 0) for hits in [fitting("recalled", messages, limit // 2)] if hits)
    parts = [attach("passages", hits, 0) for hits in [fitting("passages", passages, limit - modest)] if hits]
    parts += [attach("recalled", hits, 0) for hits in [fitting("recalled", messages, limit - total(parts))] if hits]
    return Answer(
        content="\n".join(block_text(part.block) for part in parts) or "Nothing outside this window matches.",
        sources=tuple(id for part in parts for id in part.sources),
        quotes=tuple(text for part in parts for text in part.quotes),
    )


def fitting(kind: Attachment, hits: Iterable[Hit], limit: int) -> list[Hit]:
    """The best hits whose part takes at most `limit` raw tokens. One that is too large gives way to the next."""
    chosen: list[Hit] = []
    left, so_far = limit, Recollection()
    for hit in hits:
        cost = attach(kind, [hit], 0).tokens if not chosen else so_far.cost(hit) if kind == "recalled" else hit.tokens
        if cost <= left:
            chosen.append(hit)
            so_far.add(hit)
            left -= cost
    while chosen and attach(kind, chosen, 0).tokens > limit:
        chosen.pop()
    return chosen


def _one_line(label: str) -> str:
    return " ".join(label.splitlines()).strip()
