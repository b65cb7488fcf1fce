"""One embedder for all the tests that call it directly."""

from functools import cache

from fourfold.adapters.models.embedder import OnnxEmbedder

shared_embedder = cache(OnnxEmbedder)
