"""What callers do over HTTP beside the conversations. Each errand checks its own promise, and bears any outage."""

import asyncio
import json
import random
import traceback
from itertools import count, cycle

import httpx2

from tests.chaos.load import prose
from tests.chaos.model import MODEL
from tests.support.messages import assistant, user

TURNS_PER_ERRAND = 40
MAX_TRIES = 400


class Errands:
    def __init__(self, load, urls, model_key):
        self._load, self._urls, self._model_key = load, cycle(urls), model_key
        self._dice = random.Random(load.seed)

    async def run(self):
        """Keeps pace with the load, with every kind at least once."""
        kinds = [self.drop_in, self.memory, self.delegation, self.ingest, self.erasure]
        history, places = self._load.history, asyncio.Semaphore(4)
        history.planned_errands = max(history.planned_turns // TURNS_PER_ERRAND, len(kinds))

        async def one(number, kind):
            async with places:
                name = f"e{self._load.seed}x{number}"
                try:
                    await kind(name)
                except AssertionError as error:
                    line = traceback.extract_tb(error.__traceback__)[-1].line
                    history.broken.append(f"{kind.__name__} {name}: {line} {str(error)[:300]}")
                history.errands[kind.__name__] += 1

        async with httpx2.AsyncClient(timeout=90, trust_env=False) as self._http, asyncio.TaskGroup() as group:
            for number, kind in zip(range(history.planned_errands), cycle(kinds)):
                while self._load.finished < number * history.planned_turns / history.planned_errands:
                    await asyncio.sleep(0.05)
                group.create_task(one(number, kind))

    async def drop_in(self, name):
        """The model sees the opening and the newest message through rewrites."""
        policy = json.dumps({"budget": 900, "recall": "off"})
        headers = {"x-api-key": self._model_key, "anthropic-version": "2023-06-01", "x-fourfold-policy": policy}
        messages = []
        for step in range(8):
            messages.append(user(f"tag-{name}-{step} {prose(self._dice, 40)}"))
            body = {"model": MODEL, "max_tokens": 500, "messages": messages}
            reply = await self._send("POST", "messages", body, headers=headers)
            assert reply["content"][0]["text"].startswith(f"From tag-{name}-0 to tag-{name}-{step}."), reply
            messages.append(assistant(reply["content"]))

    async def memory(self, name):
        """A correction replaces its record once, and a new session is told the new value."""
        for city in ("Oldtown", "Newtown"):
            record = {"text": f"Lives in {city}.", "pin": True}
            await self._send("PUT", f"users/{name}/memories/home?request_id={city}", record)
        values = (await self._send("GET", f"users/{name}/memories/home/history"))["memories"]
        assert [value["text"] for value in values] == ["Lives in Newtown.", "Lives in Oldtown."], values
        window = await self._window(name, "Where do I live?", user=name)
        assert "Newtown" in window, window

    async def delegation(self, name):
        """Each task gets its own finding, or is named as timed out."""
        facts = [f"My locker code is {name}n{n}." for n in range(3)]
        tasks = [{"question": "What is the locker code?", "text": f"{prose(self._dice, 60)} {fact}"} for fact in facts]
        findings = (await self._send("POST", f"sessions/{name}/delegations", {"turn_id": "t", "tasks": tasks}))[
            "findings"
        ]
        for fact, finding in zip(facts, findings, strict=True):
            assert finding["status"] == "timed_out" or fact in str(finding["quotes"]), finding

    async def ingest(self, name):
        """A window has the current version of a file, and nothing of a deleted one."""
        question, policy = "How many days is the refund period for kettles?", {"collections": [name]}
        for days in (14, 45):
            page = f"# Refunds\n\nThe refund period for kettles is {days} days.\n\n# Other\n\n{prose(self._dice, 300)}"
            await self._send("PUT", f"collections/{name}/files/refunds.md", page.encode())
        window = await self._window(name, question, policy=policy)
        assert "14 days" not in window and ("45 days" in window or _searched_less(window)), window
        await self._send("DELETE", f"collections/{name}")
        assert "45 days" not in await self._window(f"{name}-after", question, policy=policy)

    async def erasure(self, name):
        """Nothing of an erased user comes back. The audit also looks for the secret in the log."""
        secret = f"secret{name}z"
        await self._window(name, f"My locker code is {secret}.", user=name)
        await self._window(f"{name}-again", "What is my locker code?", user=name)
        await self._send("DELETE", f"users/{name}")
        self._load.history.erased[name] = secret
        assert secret not in await self._window(f"{name}-after", "What is my locker code?", user=name)

    async def _window(self, session, text, **fields):
        body = {"turn_id": "t", "messages": [user(text)], **fields}
        return json.dumps(await self._send("POST", f"sessions/{session}/turns", body))

    async def _send(self, method, path, body=None, headers=None):
        """Tries each gateway in turn through an outage. A 500 is never part of one."""
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        for attempt in count():
            try:
                url = f"{next(self._urls)}/v1/{path}"
                response = await self._http.request(method, url, content=content, headers=headers)
                if response.status_code not in (429, 503, 504):
                    assert response.is_success, f"{response.status_code} {response.text}"
                    return response.json()
                self._load.history.waits[response.status_code] += 1
            except httpx2.TransportError:
                self._load.history.waits["no answer"] += 1
            assert attempt < MAX_TRIES, f"{method} {path} was never answered"
            await asyncio.sleep(0.5)
        return None


def _searched_less(window):
    return any(
        "search" in warning.lower() or "fallback" in warning for warning in json.loads(window)["receipt"]["warnings"]
    )
