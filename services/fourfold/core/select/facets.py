"""Metadata and filters as labels in the index, so that a filter applies inside the search."""

from fourfold.core.select.labels import key
from fourfold_schemas.metadata import Filter, Metadata, conditions, spellings


def facets_of(metadata: Metadata) -> list[str]:
    return sorted(key(name, value) for name, values in metadata.items() for value in spellings(values))


def facets_wanted(filter: Filter) -> tuple[tuple[str, ...], ...]:
    """For `Where.facets`. A key without values asks for a facet that no point has."""
    return tuple(
        tuple(sorted(key(name, value) for value in values)) or (key(name),)
        for name, values in conditions(filter).items()
    )
