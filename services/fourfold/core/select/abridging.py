"""A long message that is only shown for what it says of another, cut down to its verdict."""

from fourfold.core.select.cues import is_setback
from fourfold.core.text.chunks import sentences
from fourfold.core.text.tokens import count, head
from fourfold.core.window.recollection import GAP

_SLACK = 1.5
"""A text that is only this much too long stays whole."""


def abridged(text: str, tokens: int) -> str:
    """Whole sentences where they fit: any setback first, then the opening, then a closing question, then the rest."""
    if count(text) <= _SLACK * tokens:
        return text
    spans = sentences(text)
    said = [text[span.start : span.end] for span in spans]
    setbacks = [at for at, sentence in enumerate(said) if is_setback(sentence)][:2]
    closing = [len(said) - 1] if text.endswith(("?", "？")) else []
    kept: dict[int, str] = {}
    for at in dict.fromkeys([*setbacks, 0, *closing, *range(len(said))]):
        if (size := count(said[at])) > tokens and kept:
            if at not in (0, *setbacks, *closing):
                break
            continue
        kept[at] = head(said[at], int(_SLACK * tokens))
        tokens -= size
    shown, done = "", 0
    for at in sorted(kept):
        skipped = text[done : spans[at].start]
        shown += (f" {GAP} " if skipped.strip() else skipped) + kept[at]
        done = spans[at].start + len(kept[at])
    return (shown + f" {GAP}" * bool(text[done:].strip())).strip()
