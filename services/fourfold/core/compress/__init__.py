"""Compress: shrink results, clear old ones, then shorten old turns."""
