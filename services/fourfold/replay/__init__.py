"""Rebuilding, rerunning and explaining past windows."""
