"""Raw o200k token counts. Every count in the log is raw; a model's scale applies only at the budget and the receipt."""

import base64
import gzip
import hashlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib.resources import files

import tiktoken

from fourfold.core.offload import stop_if_abandoned

TABLE_SHA256 = "446a9538cb6c348e3516120d7c08b09f57c36495e2acfffe59a5bf8b0cfb1a2d"
"""The digest that tiktoken publishes for o200k_base."""

_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_LEAD, _SUFFIX = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
_SPLIT = (
    rf"{_LEAD}{_UPPER}*{_LOWER}+{_SUFFIX}|{_LEAD}{_UPPER}+{_LOWER}*{_SUFFIX}"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

_SLICE = 100_000
"""Characters encoded at once. The splitter overflows its stack on a run of about a million."""

_USUAL_TOKEN = 5
"""Characters. Few texts have more in each token."""
_SPARE = 32
"""Tokens beside a cut, which the whole text may split differently."""


@cache
def encoding() -> tiktoken.Encoding:
    """The shipped table, so that counting never needs the network."""
    table = gzip.decompress(files("fourfold.core.text").joinpath("data/o200k_base.tiktoken.gz").read_bytes())
    if hashlib.sha256(table).hexdigest() != TABLE_SHA256:
        raise RuntimeError("The o200k_base table is damaged. Reinstall fourfold.")
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, table.splitlines())}
    built = tiktoken.Encoding("o200k_base", pat_str=_SPLIT, mergeable_ranks=ranks, special_tokens={})
    ranks.clear()  # The encoder has a copy of its own, and this one takes 25 MB.
    return built


def _encoded(text: str) -> list[int]:
    stop_if_abandoned()
    return encoding().encode_ordinary(text)


def _slices(text: str) -> Iterator[list[int]]:
    return (_encoded(text[at : at + _SLICE]) for at in range(0, len(text), _SLICE))


def count(text: str) -> int:
    """Tokens in `text`. Each slice boundary adds two, so that a long text is never undercounted."""
    if len(text) <= _SLICE:
        return len(_encoded(text))
    return sum(len(tokens) + 2 for tokens in _slices(text))


def head(text: str, limit: int) -> str:
    """The longest start of `text` within `limit` tokens. It never splits a character."""
    kept = _enough(lambda size: text[:size], limit)
    return encoding().decode(kept[:limit], errors="ignore")


def tail(text: str, limit: int) -> str:
    """The longest end of `text` within `limit` tokens. It never splits a character."""
    kept = _enough(lambda size: text[-size:], limit)
    return encoding().decode(kept[-limit:], errors="ignore")


def _enough(end: Callable[[int], str], limit: int) -> list[int]:
    """The tokens of one end of a text: all that there are, or more than `limit` with some to spare at the cut."""
    if limit <= 0:
        return []
    size = (limit + _SPARE) * _USUAL_TOKEN
    while True:
        piece = end(size)
        kept = [token for tokens in _slices(piece) for token in tokens]
        if len(piece) < size or len(kept) >= limit + _SPARE:
            return kept
        size *= 4
