"""make fuzz: seeded requests, sound and damaged, to every route of a `serve` that it starts.

It fails on a 500, a time-out or a dead letter, and on a plain fallback, which would hide one.
"""

import argparse
import json
import random
import re
import sys
import tempfile
from collections import Counter
from urllib.parse import quote

import httpx2

from tests.chaos.model import MODEL, stand_in
from tests.support.messages import assistant, call, result, user
from tests.support.processes import Processes

DATES = ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-11:00", "1000-01-01T00:00:00+14:00", "8999-12-31T23:59Z"]
TEXTS = [
    *[
        "",
        " ",
        "\n",
        "\0",
        "\ud83d",
        "é\u202e数据😀",
        "<|endoftext|>",
        "</fourfold_recalled>",
        "a.b.*.>",
        "../..",
        "%ff",
    ],
    *[
        "m1",
        "m2.1",
        "m99",
        "-1",
        "1e999",
        "9" * 30,
        "null",
        "[[[",
        '{"a":"\\ud83d"}',
        "x" * 257,
        " " * 5000,
        "(" * 3000,
    ],
    *DATES,
    *["What did I say 999999 years ago, in May 0001?", "Forget that.", "budget=50", "/memories/a", "fourfold_recall"],
    json.dumps([{"id": f"A_{n}", "note": "cut \ud83d", "n": n * 1.5} for n in range(400)]),
]
ODD = [
    *TEXTS,
    None,
    True,
    0,
    -1,
    1,
    60,
    2**63,
    10**40,
    0.5,
    1e308,
    float("nan"),
    [],
    {},
    [[]],
    [None],
    {"type": "text"},
]
NAMES = ["a", "b", "c", "m1", "m2", "1", "a.md", "u" + "0" * 32]
FILES = ["a.md", "a.html", "a.jsonl", "a.csv", "a.pdf", "a.docx", "a.txt"]
BREAKDOWNS = re.compile(r'fourfold_(?:fallbacks_total\{kind="(?:writer|\w+[st]or|entry)"|dead_letters_total\{).*')
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "iVBORw0KGgo="}}


