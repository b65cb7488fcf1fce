"""The stand-in model of a run: it extracts facts, writes notes, runs subtasks and answers the drop-in endpoint."""

import json
import re
from contextlib import contextmanager

from tests.support.anthropic_server import AnthropicServer, Reply, call

MODEL = "claude-haiku-5-5"
FACT = re.compile(r"My locker code is \w+\.")
TAG = re.compile(r"tag-[\w-]+")


@contextmanager
def stand_in():
    """Yields the server, and the settings that point Fourfold at it."""

    def script(request):
        server.received.clear()  # A long run would fill the memory with them.
        if schema := request.get("output_config", {}).get("format", {}).get("schema"):
            return _facts(request) if list(schema["properties"]) == ["facts"] else _emptiest(schema, schema)
        if any(tool["name"] == "report" for tool in request.get("tools", ())):
            quotes = FACT.findall(json.dumps(request["messages"][0]))[:1]
            found = {"status": "answered", "answer": quotes[0], "quotes": quotes} if quotes else {"status": "not_found"}
            return Reply([call("report", **found)])
        tags = TAG.findall(json.dumps(request["messages"])) or ["nowhere"]
        return f"From {tags[0]} to {tags[-1]}. " + "We go on with the next step. " * 20

    with AnthropicServer(script) as server:
        urls = {f"FOURFOLD_{name}_URL": server.url for name in ("MODEL", "UPSTREAM", "OPENAI_UPSTREAM")}
        yield server, {"FOURFOLD_MODEL": MODEL, "FOURFOLD_MODEL_API_KEY": server.key, **urls}


def _facts(request):
    said = json.loads(request["messages"][0]["content"])["messages"]
    found = [(one["message"], fact) for one in said for fact in FACT.findall(one["text"])]
    return {"facts": [{"key": "locker", "text": fact, "message": n, "quote": fact} for n, fact in found]}


def _emptiest(schema, root):
    """The least value that a JSON Schema allows."""
    if "$ref" in schema:
        return _emptiest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if schema.get("type") == "object":
        return {name: _emptiest(schema["properties"][name], root) for name in schema.get("required", ())}
    return {"array": [], "string": "", "integer": 0, "boolean": False}.get(schema.get("type"))
