"""Leaving a marker wherever Fourfold can keep one, and looking for it through every route, stream and the index."""

import asyncio
import gc
import json
import time
from dataclasses import dataclass
from urllib.parse import quote

from fourfold.adapters.index import qdrant_edge
from fourfold.adapters.jetstream.bus import Parcel
from fourfold.adapters.jetstream.delivery import CAUSE
from fourfold.adapters.jetstream.streams import DEAD
from fourfold_schemas import subjects
from fourfold_schemas.subjects import Key
from tests.support.anthropic_server import AnthropicServer
from tests.support.files import readable
from tests.support.messages import assistant, call, noise, result, user

QUESTION = "What is the code of my locker?"


@dataclass(frozen=True)
class Names:
    session: str
    user: str | None
    collection: str = "handbook"


async def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := await condition()):
        assert time.monotonic() < deadline, "It never happened."
        await asyncio.sleep(0.01)
    return value


def converse(client, names, marker, large=False):
    """A session with the marker in its prompt, tools, messages, scratchpad, findings and memory files."""
    tools = [{"name": "look", "description": f"Opens locker {marker}.", "input_schema": {"type": "object"}}]
    setup = {"user": names.user, "system": f"Be brief, {marker}.", "tools": tools, "scratchpad": f"Plan: {marker}"}
    policy = {"budget": 4000, "own_tools": ["recall", "memory"]}
    client.turn(names.session, f"The code of my locker is {marker}.", turn_id="t1", policy=policy, **setup)
    image = {"type": "unheard_of", "data": marker + noise() * large}
    note = call("c2", "memory", command="create", path="/memories/locker.md", file_text=f"Locker code: {marker}")
    results = user([result("c1", f"Inside: {marker}")], extra=image)
    client.turn(names.session, [assistant([call("c1", what=marker), note]), results], turn_id="t2")
    client.delegate(names.session, [{"question": QUESTION, "ref": "m1"}])
    for _ in range(9):  # Enough for an outcome to move to the keys stream.
        client.turn(names.session, [assistant(f"Noted, {marker}.")], mode="append")


async def add_dead_letters(runtime, tenant, names, marker):
    """A dead turn with a parcel, and a dead task. Gives the turn's id."""
    key, store = Key.session(tenant, subjects.token(names.session), names.user), runtime.store
    body = json.dumps({"turn_id": marker[-6:], "mode": "append", "user": names.user, "messages": [user(marker)]})
    parcel = Parcel(subjects.parcels(tenant, key.name, "dead"), 1)
    await store.put_pieces(parcel.prefix, body.encode())
    headers = {CAUSE: "KeyError", "Fourfold-Parcel": "dead/1"}
    await store.append(
        subjects.dead(subjects.work("compressor", "turn", key.path)), marker.encode(), {CAUSE: "OSError"}
    )
    seq = await store.append(subjects.dead(subjects.turns(tenant, key.name)), b"{}", headers)
    assert await store.get(DEAD, seq)
    return seq


