"""Fourfold beside Headroom's proxy and Mem0. Both peers run offline, with their telemetry off."""

import importlib.util
import itertools
import json
import os
import random
import statistics
import tempfile
import time
from http.client import HTTPConnection
from pathlib import Path
from types import SimpleNamespace

from benchmarks import workloads
from benchmarks.harness import compare, served, state, timed
from fourfold.core.text.tokens import count
from fourfold_schemas.base import Json
from fourfold_schemas.policy import Policy
from tests.support.anthropic_server import AnthropicServer, Reply
from tests.support.models import shared_embedder
from tests.support.processes import free_port

HEADROOM = Path(__file__).parents[1] / ".venv-headroom" / "bin" / "headroom"
HISTORY_TOKENS, STEPS_TIMED = (40_000, 150_000), 15


def proxy() -> None:
    """An agent's next steps once its history is long. Time added is time through, less the upstream's own."""
    if not HEADROOM.exists():
        state("Time added by /v1/messages", "skipped: `make bench` installs Headroom")
        return
    replies: list[Json] = []
    inside: list[float] = []

    class Upstream(AnthropicServer):
        """It checks every request, as in the tests. That takes time, which is measured and left out."""

        def finish_request(self, request: object, address: object) -> None:
            handler = self.RequestHandlerClass

            class Timed(handler):
                def do_POST(self) -> None:
                    inside.append(timed(super().do_POST))

            Timed(request, address, self)

    with (
        Upstream(lambda _: Reply(replies[-1]["content"])) as upstream,
        served(FOURFOLD_UPSTREAM_URL=upstream.url) as ours,
    ):
        port, home = free_port(), ours.processes.folder
        command = [HEADROOM, "proxy", "--host", "127.0.0.1", "--port", str(port), "--anthropic-api-url", upstream.url]
        command += ["--no-telemetry", "--no-subscription-tracking", "--disable-kompress", "--no-rate-limit"]
        offline = {"HEADROOM_OFFLINE": 1, "HOME": home, "TIKTOKEN_CACHE_DIR": _token_table(home)}
        ours.processes.start("headroom", command, port, "/health", **offline).wait_ready()
        ports = {"direct": upstream.server_port, "fourfold": ours.process.port, "headroom": port}
        connections = {name: HTTPConnection("127.0.0.1", port, timeout=120) for name, port in ports.items()}

        def measure(seed: int, tokens: int, stream: bool, taken: dict[str, list[float]]) -> None:
            steps = workloads.tool_loop(seed, 1000)
            history, size, measured = next(steps), 0, 0
            while measured < STEPS_TIMED:
                step = next(steps)
                replies.append(step[0])
                for name, connection in connections.items() if size > tokens - 2000 else ():
                    took = _post(connection, history, upstream.key, stream)
                    time.sleep(0.03)  # The model would be thinking, and whatever a proxy defers may finish.
                    if size >= tokens:
                        taken[name].append(took - inside[-1])
                measured += size >= tokens
                history, size = history + step, size + count(step[1]["content"][0]["content"])

        for case, (tokens, stream) in enumerate(itertools.product(HISTORY_TOKENS, (False, True))):
            taken: dict[str, list[float]] = {name: [] for name in ports}
            for seed in range(3):
                measure(10 * case + seed, tokens, stream, taken)
            direct, fourfold, headroom = (statistics.median(values) for values in taken.values())
            what = f"Time added at {tokens:,} tokens{', streamed' * stream}, against Headroom's proxy"
            compare(what, fourfold - direct, headroom - direct, "ms")


def _token_table(folder: Path) -> Path:
    """Our copy of the o200k table in tiktoken's cache layout, so that an offline peer can count."""
    import gzip
    import hashlib
    from importlib.resources import files

    name = hashlib.sha1(b"https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken").hexdigest()
    table = files("fourfold.core.text").joinpath("data/o200k_base.tiktoken.gz").read_bytes()
    (folder / name).write_bytes(gzip.decompress(table))
    return folder


def _post(connection: HTTPConnection, messages: list[Json], key: str, stream: bool) -> float:
    body = {"model": "claude-opus-5-6", "max_tokens": 1024, "system": workloads.SYSTEM, "tools": workloads.TOOLS}
    data = json.dumps(body | {"messages": messages, "stream": stream}).encode()
    headers = {"x-api-key": key, "anthropic-version": "2023-06-01", "content-type": "application/json"}
    started = time.perf_counter()
    connection.request("POST", "/v1/messages", data, headers)
    response = connection.getresponse()
    text = response.read()
    if response.status != 200:
        raise RuntimeError(text)
    return 1000 * (time.perf_counter() - started)


def recall() -> None:
    """Both store an exchange and search 10,000 messages. Mem0 runs in this process, on its default local Qdrant."""
    if not importlib.util.find_spec("mem0"):
        state("A chat turn that stores and recalls", "skipped: `make bench` installs Mem0")
        return
    history, rng = workloads.chat(1, 5000), random.Random(2)
    with tempfile.TemporaryDirectory() as folder, served() as service:
        memory = _mem0(folder)
        for start in range(0, len(history), 200):
            batch = history[start : start + 200]
            service.client.turn("chat", batch, mode="append", user="ana")
            memory.add(batch, user_id="ana", infer=False)
        while service.client.turn("chat", workloads.question(rng), mode="preview").receipt.warnings:
            time.sleep(1)  # The index is still catching up.

        def theirs(exchange: list[Json]) -> None:
            memory.add(exchange, user_id="ana", infer=False)
            if not memory.search(exchange[-1]["content"], filters={"user_id": "ana"})["results"]:
                raise RuntimeError("Mem0 found nothing.")

        for budget in (Policy().budget, 4000):  # Under the tight one, nearly every turn is a rewrite.
            service.client.turn("chat", [], mode="append", policy={"budget": budget})
            ours, mem0 = [], []
            for _ in range(60):
                exchange = [{"role": "assistant", "content": workloads.paragraph(rng, 2)}]
                exchange.append({"role": "user", "content": workloads.question(rng)})
                ours.append(timed(service.client.turn, "chat", exchange))
                mem0.append(timed(theirs, exchange))
            what = f"A chat turn in a budget of {budget:,}, against Mem0's add and search"
            compare(what, statistics.median(ours), statistics.median(mem0), "ms")


def _mem0(folder: str):
    os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": folder}
    from mem0 import Memory

    embedder = shared_embedder()
    unused = {"provider": "openai", "config": {"api_key": "unused", "openai_base_url": "http://127.0.0.1:9"}}
    store = {"provider": "qdrant", "config": {"path": f"{folder}/qdrant", "embedding_model_dims": embedder.dimensions}}
    config = {"llm": unused, "embedder": unused, "vector_store": store, "history_db_path": f"{folder}/history.db"}
    memory = Memory.from_config(config)
    memory.embedding_model = SimpleNamespace(
        embed=lambda text, *_: embedder.embed([text])[0].tolist(),
        embed_batch=lambda texts, *_: embedder.embed(texts).tolist(),
    )
    return memory
