"""Fourfold's wire and log types. This package depends on pydantic only."""
