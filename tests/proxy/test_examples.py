"""Each example runs as it stands. Only the environment points it at the test servers."""

import json
import re
import runpy
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from tests.support.anthropic_server import Reply, call, in_order, thinking
from tests.support.openai_rules import chat_problems

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def run(monkeypatch, capsys, gateway, upstream):
    def run(name, **more):
        given = {"FOURFOLD_URL": gateway, "ANTHROPIC_BASE_URL": upstream.url, "ANTHROPIC_API_KEY": upstream.key}
        for variable, value in (given | more).items():
            monkeypatch.setenv(variable, value)
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


class ChatCompletions(BaseHTTPRequestHandler):
    """Calls the example's tool and `fourfold_recall` together, and then says what they returned."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        results = [json.dumps(message["content"]) for message in request["messages"] if message["role"] == "tool"]
        wanted = {"track_order": '{"order_id": "A-1042"}', "fourfold_recall": '{"ref": "m1"}'}
        calls = [{"id": n, "type": "function", "function": {"name": n, "arguments": a}} for n, a in wanted.items()]
        message = {"role": "assistant"} | ({"content": " ".join(results)} if results else {"tool_calls": calls})
        faults = chat_problems(request)
        reply = {"error": faults} if faults else {"choices": [{"message": message}], "usage": {"prompt_tokens": 90}}
        self.send_response(400 if faults else 200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


def test_the_sdks_tool_runner_works_through_the_endpoint(run, upstream):
    upstream.script = in_order(Reply([thinking(), call("track_order", order_id="A-1042")]), "On Friday.")
    assert run("drop_in.py") == "On Friday.\n"
    assert [len(request["messages"]) for request in upstream.requests] == [1, 3]
    assert "Leeds depot" in json.dumps(upstream.requests[-1])
    assert "fourfold_recall" in [tool["name"] for tool in upstream.requests[-1]["tools"]]


def test_the_support_assistant_uses_all_four_moves(run, upstream):
    upstream.script = in_order(Reply([call("fourfold_recall", ref="m1")]), "I see.")
    printed = run("support_assistant.py")
    assert set(re.findall(r"(\w+): ", printed)) >= {"select", "compress", "isolate"}
    assert "Stored 11 messages" in printed
    assert "the base is wet" in json.dumps(upstream.requests[2])
    assert all(known in json.dumps(upstream.requests[-1]) for known in ("A-1042", "60 days", "store credit"))
    assert max(received.tokens for received in upstream.received) <= 2000


def test_the_openai_loop_answers_its_own_tool_and_leaves_ours_to_us(run):
    with HTTPServer(("127.0.0.1", 0), ChatCompletions) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}/v1"
            printed = run("openai_loop.py", OPENAI_BASE_URL=url, OPENAI_API_KEY="dummy-key")
        finally:
            server.shutdown()
    assert "Leeds depot" in printed
    assert "Where is order A-1042?" in printed


def test_the_node_backend_gets_its_windows_over_nats(node, service, upstream):
    upstream.script = in_order("Noted.", Reply([thinking(), call("fourfold_recall", ref="m1")]), "A-1042.")
    printed = node(
        EXAMPLES / "nats_backend.mjs",
        FOURFOLD_NATS_URL=service.nats_url,
        ANTHROPIC_BASE_URL=upstream.url,
        ANTHROPIC_API_KEY=upstream.key,
    )
    assert printed == "Noted.\nA-1042.\n"
    assert [len(request["messages"]) for request in upstream.requests] == [1, 3, 5]
    assert "My order is A-1042." in json.dumps(upstream.requests[-1]["messages"][-1])
