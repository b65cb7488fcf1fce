"""The end of a fan-out."""

from collections.abc import Mapping, Sequence
from itertools import combinations

from fourfold.core.isolate.conflicts import disagree, same_question
from fourfold_schemas.isolation import Finding, Subtask


def joined(tasks: Sequence[Subtask], found: Mapping[int, Finding]) -> tuple[Finding, ...]:
    """A finding for each task. Those that never came have timed out, and those that disagree are marked."""
    findings = [found.get(index) or Finding(status="timed_out") for index in range(len(tasks))]
    conflicts: list[list[int]] = [[] for _ in findings]
    answered = [at for at, finding in enumerate(findings) if finding.status == "answered"]
    for one, other in combinations(answered, 2):
        answers = [findings[at].answer if findings[at].data is None else findings[at].data for at in (one, other)]
        if same_question(tasks[one].question, tasks[other].question) and disagree(tasks[one].question, *answers):
            conflicts[one].append(other)
            conflicts[other].append(one)
    return tuple(
        finding.model_copy(update={"conflicts_with": tuple(sorted(others))})
        for finding, others in zip(findings, conflicts, strict=True)
    )
