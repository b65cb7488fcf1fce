"""Time 16 one-call subtasks on two isolators against one, with a model that takes a second a call."""

import statistics
import tempfile
import time
import uuid

from fourfold.client import Client
from tests.isolator.materials import REFUNDS, handbook
from tests.support.anthropic_server import AnthropicServer, Reply, call
from tests.support.processes import Processes

SUBTASKS, ROUNDS = 16, 7


def answer(request):
    return Reply([call("report", status="answered", answer="45 days", quotes=[REFUNDS])], delay=1)


def seconds(client, count):
    tasks = [{"question": "How long does a refund take?", "text": handbook(seed=n)} for n in range(count)]
    started = time.perf_counter()
    findings = client.delegate(uuid.uuid4().hex, tasks).findings
    taken = time.perf_counter() - started
    if [finding.method for finding in findings] != ["model"] * count:
        raise SystemExit(f"Not every subtask reached the model: {[finding.detail for finding in findings]}")
    return taken


def main():
    with tempfile.TemporaryDirectory() as folder, AnthropicServer(answer) as model, Processes(folder) as processes:
        processes.nats()
        processes.provision()
        gateway = processes.role("gateway")
        processes.role("writer")
        for _ in range(2):
            keys = {"FOURFOLD_MODEL_API_KEY": model.key, "FOURFOLD_MODEL_URL": model.url}
            processes.role("isolator", FOURFOLD_MODEL="claude-haiku-5-5", **keys)
        processes.wait_ready()
        with Client(f"http://127.0.0.1:{gateway.port}") as client:
            seconds(client, SUBTASKS)  # Both isolators finish loading the SDK.
            rounds = [(seconds(client, 1), seconds(client, SUBTASKS)) for _ in range(ROUNDS)]
    one, many = map(statistics.median, zip(*rounds, strict=True))
    print(f"1 subtask: {one:.2f} s; {SUBTASKS} subtasks: {many:.2f} s; ratio {many / one:.2f} (medians of {ROUNDS})")
