"""One embedder for all the tests that call it directly."""

from functools import cache

from fourfold.adapters.models.embedder import TextEmbedder
from fourfold.adapters.models.local import LocalEncoder


@cache
def shared_embedder():
    return TextEmbedder(LocalEncoder())
