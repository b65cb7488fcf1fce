"""Counts, and the line that reports them."""

from collections import Counter


class Tally:
    def __init__(self) -> None:
        self.parts: Counter[str] = Counter()
        self.wholes: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()

    def share(self, name: str, part: float, whole: float = 1) -> None:
        self.parts[name] += part
        self.wholes[name] += whole

    def percent(self, name: str) -> float:
        return 100 * self.parts[name] / self.wholes[name]

    def __str__(self) -> str:
        """A share of nothing is left out."""
        shares = [f"{name} {self.percent(name):.1f}% of {whole:,.0f}" for name, whole in self.wholes.items() if whole]
        faults = [f"{name} {times}" for name, times in self.faults.items() if times]
        return "; ".join([*shares, f"faults: {', '.join(faults) or 'none'}"])
