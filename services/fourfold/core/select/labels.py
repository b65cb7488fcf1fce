"""Names in the index: of the index itself, and of what is searched or deleted together."""

import hashlib

import orjson

from fourfold_schemas.branches import family
from fourfold_schemas.subjects import Key

FORMAT = 3
"""Raise this when points, chunks or terms change. The index is then built again under a new name."""


def key(*names: str | None) -> str:
    """One label for a path of names. No two paths share one, whatever characters the names hold."""
    return hashlib.blake2b(orjson.dumps(names), digest_size=16).hexdigest()


def index_name(fingerprint: str) -> str:
    """The folder or collection for this format and these embedding weights."""
    return f"fourfold-v{FORMAT}-{fingerprint}"


def owner_label(tenant: str, owner: str) -> str:
    return key(tenant, owner)


def source_label(log: Key) -> str:
    return key(log.path)


def family_label(log: Key) -> str:
    return key(log.tenant, log.owner, "family", family(log.name))


def history_shelf(log: Key, scope: str | None) -> str:
    return key(log.tenant, log.owner, "history", scope)


def collection_shelf(tenant: str, owner: str) -> str:
    return key(tenant, owner, "passages")
