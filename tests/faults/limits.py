"""make limits: each stated limit, met and then passed, against a `serve` that is ended if it takes over 1 GiB.

Another tenant sends a plain turn all the while, and every one must be answered.
"""

import argparse
import base64
import json
import random
import struct
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx2

from fourfold.core.write.memory.files import MAX_FILE_CHARACTERS
from fourfold.core.write.memory.paths import MAX_NAME
from fourfold_schemas import metadata
from fourfold_schemas.base import FIRST_YEAR, LAST_YEAR
from fourfold_schemas.documents import MAX_CHARACTERS, MAX_DOCUMENTS
from fourfold_schemas.isolation import MAX_SUBTASKS
from fourfold_schemas.memory import MAX_RECORD_CHARACTERS
from fourfold_schemas.turns import MAX_BODY_BYTES, MAX_MESSAGES, MAX_NESTING, MAX_SCRATCHPAD, MAX_TOOLS, MAX_VALUES
from tests.chaos.load import prose
from tests.chaos.model import MODEL, stand_in
from tests.support.messages import assistant, call, result, user
from tests.support.processes import Processes, megabytes

CAP_MB = 1024
_names = count()


def encoded(body):
    return json.dumps(body, separators=(",", ":")).encode()


def padded(body, size):
    data = encoded(body)
    assert 0 <= size - len(data) < size // 8
    return data.ljust(size)


def turn(*messages, session=None, size=None, **fields):
    body = {"messages": messages or [user("Hello")], **fields}
    return "POST", f"sessions/{session or next(_names)}/turns", padded(body, size) if size else encoded(body)


def step(input=None, output="ok"):
    return user("Go on."), assistant([call("t", **input or {})]), user([result("t", output)])


