"""Passages as the receipt lists them."""

from fourfold_schemas.receipt import Passage
from fourfold_schemas.selection import Hit


def cited(hit: Hit) -> Passage:
    return Passage(
        document=hit.document or hit.id,
        score=hit.score,
        title=hit.document_title,
        url=hit.url,
        start=hit.start,
        end=hit.end,
    )
