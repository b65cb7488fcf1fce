"""What reaches the window and what it costs, beside LangChain's trimming. No model answers anything here."""

import importlib.util
import os
import random
import re
import time
from collections.abc import Callable, Iterator
from itertools import takewhile
from operator import eq
from pathlib import Path

from benchmarks import workloads
from benchmarks.harness import served, state
from fourfold.cli.transcripts import format_of, read_transcript, turns_of
from fourfold.client import Client
from fourfold.core.text.tokens import count
from fourfold.core.window.content import block_text, compact_json, leaves, system_blocks
from fourfold.core.window.intake import published_blocks
from fourfold_schemas.base import Json

CACHE_READ, CACHE_WRITE = 0.1, 1.25
_IDENTIFIER = re.compile(r"(?=[\w./@-]*[\d_/])\w[\w./@-]{3,}\w")

Method = Callable[[Json, int], Iterator[Json]]
"""A transcript and a budget give the request before each reply of the assistant."""


def _blocks(message: Json) -> list[Json]:
    return published_blocks(message, format_of({"messages": [message], "system": ""}))


def _texts(request: Json) -> list[str]:
    """A request in the prompt cache's order."""
    tools = [compact_json({k: v for k, v in tool.items() if k != "cache_control"}) for tool in request.get("tools", ())]
    blocks = system_blocks(request.get("system"), ()) + [b for message in request["messages"] for b in _blocks(message)]
    return tools + [block_text(block) for block in blocks]


def everything(transcript: Json, budget: int) -> Iterator[Json]:
    history: list[Json] = []
    for turn in turns_of(transcript["messages"]):
        history = history + turn["messages"]
        if turn["mode"] == "window":
            yield transcript | {"messages": history}


def trimmed(transcript: Json, budget: int) -> Iterator[Json]:
    """LangChain's `trim_messages`, keeping the prompt and the opening request, with our token counts."""
    from langchain_core.messages import AIMessage, HumanMessage, trim_messages

    for request in everything(transcript, budget):
        messages = request["messages"]
        kept = next(at for at, message in enumerate(messages, 1) if message["role"] == "user")
        sizes = [sum(count(text) + 3 for text in _texts({"messages": [message]})) for message in messages]
        fixed = sum(count(text) + 3 for text in _texts(request | {"messages": messages[:kept]}))
        stand_ins = [
            (AIMessage if messages[at]["role"] == "assistant" else HumanMessage)(str(at))
            for at in range(kept, len(messages))
        ]
        rest = trim_messages(
            stand_ins,
            max_tokens=max(0, budget - fixed),
            token_counter=lambda chosen, sizes=sizes: sum(sizes[int(message.content)] for message in chosen),
            start_on="ai",
        )
        yield request | {"messages": messages[:kept] + [messages[int(message.content)] for message in rest]}


def through(client: Client) -> Method:
    def play(transcript: Json, budget: int) -> Iterator[Json]:
        session = os.urandom(8).hex()
        setup = transcript | {"format": format_of(transcript), "policy": {"budget": budget, "token_scale": 1.0}}
        for turn in turns_of(transcript["messages"]):
            if request := client.turn(session, **(setup | turn)).request:
                yield request
            setup = {}

    return play


def _score(method: Method, transcripts: list[Json], budget: int) -> tuple[float, float]:
    """The share of copied identifiers that were missing, and the cost in token units."""
    needed = missing = cost = 0.0
    for transcript in transcripts:
        previous: list[str] = []
        for whole, request in zip(everything(transcript, budget), method(transcript, budget), strict=True):
            texts, earlier = _texts(request), "\n".join(_texts(whole))
            cached = sum(1 for _ in takewhile(bool, map(eq, previous, texts)))
            cost += sum(
                (count(text) + 3) * (CACHE_READ if at < cached else CACHE_WRITE) for at, text in enumerate(texts)
            )
            previous, window = texts, "\n".join(texts)
            for reply in transcript["messages"][len(whole["messages"]) :][:1]:
                arguments = "\n".join(
                    leaves([block["input"] for block in _blocks(reply) if block["type"] == "tool_use"])
                )
                values = {value for value in _IDENTIFIER.findall(arguments) if value in earlier}
                needed, missing = needed + len(values), missing + sum(value not in window for value in values)
    return missing / max(needed, 1), cost


def agents(folder: Path | None = None, budget: int = 8000) -> None:
    """Values lost and cache-priced cost, on seeded tool loops or on a folder of transcripts."""
    if folder:
        transcripts = [read_transcript(path.read_bytes()) for path in sorted(folder.glob("*.json*"))]
    else:
        loops = ([message for step in workloads.tool_loop(seed, 80) for message in step] for seed in range(100, 110))
        transcripts = [{"system": workloads.SYSTEM, "tools": workloads.TOOLS, "messages": loop} for loop in loops]
    if not transcripts:
        raise SystemExit(f"{folder} holds no .json or .jsonl file.")
    _, full = _score(everything, transcripts, budget)
    with served() as service:
        methods = {"Fourfold": through(service.client)}
        methods |= {"LangChain trim_messages": trimmed} if importlib.util.find_spec("langchain_core") else {}
        for name, method in methods.items():
            lost, cost = _score(method, transcripts, budget)
            state(
                f"{name}, budget {budget:,}", f"{lost:.1%} of needed values lost, at {cost / full:.0%} of the full cost"
            )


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
