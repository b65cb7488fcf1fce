"""The fourfold command."""
