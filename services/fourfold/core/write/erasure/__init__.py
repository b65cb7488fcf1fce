"""Erasing one message: how its text is recognised, and how it is taken out of a log."""
