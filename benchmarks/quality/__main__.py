"""`python -m benchmarks.quality FOLDER TASK...`"""

import argparse
import importlib.util
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.harness import served
from benchmarks.quality.data import Folder
from benchmarks.quality.methods import in_process, through, trimmed
from benchmarks.quality.tasks import TASKS, AgentTask
from fourfold.client import FourfoldError


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description="Measure what windows keep.")
    parser.add_argument("folder", type=Path, help="The data, in the shapes that docs/quality.md gives.")
    parser.add_argument("tasks", nargs="+", choices=TASKS, metavar="task", help=f"Any of {', '.join(TASKS)}.")
    parser.add_argument("--sets", help="A set's name or a pattern, in place of the task's own sets.")
    parser.add_argument("--budget", type=_positive, help="Tokens, in place of the task's own figure.")
    parser.add_argument("--half", choices=["all", "even", "odd"], default="all", help="Every other record, from 0.")
    parser.add_argument("--limit", type=_positive, help="At most so many records of each set.")
    parser.add_argument(
        "--method",
        choices=["service", "core", "trim"],
        default="service",
        help="What makes an agent task's windows: the service, its core in this process, or LangChain's trimming.",
    )
    arguments = parser.parse_intermixed_args(words)
    if not arguments.folder.is_dir():
        parser.error(f"{arguments.folder} is not a folder.")
    if arguments.method != "service" and not all(isinstance(TASKS[name], AgentTask) for name in arguments.tasks):
        parser.error(f"--method {arguments.method} has no index, so it runs only the agent tasks.")
    if arguments.method == "trim" and not importlib.util.find_spec("langchain_core"):
        parser.error("--method trim needs LangChain: .venv/bin/uv pip install --python .venv --group peers")
    return arguments


def main(words: list[str] | None = None) -> None:
    arguments = _arguments(words)
    folder, sets, tokens = Folder(arguments.folder, arguments.half, arguments.limit), arguments.sets, arguments.budget
    with ExitStack() as stack:
        client = cache(lambda: stack.enter_context(served()).client)
        for name in arguments.tasks:
            if isinstance(task := TASKS[name], AgentTask):
                method = {"core": in_process, "trim": trimmed}.get(arguments.method) or through(client())
                lines = task.run(method, folder, sets, tokens and replace(task.budget, tokens=tokens))
            else:
                lines = task.run(client(), folder, sets, tokens)
            tally = None
            for label, tally in lines:
                print(f"{name} ({label}): {tally}", flush=True)
            if tally is None:
                raise SystemExit(
                    f"{folder.path} has no data for {name} in a set named {sets or task.sets}. See --sets."
                )


if __name__ == "__main__":
    try:
        main()
    except FourfoldError as failure:
        raise SystemExit(f"Fourfold refused a turn: {failure}") from None