def text(size):
    return (prose(random.Random(size), 20_000) * (size // 100_000 + 1))[:size]


def rows(size):
    """A table of about this many bytes, once it is escaped."""
    return json.dumps([{"id": f"ORD-{n:07}", "price": 10**6 + n} for n in range(size // 47)])


def photos(size):
    header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 1000, 1000)
    data = (base64.b64encode(header + random.randbytes(size * 3 // 32 - 1000)).decode() for _ in range(8))
    return user([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": d}} for d in data])


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def documents(*documents):
    return "PUT", f"collections/{next(_names)}/documents", encoded({"documents": documents})


def tasks(*tasks):
    return "POST", f"sessions/{next(_names)}/delegations", encoded({"tasks": tasks})


def memory_file(path, text):
    command = {"command": "create", "path": f"/memories/{path}", "file_text": text}
    return "POST", f"users/{next(_names)}/memory-tool", encoded({"input": command})


def relayed(size):
    messages = step(output=f"{next(_names)} {text(size - 1000)}")
    return "POST", "messages", padded({"model": MODEL, "max_tokens": 9, "messages": messages}, size)


def tools(n):
    return [{"name": f"t{at}", "description": f"Tool {at}.", "input_schema": {"type": "object"}} for at in range(n)]


_MOST = MAX_BODY_BYTES - 1000
LIMITS = {
    "bytes of photos": (MAX_BODY_BYTES, lambda n: turn(photos(_MOST), size=n)),
    "bytes of prose": (MAX_BODY_BYTES, lambda n: turn(user(text(_MOST)), size=n)),
    "bytes of a JSON result": (MAX_BODY_BYTES, lambda n: turn(*step(output=rows(_MOST)), size=n)),
    "bytes, drop-in": (MAX_BODY_BYTES, relayed),
    "values": (MAX_VALUES, lambda n: turn(*step({"rows": [{}] * (n - 21)}))),
    "depth": (MAX_NESTING, lambda n: turn(*step(nested(n - 5)))),
    "messages": (MAX_MESSAGES, lambda n: turn(*[(user, assistant)[at % 2](f"Line {at}.") for at in range(n)])),
    "tools": (MAX_TOOLS, lambda n: turn(tools=tools(n))),
    "scratchpad": (MAX_SCRATCHPAD, lambda n: turn(scratchpad=text(n))),
    "session id": (256, lambda n: turn(session="😀" * n)),
    "user id": (256, lambda n: turn(user="😀" * n)),
    "turn id": (256, lambda n: turn(turn_id="😀" * n, session="😁" * 256)),
    "scope": (256, lambda n: turn(scope="😀" * n)),
    "last year": (LAST_YEAR, lambda n: turn(user("Next month?", at=f"{n}-12-31T23:59:59-12:00"), user="u")),
    "first year": (-FIRST_YEAR, lambda n: turn(user("Last year?", at=f"{-n:04}-01-01T00:00:00+14:00"), user="u")),
    "timeout": (600, lambda n: turn(timeout=n)),
    "collections": (32, lambda n: turn(policy={"collections": list(map(str, range(1000, 1000 + n)))})),
    "subtasks": (MAX_SUBTASKS, lambda n: tasks(*[{"question": "Which?", "text": text(20_000)}] * n)),
    "question": (20_000, lambda n: tasks({"question": text(n), "text": "This."})),
    "documents": (MAX_DOCUMENTS, lambda n: documents(*({"id": str(at), "text": f"Page {at}."} for at in range(n)))),
    "document": (MAX_CHARACTERS, lambda n: documents({"id": "a", "text": text(n)})),
    "metadata": (
        metadata.MAX_KEYS,
        lambda n: documents({"id": "a", "text": "A", "metadata": dict.fromkeys(map(str, range(n)), 1)}),
    ),
    "record": (MAX_RECORD_CHARACTERS, lambda n: ("PUT", "users/u/memories/k", encoded({"text": "x" * n}))),
    "memory file": (MAX_FILE_CHARACTERS, lambda n: memory_file("a", text(n))),
    "memory file name": (MAX_NAME, lambda n: memory_file("a" * n, "A")),
}
"""Each limit, with a request of any size against it."""
BURSTS = ("bytes of photos", "bytes of a JSON result", "bytes, drop-in", "values", "messages")
"""These are also sent ten at once, from two tenants."""


class Run:
    def __init__(self, serve, model_key):
        self._serve, self.problems, self.peak, self.slowest = serve, [], 0, 0
        headers = {"x-api-key": model_key, "anthropic-version": "2023-06-01"}
        self._http = httpx2.Client(base_url=f"http://127.0.0.1:{serve.port}/v1/", headers=headers, trust_env=False)
        self.over = threading.Event()

    def send(self, tenant, method, path, data):
        """The status. The memory tool's refusals, which are results for a model to read, count as 400."""
        try:
            response = self._http.request(method, path, content=data, headers={"x-fourfold-key": tenant}, timeout=900)
        except httpx2.TransportError:
            return 0
        return 400 if path.endswith("memory-tool") and response.json().get("is_error") else response.status_code

    def watch(self):
        while not self.over.wait(0.03):
            self.peak = max(self.peak, megabytes(self._serve.popen.pid, "VmRSS"))
            if self.peak > CAP_MB:
                self._serve.kill()
                self.over.set()

    def stand_by(self):
        while not self.over.wait(0.25):
            started = time.monotonic()
            if (status := self.send("bystander", *turn(user("What is my locker code?"), user="u"))) != 200:
                self.problems.append(f"the other tenant got {status}")
            self.slowest = max(self.slowest, time.monotonic() - started)

    def attempt(self, name, requests, *allowed):
        self.peak, self.slowest, started = 0, 0, time.monotonic()
        with ThreadPoolExecutor(len(requests)) as pool:
            statuses = list(pool.map(lambda tenant, request: self.send(tenant, *request), "ab" * 5, requests))
        line = f"{name}: {sorted(statuses)} in {time.monotonic() - started:.1f} s, at {self.peak:.0f} MB"
        print(f"{line}. The other tenant waited up to {self.slowest:.1f} s.", flush=True)
        if not set(statuses) <= set(allowed) or set(statuses) == {429} or self.over.is_set():
            self.problems.append(line)


def heavy_sessions(run):
    """Small requests can take much memory too, when their sessions are large."""
    names = [f"heavy{n}" for n in range(10)]
    for tenant, name in zip("ab" * 5, names, strict=True):
        run.send(tenant, *turn(photos(24 * 2**20), session=name, turn_id="first"))
    run.attempt(
        "ten sessions of photos go on at once", [turn(assistant("Nice."), user("So?"), session=n) for n in names], 200
    )
    for path in ("turns/first", "messages", "view"):
        run.attempt(f"ten read {path} at once", [("GET", f"sessions/{name}/{path}", None) for name in names], 200)


def try_limits(folder, names):
    keys = "a:a,b:b,bystander:bystander"
    with stand_in() as (model, settings), Processes(folder, FOURFOLD_API_KEYS=keys, **settings) as processes:
        run = Run(processes.role("serve", FOURFOLD_MODEL="").wait_ready(), model.key)
        with ThreadPoolExecutor(2) as pool:
            watchers = pool.submit(run.watch), pool.submit(run.stand_by)
            try:
                for name in (name for name in names if not run.over.is_set()):
                    if name == "sessions":
                        heavy_sessions(run)
                        continue
                    limit, request = LIMITS[name]
                    run.attempt(f"{name}, at the limit", [request(limit)], 200)
                    run.attempt(f"{name}, past it", [request(limit + 1)], 400, 413)
                    if name in BURSTS:
                        run.attempt(f"{name}, ten at once", [request(limit) for _ in range(10)], 200, 429)
            finally:
                run.over.set()
        for watcher in watchers:
            watcher.result()
    return run.problems


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make limits ARGS=", description=__doc__)
    parser.add_argument("names", nargs="*", default=["sessions", *LIMITS], help="the limits to try")
    print(f"Logs are in {(logs := tempfile.mkdtemp(prefix='fourfold-limits-'))}.")
    sys.exit("\n".join(try_limits(logs, parser.parse_args().names)) or None)
