"""Fourfold: context engineering for LLM agents."""
