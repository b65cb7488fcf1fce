"""Isolate: read-only side work that returns a typed finding."""
