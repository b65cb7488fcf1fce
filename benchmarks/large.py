"""The sizes that people use: a full window at the default budget, many such sessions, and what they take on disk."""

import json
import statistics
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks import workloads
from benchmarks.harness import Served, compare, served, timed
from fourfold.core.text.tokens import count
from fourfold.core.window.content import as_blocks, block_text
from fourfold_schemas.base import Json

_PROMPT = {"system": workloads.SYSTEM, "tools": workloads.TOOLS}
_SESSIONS = 200


def _until(steps: Iterator[list[Json]], tokens: int) -> list[Json]:
    messages: list[Json] = []
    while tokens > 0:
        step = next(steps)
        messages += step
        tokens -= sum(count(block_text(block)) for message in step for block in as_blocks(message["content"]))
    return messages


def windows() -> None:
    """Steps alternate between a large window and a small one, so that noise falls on both."""
    small, large, rewrites, results, tokenized = [], [], [], [], []
    roomy = _PROMPT | {"policy": {"budget": 200_000, "token_scale": 1}}
    with served() as service:
        turn = service.client.turn
        time.sleep(3)  # The models load in the background.
        for seed in range(5):
            steps = workloads.tool_loop(seed, 1000, rows=12)
            turn(f"large{seed}", history := _until(steps, 100_000), **roomy)
            for n, step in enumerate(islice(steps, 60)):
                if n % 10 == 0:
                    turn(other := f"small{seed}-{n}", history[:1], **roomy)
                small.append(timed(turn, other, step))
                large.append(timed(turn, f"large{seed}", step))
            rewrites.append(timed(turn, f"large{seed}", next(steps), policy={"budget": 100_000}))
            step, rows = next(steps), [{"id": f"ORD-{n}", "shelf": n % 97, "total": n / 8} for n in range(160_000)]
            step[1]["content"][0]["content"] = text = json.dumps(rows)
            results.append(timed(turn, other, step))
            tokenized.append(timed(count, text))
    median = statistics.median
    compare("A step on a window of 100,000 tokens, against a small one", median(large), median(small), "ms")
    compare("Its rewrite, against the small step", median(rewrites), median(small), "ms")
    compare("An 8 MB JSON result, against tokenizing it once", median(results), median(tokenized), "ms")


def sessions() -> None:
    """Each window is about three quarters full."""
    with served() as service:
        turn, loops = service.client.turn, [workloads.tool_loop(seed, 1000) for seed in range(_SESSIONS + 5)]
        one, many = list[float](), list[float]()
        for seed, steps in enumerate(loops):
            turn(f"s{seed}", _until(steps, 45_000), **_PROMPT)
        for alone in range(_SESSIONS, len(loops)):
            many += [timed(turn, f"s{seed}", next(loops[seed])) for seed in range(_SESSIONS)]
            one += [timed(turn, f"s{alone}", next(loops[alone])) for _ in range(20)]
    compare(f"{_SESSIONS} sessions in turn, against one", statistics.median(many), statistics.median(one), "ms")


def disk() -> None:
    """Each session has a user, so all of it is indexed."""
    loops = [list(workloads.tool_loop(seed, 300)) for seed in range(10)]
    chats = [[workloads.chat(1000 * seed + n, 1, sentences=6) for n in range(300)] for seed in range(10)]
    for name, conversations, prompt in (("tool loops", loops, _PROMPT), ("chats", chats, {})):
        said = sum(len(json.dumps(turn)) for turns in conversations for turn in turns)
        compare(f"Log and index on disk, against the {name}", stored(conversations, prompt) / 1e6, said / 1e6, "MB")


def stored(conversations: list[list[list[Json]]], prompt: Json) -> int:
    """The bytes that they add to the data folder. An empty index has reserved some room already."""
    with served() as service:
        _indexed(service, "empty")
        before = _bytes_in(service.data)
        for number, turns in enumerate(conversations):
            for at, messages in enumerate(turns):
                service.client.turn(f"s{number}", messages, user=f"u{number}", **({} if at else prompt))
            _indexed(service, f"u{number}")
        service.process.stop()
        return _bytes_in(service.data) - before


def _indexed(service: Served, user: str) -> None:
    while service.client.turn("asking", "What did I tell you?", user=user, mode="preview").receipt.warnings:
        time.sleep(1)


def _bytes_in(folder: Path) -> int:
    return sum(512 * path.stat().st_blocks for path in folder.rglob("*"))