def _examples(names):
    """For each route that takes a body or needs a query, a request that asks for the marker without holding it."""
    drop_in = {
        "json": {"model": "claude-haiku-5-5", "max_tokens": 50, "messages": [user(QUESTION)]},
        "headers": {
            "x-api-key": AnthropicServer.key,
            "anthropic-version": "2023-06-01",
            "x-fourfold-session": f"{names.session}-drop-in",
            **({"x-fourfold-user": names.user} if names.user else {}),
        },
    }

    def openai(name, **history):
        own = {"authorization": f"Bearer {AnthropicServer.key}", "x-fourfold-session": f"{names.session}-{name}"}
        return {"json": {"model": "gpt-5.5"} | history, "headers": drop_in["headers"] | own}

    recall = assistant([call("r1", "fourfold_recall", ref="m1"), call("r2", "fourfold_recall", query="locker code")])
    turn = {"user": names.user, "policy": {"collections": [names.collection]}}
    tasks = [{"question": QUESTION, "ref": "m1"}, {"question": QUESTION, "document": "it", "collection": "handbook"}]
    return {
        "post /v1/sessions/{session}/turns": {"json": turn | {"messages": [user("Hello."), recall, user(QUESTION)]}},
        "post /v1/sessions/{session}/delegations": {"json": {"user": names.user, "tasks": tasks}},
        "post /v1/sessions/{session}/what-if": {"json": {"set": ["budget=3000"]}},
        "post /v1/sessions/{session}/why": {"json": {"text": "locker"}},
        "post /v1/users/{user}/memory-tool": {"json": {"input": {"command": "view", "path": "/memories/locker.md"}}},
        "put /v1/users/{user}/memories/{key}": {"json": {"text": "The locker is empty."}},
        "put /v1/collections/{collection}/documents": {"json": {"documents": [{"id": "it", "text": "Nothing."}]}},
        "put /v1/collections/{collection}/files/{name}": {"content": b"Nothing."},
        "post /v1/messages": drop_in,
        "post /v1/messages/count_tokens": drop_in,
        "post /v1/chat/completions": openai("chat", messages=[user(QUESTION)]),
        "post /v1/responses": openai("responses", input=QUESTION),
        "get /v1/events": {"params": {"after": 0}},
        "get /v1/users/{user}/memories": {"params": {"inactive": True}},
    }


def routes_of(client):
    """Every route in the OpenAPI document: reads first, then writes, then deletions from the narrowest on."""
    paths = client.http.get("/openapi.json").json()["paths"]
    routes = [(method, path, operation) for path, methods in paths.items() for method, operation in methods.items()]
    return sorted(routes, key=lambda route: (["get", "post", "put", "delete"].index(route[0]), -len(route[1])))


def visit(client, names, methods=("get", "post", "put", "delete"), letter=1, **overrides):
    """Call every route with these names, and give each one's status and text. A new route fails here until it fits."""
    examples, answers = _examples(names), {}
    values = {"session": names.session, "user": names.user or "nobody", "collection": names.collection}
    values |= {"turn_id": "t2", "ref": "m1", "key": "locker", "id": "it", "name": "it.txt"}
    values |= {"owner": subjects.user_owner(values["user"])}
    values = {name: quote(value, safe="") for name, value in values.items()}
    for method, path, operation in routes_of(client):
        route = f"{method} {path}"
        assert route in examples or "requestBody" not in operation, f"Add a body for {route} to _examples."
        if method not in methods:
            continue
        url = path.format(**values | ({"id": letter} if "dead-letters" in path else {}))
        with client.http.stream(method, url, **examples.get(route, {}) | overrides) as response:
            lines = []
            for line in response.iter_lines():
                if path == "/v1/events" and not line:  # It has caught up, and would go on for ever.
                    break
                lines.append(line)
        assert response.status_code < 500 and response.status_code != 400, f"{route}: {lines}"
        answers[route] = response.status_code, "\n".join(lines)
    return answers


def showing(answers, marker):
    return {route for route, (_, text) in answers.items() if marker in text}


async def streams_with(store, marker):
    """The streams, whoever made them, with the marker in any subject, header or body."""
    found = set()
    for stream in (await store.api("STREAM.NAMES", {}))["streams"]:
        after = 0
        while entry := await store.next(stream, ">", after):
            if marker.encode() in readable(entry.data) or marker in f"{entry.subject} {entry.headers}":
                found.add(stream)
            after = entry.seq
    return found


def indexed(folder, marker):
    """How many points of the live Edge index in this data folder hold the marker."""
    (index,) = [one for one in gc.get_objects() if type(one) is qdrant_edge.EdgeIndex and _serves(one, folder)]
    with index._using() as shard:
        points, _ = shard.scroll(qdrant_edge.edge.ScrollRequest(limit=100_000, with_payload=False))
    return sum(marker in json.dumps(payload) for payload in index.payloads([one.id.int for one in points]).values())


def _serves(index, folder):
    return index._shard is not None and folder in index._folder.parents