class Fuzzer:
    def __init__(self, document, seed):
        self.dice, self._schemas = random.Random(seed), document["components"]["schemas"]
        self.routes = [
            (method, path, route) for path, all in document["paths"].items() for method, route in all.items()
        ]

    def request(self, method, path, route):
        dice, query = self.dice, {}
        for parameter in route.get("parameters", ()):
            name, odd = parameter["name"], dice.random() < 0.15
            if parameter["in"] == "path":
                value = dice.choice(TEXTS[1:] if odd else FILES if "/files/" in path and name == "name" else NAMES)
                path = path.replace(f"{{{name}}}", quote(value, "", errors="surrogatepass").replace(".", "%2E")[:9000])
            elif parameter["in"] == "query" and dice.random() < 0.3:
                query[name] = ascii(dice.choice(ODD) if odd else self._value(parameter["schema"])).strip("'")[:900]
        return {"method": method, "url": path, "params": query, "content": self._body(method, path, route)}

    def _body(self, method, path, route):
        dice, content = self.dice, route.get("requestBody", {}).get("content", {})
        if method not in ("put", "post"):
            return None
        if "application/octet-stream" in content:
            starts = [b"", b"%PDF-1.4\n", b"PK\x03\x04", b"<table><tr><td colspan=99999>", b'{"text":', b"\xff\xfe"]
            return dice.choice(starts) + dice.choice(TEXTS).encode(errors="surrogatepass")
        body = self._value(content["application/json"]["schema"]) if content else {"model": MODEL, "max_tokens": 99}
        if path.endswith("/turns") or not content:
            body = {name: value for name, value in body.items() if not content or dice.random() < 0.3}
            body["messages"] = self._messages()
            body |= {"policy": {"budget": dice.choice([150, 600, 4000]), "collections": ["a"]}} if content else {}
        if "tasks" in body:
            body["tasks"] = [{"question": self._text(), dice.choice(["text", "ref", "document"]): self._text()}]
        if path.endswith("memory-tool"):
            body["input"] = {"command": dice.choice(["create", "view", "insert", "rename"]), "path": "/memories/a"}
            body["input"] |= {"file_text": self._text(), "insert_line": 0, "view_range": [1, 2]}
        for _ in range(dice.choice([0, 0, 1, 1, 3])):
            body = self._damaged(body)
        if isinstance(body, dict):
            body.pop("timeout", None)  # A short one asks for a time-out.
        data = json.dumps(body).encode()
        return data[: dice.randrange(len(data))] if dice.random() < 0.03 else data

    def _text(self):
        return self.dice.choice(
            TEXTS if self.dice.random() < 0.4 else ["What is my locker code?", "It is 7741.", *NAMES]
        )

    def _messages(self):
        id, own = f"c{self.dice.randrange(99)}", self.dice.choice(["look", "fourfold_recall", "memory"])
        step = [assistant([call(id, own, query=self._text())]), user([result(id, self._text())])]
        said = user(self._text(), **self.dice.choice([{}, {}, {"at": self.dice.choice(DATES)}, {"pin": True}]))
        return self.dice.choice([[said], [assistant(self._text()), said], [said, *step], step, [user([IMAGE])]])

    def _value(self, schema):
        dice = self.dice
        if "$ref" in schema:
            return self._value(self._schemas[schema["$ref"].rpartition("/")[2]])
        if options := schema.get("anyOf"):
            return self._value(dice.choice(options))
        if "enum" in schema or "const" in schema:
            return dice.choice(schema.get("enum") or [schema["const"]])
        match schema.get("type"):
            case "object":
                wanted, fields = schema.get("required", ()), schema.get("properties", {})
                return {k: self._value(inner) for k, inner in fields.items() if k in wanted or dice.random() < 0.3}
            case "array":
                return [self._value(schema.get("items", {})) for _ in range(dice.randint(1, 2))]
            case "integer" | "number":
                return dice.choice([1, 2, 500, schema.get("minimum", 0), schema.get("maximum", 10**12)])
            case "string":
                return dice.choice(DATES) if schema.get("format") == "date-time" else self._text()
        return dice.choice([True, False]) if schema.get("type") == "boolean" else None

    def _damaged(self, value):
        """One place in it gets an odd value."""
        if not (isinstance(value, dict | list) and value and self.dice.random() < 0.9):
            return self.dice.choice(ODD)
        value, at = value.copy(), self.dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[at] = self._damaged(value[at])
        return value


def fuzz(folder, requests, seed):
    """Gives the count of each status, and the problems."""
    statuses, problems = Counter(), []
    with stand_in() as (model, settings), Processes(folder, **settings) as processes:
        port = processes.role("serve").wait_ready().port
        headers = {"x-api-key": model.key, "anthropic-version": "2023-06-01"}
        with httpx2.Client(base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=90, trust_env=False) as http:
            fuzzer = Fuzzer(http.get("/openapi.json").json(), seed)
            turns = [route for route in fuzzer.routes if route[1].endswith("/turns")]
            deck = fuzzer.routes + turns * (len(fuzzer.routes) // 2)
            for number in range(requests):
                if not number % len(deck):
                    fuzzer.dice.shuffle(deck)
                request = fuzzer.request(*deck[number % len(deck)])
                status, text = _send(http, request)
                statuses[status] += 1
                if status == "none" or (
                    status >= 500 and ("Fourfold" in text or '"stored"' in text or "{" not in text)
                ):
                    problems.append(f"{number}: {status} {text[:200]} for {str(request)[:600]}")
            problems += BREAKDOWNS.findall(http.get("/metrics").text)
    return statuses, problems


def _send(http, request):
    """An error that the stand-in model gave is relayed, and is not ours."""
    try:
        with http.stream(**request) as response:
            endless = response.is_success and request["url"] == "/v1/events"
            return response.status_code, "" if endless else response.read().decode(errors="replace")
    except httpx2.TransportError as error:
        return "none", repr(error)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="make fuzz ARGS=", description=__doc__)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    logs = tempfile.mkdtemp(prefix="fourfold-fuzz-")
    statuses, problems = fuzz(logs, **vars(parser.parse_args()))
    print(f"{dict(statuses.most_common())}, {len(problems)} problems. Logs are in {logs}.")
    sys.exit("\n".join(problems[:50]) or None)
