"""What reaches the window, and what it costs. No model answers anything here. docs/quality.md is the manual."""

from benchmarks.quality.seeded import agents, facts

__all__ = ["agents", "facts"]
