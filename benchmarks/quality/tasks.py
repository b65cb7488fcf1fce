"""The tasks, each with the sets and the budget on which its published figure is taken."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from benchmarks.quality import search
from benchmarks.quality.data import Folder
from benchmarks.quality.methods import Method
from benchmarks.quality.runs import Budget, score
from benchmarks.quality.tally import Tally
from fourfold.client import Client


@dataclass(frozen=True)
class AgentTask:
    sets: str
    budget: Budget
    probed_only: bool = False

    def run(
        self, method: Method, folder: Folder, sets: str | None, budget: Budget | None
    ) -> Iterator[tuple[str, Tally]]:
        """One line for all its sets together."""
        probes = [probe for records in folder.sets("probes").values() for probe in records]
        probed = {probe["run"] for probe in probes}
        parts = {
            name: part
            for name, records in folder.sets("transcripts", sets or self.sets).items()
            if (part := folder.part(records, lambda run: run["id"] in probed or not self.probed_only))
        }
        if transcripts := [transcript for part in parts.values() for transcript in part]:
            yield ", ".join(parts), score(method, transcripts, budget or self.budget, probes)


@dataclass(frozen=True)
class SearchTask:
    kind: str
    measure: Callable[..., Tally]
    sets: str = "*"

    def run(self, client: Client, folder: Folder, sets: str | None, budget: int | None) -> Iterator[tuple[str, Tally]]:
        """One line for each set."""
        for name, records in folder.sets(self.kind, sets or self.sets).items():
            yield name, self.measure(client, records, folder, **({"budget": budget} if budget else {}))


TASKS: dict[str, AgentTask | SearchTask] = {
    "support": AgentTask("tau*", Budget(2000, beyond_setup=True)),
    "coding": AgentTask("mini-swe", Budget(8000)),
    "editing": AgentTask("swe-smith", Budget(12_000)),
    "stated-8k": AgentTask("*swe*", Budget(8000), probed_only=True),
    "stated-16k": AgentTask("*swe*", Budget(16_000), probed_only=True),
    "recall": SearchTask("conversations", search.recall),
    "memory": SearchTask("conversations", search.memory, "locomo"),
    "tools": SearchTask("tools", search.tools),
    "passages": SearchTask("passages", search.passages, "scifact"),
    "reading": SearchTask("documents", search.reading),
}
