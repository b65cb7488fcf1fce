"""Compress: shrink results, clear old ones, then summarise old turns."""
