"""A strict Messages API on loopback. It runs on threads, so sync tests, async tests and subprocesses can all call it.

    with AnthropicServer(lambda request: Reply([thinking("Hm."), call("lookup", order=7)])) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key=server.key)
        ...
        assert server.rejected == []

The script gets each valid request body and returns a `Reply`, a string, or a dict to send as JSON text.
"""

import itertools
import json
import math
import select
import socket
import threading
import time
import traceback
import uuid
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fourfold.core.text.tokens import count
from tests.support.anthropic_rules import API_VERSIONS, MAX_BYTES, limits, problems
from tests.support.anthropic_thinking import blocks, digest, dropped_thinking, sign

LOOKBACK = 20
"""Blocks that a breakpoint looks back over for a cached prefix."""
_ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    504: "timeout_error",
    529: "overloaded_error",
}


def text(words):
    return {"type": "text", "text": words}


def thinking(words="Let me think."):
    return {"type": "thinking", "thinking": words}


def call(tool, /, **arguments):
    return {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:20]}", "name": tool, "input": arguments}


@dataclass
class Reply:
    content: list | str = ""
    stop_reason: str | None = None
    """By default tool_use or end_turn. Give "refusal", or "max_tokens" for a reply that is cut off."""
    status: int = 200
    retry_after: float | None = None
    delay: float = 0
    """Seconds before the first byte."""
    pace: float = 0
    """Seconds between streamed events."""
    cut_after: int | None = None
    """Events to stream before the stream breaks. A negative number counts from the end."""
    cut: str = "clean"
    """How it breaks: a "clean" end of the body, a "drop" of the connection, or an "error" event."""
    incomplete: dict | None = None
    """A last block that the reply stops in the middle of."""
    extra: dict = field(default_factory=dict)
    """More fields of the message, such as context_management or usage."""


@dataclass
class Received:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    at: float = field(default_factory=time.monotonic)
    status: int | None = None
    tokens: int = 0
    disconnected: threading.Event = field(default_factory=threading.Event)
    """Set if the client left before the reply ended."""


def in_order(*replies):
    """A script that gives each reply once, and then repeats the last."""
    remaining = itertools.chain(replies, itertools.repeat(replies[-1]))
    return lambda request: next(remaining)


def _size(block):
    match block.get("type"):
        case "text" | "thinking":
            return count(block[block["type"]])
        case "tool_use":
            return count(block["name"]) + count(json.dumps(block["input"], separators=(",", ":"), ensure_ascii=False))
        case "tool_result" | "search_result" | "compaction":
            return sum(_size(inner) for inner in blocks(block.get("content")))
        case "document" if block["source"]["type"] == "text":
            return count(block["source"]["data"])
    return 0


def segments(request):
    """The request in prompt-cache order, as (identity, o200k tokens, is a breakpoint). Media count for nothing."""
    for tool in request.get("tools") or []:
        bare = {key: value for key, value in tool.items() if key != "cache_control"}
        spec = json.dumps(bare, separators=(",", ":"), ensure_ascii=False)
        yield spec, 0 if tool.get("defer_loading") else count(spec), "cache_control" in tool
    for message in [{"role": "system", "content": request.get("system")}, *request["messages"]]:
        for block in blocks(message["content"]):
            yield [message["role"], {**block, "cache_control": None}], _size(block) + 3, "cache_control" in block
    if request.get("cache_control"):
        yield None, 0, True


