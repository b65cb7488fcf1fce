"""A tool step through each drop-in API, in CPU time, behind an upstream that answers at once and checks nothing."""

import json
import statistics
import tempfile
import threading
import time
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from benchmarks.harness import compare
from fourfold.service import in_background
from fourfold.settings import Settings
from fourfold_schemas.base import Json

SIZES, STEPS_TIMED = (5, 200), 21
"""Steps in the history, of about 220 tokens each."""
_SCHEMA = {"type": "object", "properties": {}}
_BODIES = {
    "messages": {"max_tokens": 100, "tools": [{"name": "look", "input_schema": _SCHEMA}]},
    "chat/completions": {"tools": [{"type": "function", "function": {"name": "look", "parameters": _SCHEMA}}]},
    "responses": {"tools": [{"type": "function", "name": "look", "parameters": _SCHEMA}]},
}


def _step(api: str, n: int) -> tuple[Json, list[Json]]:
    """The upstream's reply, and what the client then adds to its history."""
    id, text = f"call_{n}", " ".join(f"Parcel {n}-{row} left the depot on time." for row in range(20))
    if api == "messages":
        said = {"role": "assistant", "content": [{"type": "tool_use", "id": id, "name": "look", "input": {"n": n}}]}
        result = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": id, "content": text}]}
        return said | {"stop_reason": "tool_use"}, [said, result]
    function = {"name": "look", "arguments": json.dumps({"n": n})}
    if api == "responses":
        said = {"type": "function_call", "call_id": id} | function
        return {"output": [said]}, [said, {"type": "function_call_output", "call_id": id, "output": text}]
    said = {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}
    return {"choices": [{"message": said}]}, [said, {"role": "tool", "tool_call_id": id, "content": text}]


class _Upstream(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm, reply = "HTTP/1.1", True, b""

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["content-length"]))
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%b" % (len(self.reply), self.reply))


def _milliseconds(connection: HTTPConnection, api: str, size: int) -> float:
    history = [{"role": "user", "content": f"Check {size} orders."}]
    history += [message for n in range(size) for message in _step(api, n)[1]]
    taken = []
    for n in range(size, size + STEPS_TIMED):
        reply, added = _step(api, n)
        _Upstream.reply = json.dumps(reply).encode()
        data = json.dumps(_BODIES[api] | {"model": "gpt-5.5", "input" if api == "responses" else "messages": history})
        started = time.process_time()
        connection.request("POST", f"/v1/{api}", data)
        response = connection.getresponse()
        if (text := response.read()) and response.status != 200:
            raise RuntimeError(text)
        taken.append(1000 * (time.process_time() - started))
        history += added
    return statistics.median(taken)


def main() -> None:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Upstream) as upstream, tempfile.TemporaryDirectory() as folder:
        threading.Thread(target=upstream.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{upstream.server_port}"
        with in_background(Settings(data=Path(folder), port=0, upstream_url=url, openai_upstream_url=url)) as running:
            connection = HTTPConnection(running.url.removeprefix("http://"))
            _milliseconds(connection, "messages", 1)
            for size in SIZES:
                messages, *others = (_milliseconds(connection, api, size) for api in _BODIES)
                for api, taken in zip(list(_BODIES)[1:], others, strict=True):
                    compare(f"Step {size} through /v1/{api}, against /v1/messages", taken, messages, "CPU ms")
        upstream.shutdown()
