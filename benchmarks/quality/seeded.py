"""The quality figures that need no labelled data, for `make bench`."""

import importlib.util
import random
import time
from itertools import groupby
from pathlib import Path

from benchmarks import workloads
from benchmarks.harness import served, state
from benchmarks.quality.methods import through, trimmed
from benchmarks.quality.reading import blocks
from benchmarks.quality.runs import Budget, score
from fourfold.cli.transcripts import format_of, read_transcript
from fourfold.core.window.content import compact_json
from fourfold.core.window.formats import anthropic, format_named
from fourfold_schemas.base import Json


def _as_anthropic(saved: Json) -> Json:
    """A conversation of any format that `fourfold import` reads, in the one that the measures read."""
    format = format_named(format_of(saved))
    system, messages = list(blocks(saved.get("system"))), []
    for role, group in groupby(saved["messages"], format.read_role):
        content = [block for message in group for block in format.read_blocks(message)]
        if role == "system":
            system += content
        else:
            messages.append({"role": role, "content": content})
    return {"system": system, "tools": list(map(anthropic.write_tool, saved.get("tools", ()))), "messages": messages}


def agents(folder: Path | None = None, budget: int = 8000) -> None:
    """Values lost and cache-priced cost, on seeded tool loops or on a folder of transcripts."""
    if folder:
        transcripts = [_as_anthropic(read_transcript(path.read_bytes())) for path in sorted(folder.glob("*.json*"))]
    else:
        loops = ([message for step in workloads.tool_loop(seed, 80) for message in step] for seed in range(100, 110))
        transcripts = [{"system": workloads.SYSTEM, "tools": workloads.TOOLS, "messages": loop} for loop in loops]
    if not transcripts:
        raise SystemExit(f"{folder} holds no .json or .jsonl file.")
    with served() as service:
        methods = {"Fourfold": through(service.client)}
        methods |= {"LangChain trim_messages": trimmed} if importlib.util.find_spec("langchain_core") else {}
        for name, method in methods.items():
            state(f"{name}, budget {budget:,}", str(score(method, transcripts, Budget(budget))))


def facts() -> None:
    """Recall of 50 facts planted in a chat of 4,000 messages, asked about in other words, in 2,000 tokens."""
    rng, history, planted = random.Random(3), workloads.chat(3, 2000), []
    pairs = [("dentist", "teeth"), ("vet", "dog"), ("mechanic", "car"), ("plumber", "pipes"), ("tutor", "lessons")]
    for place, person in enumerate("Ana Bo Cy Dita Eli Farah Gus Hana Ivo Jun".split()):
        for offset, (trade, object) in enumerate(pairs):
            number = f"0{rng.randrange(10**8, 10**9)}"
            history[1 + 2 * (7 + 39 * (5 * place + offset))]["content"] = (
                f"{person}'s {trade} can be reached on {number}."
            )
            planted.append((f"What number should {person} ring about the {object}?", number))
    with served() as service:
        client = service.client
        client.turn("chat", history, mode="append", policy={"budget": 2000, "token_scale": 1.0})
        while client.turn("chat", planted[0][0], mode="preview").receipt.warnings:
            time.sleep(1)  # The index is still catching up.
        found = sum(value in compact_json(client.turn("chat", ask, mode="preview").request) for ask, value in planted)
    state("Planted facts recalled from 4,000 messages", f"{found} of {len(planted)}")