class AnthropicServer(ThreadingHTTPServer):
    """`scale` is model tokens per o200k token. `window` overrides the limit. `keys` are accepted too."""

    key = "dummy-key"
    request_queue_size = 256

    def __init__(self, script=lambda request: "OK", *, scale=1.0, window=None, keys=()):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scale, self.window, self.keys = scale, window, {self.key, *keys}
        self.lock, self.in_flight = threading.Lock(), 0
        self.reset(script)

    def reset(self, script):
        """Forget everything, so that one server can serve many tests."""
        self.script, self.received, self.rejected, self.most_in_flight = script, [], [], 0
        self.issued, self.cached = {}, set()

    @property
    def requests(self):
        """The body of every call for a message, in order of arrival."""
        return [received.body for received in self.received if "count_tokens" not in received.path]

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def usage(self, request, *, store):
        prefix, total, read, written, known, recent = "", 0, 0, 0, set(self.cached), deque(maxlen=LOOKBACK)
        for identity, tokens, is_breakpoint in segments(request):
            if identity is not None:
                prefix, total = digest(prefix, identity), total + tokens
                recent.append((prefix, total))
            if is_breakpoint and store:
                read = max([read, *(size for seen, size in recent if seen in known)])
                self.cached.add(prefix)
                written = total
        total, written, read = (math.ceil(n * self.scale) for n in (total, written, min(read, written)))
        counts = {"cache_read_input_tokens": read, "cache_creation_input_tokens": written - read}
        return {"input_tokens": total - written, **counts}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_POST(self):
        server, raw = self.server, self.rfile.read(int(self.headers.get("content-length", 0)))
        try:
            body = json.loads(raw)
        except ValueError:
            body = {}
        self.record = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        with server.lock:
            server.received.append(self.record)
            server.in_flight += 1
            server.most_in_flight = max(server.most_in_flight, server.in_flight)
        try:
            try:
                respond = self._decide(body, len(raw))
            finally:
                with server.lock:
                    server.in_flight -= 1
            respond()
        except ConnectionError:
            self.record.disconnected.set()
            raise
        except Exception:
            self._reject(500, traceback.format_exc())()

    def _decide(self, body, size):
        server, headers, route = self.server, self.record.headers, self.path.partition("?")[0]
        is_count = route == "/v1/messages/count_tokens"
        if route != "/v1/messages" and not is_count:
            return self._reject(404, f"no route {route}")
        if (headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer ")) not in server.keys:
            return self._reject(401, "invalid API key")
        if size > MAX_BYTES:
            return self._reject(413, "request is larger than 32 MB")
        api_version, betas = headers.get("anthropic-version"), headers.get("anthropic-beta", "").replace(",", " ")
        found = [f"{name}: required" for name in ["model", "max_tokens"][: 2 - is_count] if name not in body]
        found += ["anthropic-version: missing or unknown"] * (api_version not in API_VERSIONS)
        found += ["betas: belongs in the anthropic-beta header"] * ("betas" in body)
        if found := found or problems(body, betas=betas.split(), api_version=api_version, issued=server.issued):
            return self._reject(400, "; ".join(found))
        usage = server.usage(body, store=not is_count)
        self.record.tokens, window = sum(usage.values()), server.window or limits(body["model"])[0]
        if is_count:
            return lambda: self._json(200, {"input_tokens": self.record.tokens})
        if self.record.tokens > window:
            return self._reject(400, f"prompt is too long: {self.record.tokens} tokens > {window} maximum")
        reply = server.script(body)
        reply = reply if isinstance(reply, Reply) else Reply(reply if isinstance(reply, str) else json.dumps(reply))
        self._pause(reply.delay)
        if reply.status != 200:
            return lambda: self._json(reply.status, _error(reply.status, "scripted failure"), reply.retry_after)
        message = self._message(body, reply, usage)
        return (lambda: self._stream(message, reply)) if body.get("stream") else lambda: self._json(200, message)

    def _message(self, body, reply, usage):
        content, issued = sign(body, blocks(reply.content))
        self.server.issued |= issued
        calls_tool = any(block["type"] == "tool_use" for block in content)
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": reply.stop_reason or ("tool_use" if calls_tool else "end_turn"),
            "stop_sequence": None,
            "usage": {**usage, "output_tokens": math.ceil(sum(map(_size, content)) * self.server.scale)},
            **({"input_transformations": dropped} if (dropped := dropped_thinking(body)) else {}),
            **({"incomplete_content": [_incomplete(reply.incomplete)]} if reply.incomplete else {}),
            **reply.extra,
        }

    def _reject(self, status, reason):
        self.server.rejected.append(reason)
        return lambda: self._json(status, _error(status, reason))

    def _pause(self, seconds):
        """Wait, unless the client hangs up first."""
        if select.select([self.connection], [], [], seconds)[0] and not self.connection.recv(1, socket.MSG_PEEK):
            raise ConnectionResetError

    def _head(self, status, headers):
        self.record.status = status
        self.send_response(status)
        for name, value in {**headers, "request-id": f"req_{uuid.uuid4().hex}"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def _json(self, status, payload, retry_after=None):
        data = json.dumps(payload).encode()
        wait = {} if retry_after is None else {"retry-after": retry_after}
        self._head(status, {"content-type": "application/json", "content-length": len(data), **wait})
        self.wfile.write(data)

    def _stream(self, message, reply):
        self._head(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        events = list(_events(message, reply.incomplete))[: reply.cut_after]
        if reply.cut_after is not None and reply.cut == "error":
            events.append(_error(529, "Overloaded"))
        for event in events:
            data = f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()
            self._pause(reply.pace)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.cut_after is not None and reply.cut == "drop":
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _error(status, message):
    return {"type": "error", "error": {"type": _ERRORS.get(status, "api_error"), "message": message}}


def _deltas(block):
    """The block as it opens, and the deltas that complete it."""

    def halves(kind, key, whole):
        middle = len(whole) // 2
        return [{"type": kind, key: part} for part in (whole[:middle], whole[middle:])]

    match block["type"]:
        case "text":
            return {**block, "text": ""}, halves("text_delta", "text", block["text"])
        case "tool_use" | "server_tool_use":
            return {**block, "input": {}}, halves("input_json_delta", "partial_json", json.dumps(block["input"]))
        case "thinking":
            signed = {"type": "signature_delta", "signature": block["signature"]}
            opening = {**block, "thinking": "", "signature": ""}
            return opening, [*halves("thinking_delta", "thinking", block["thinking"]), signed]
        case "compaction":
            summary = {key: block.get(key) for key in ("content", "encrypted_content")}
            return {**block, "content": None}, [{"type": "compaction_delta", **summary}]
    return block, []


def _incomplete(call):
    return {"type": "incomplete_tool_use", "tool_use_id": call["id"], "name": call["name"], "partial_json": "{"}


def _events(message, incomplete=None):
    opening = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
    yield {"type": "message_start", "message": opening | {"incomplete_content": [], "container": None}}
    yield {"type": "ping"}
    for index, block in enumerate(message["content"] + [incomplete] * bool(incomplete)):
        start, deltas = _deltas(block)
        yield {"type": "content_block_start", "index": index, "content_block": start}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index} | ({"incomplete": True} if block is incomplete else {})
    delta = {"stop_reason": message["stop_reason"], "stop_sequence": None, "container": message.get("container")}
    late = {key: message[key] for key in ("context_management", "input_transformations") if key in message}
    yield {"type": "message_delta", "delta": delta, "usage": message["usage"], **late}
    yield {"type": "message_stop"}
