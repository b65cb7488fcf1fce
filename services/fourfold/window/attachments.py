"""Retrieved text as it is shown. It is data: it cannot close its wrapper."""

import re
from collections.abc import Sequence
from typing import Literal

from fourfold.window.blocks import added
from fourfold_schemas.selection import Hit
from fourfold_schemas.window import Part

Attachment = Literal["recalled", "passages", "memories"]
_WRAPPER = re.compile(r"<(?=\s{0,8}/?\s{0,8}fourfold)", re.IGNORECASE)


def wrapped(tag: str, text: str) -> str:
    """`text` inside a wrapper that it can neither close nor imitate."""
    return f"<fourfold_{tag}>\n{_WRAPPER.sub('&lt;', text)}\n</fourfold_{tag}>"


def attach(kind: Attachment, hits: Sequence[Hit], n: int) -> Part:
    """The part that shows `hits` beside message `n`."""
    lines = [f"{hit.document or hit.speaker or ''}: {hit.text}" for hit in hits]
    return added(kind, n, wrapped(kind, "\n".join(lines)), tuple(hit.id for hit in hits))
