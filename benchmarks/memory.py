"""Times memory commands through the gateway, at a usual size and at ten times that.

The two sizes take turns, so that other load on the machine falls on both. CPU time is this process's, which holds the
client, the gateway and the workers, but not the NATS server.
"""

import statistics
import tempfile
import time
from pathlib import Path

from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings

SIZES = {"usual": (100, 20), "ten times": (1000, 200)}
"""Records, and files of 2 KB."""
ROUNDS = 40
NOTES = "".join(f"- note {line}: the customer asked about delivery times\n" for line in range(40))


def fill(client, user, records, files):
    for number in range(records + records // 5):  # A fifth of them are corrected.
        client.remember(user, f"order_{number % records}", f"Order {7000 + number} was for {number % 9} spare wheels")
    for number in range(files):
        client.memory_tool(user, {"command": "create", "path": f"/memories/{number}.md", "file_text": NOTES})
    client.turn(user, "Which order had the wheels?", user=user, policy={"own_tools": ["memory"]})


def steps(client, user, n):
    def tool(command, **fields):
        result = client.memory_tool(user, {"command": command, **fields})
        assert not result.is_error, result.content

    def reply(content, *more):
        client.turn(user, [{"role": "assistant", "content": content}, *more])

    path = "/memories/new.md"
    view = {"command": "view", "path": "/memories/0.md", "view_range": [1, 2]}
    return {
        "set a record": lambda: client.remember(user, "address", f"{n} Oak Street"),
        "read a record": lambda: client.memory(user, "address"),
        "list records": lambda: client.memories(user),
        "create": lambda: tool("create", path=path, file_text=NOTES),
        "view a file": lambda: tool("view", path=path),
        "view the root": lambda: tool("view", path="/memories"),
        "str_replace": lambda: tool("str_replace", path=path, old_str="note 7:", new_str="note seven:"),
        "insert": lambda: tool("insert", path=path, insert_line=3, insert_text="- one more"),
        "rename": lambda: tool("rename", old_path=path, new_path="/memories/old.md"),
        "delete": lambda: tool("delete", path="/memories/old.md"),
        "question, after those writes": lambda: reply(
            "OK.", {"role": "user", "content": f"What was order {7000 + n}?"}
        ),
        "question, memory unchanged": lambda: reply("OK.", {"role": "user", "content": f"Who sent order {7040 + n}?"}),
        "tool-loop turn": lambda: reply([{"type": "tool_use", "id": f"t{n}", "name": "memory", "input": view}]),
    }


def main():
    timings = {}
    with (
        tempfile.TemporaryDirectory() as data,
        in_background(Settings(data=Path(data), port=0)) as service,
        Client(service.url) as client,
    ):
        for user, size in SIZES.items():
            fill(client, user, *size)
        for n in range(ROUNDS):
            for user in SIZES:
                for name, step in steps(client, user, n).items():
                    wall, cpu = time.perf_counter(), time.process_time()
                    step()
                    taken = time.perf_counter() - wall, time.process_time() - cpu
                    timings.setdefault(name, {}).setdefault(user, []).append(taken)
    print(f"{'median ms, wall / CPU':30}", *(f"{user:>16}" for user in SIZES))
    for name, by_user in timings.items():
        medians = ([1000 * statistics.median(one) for one in zip(*taken, strict=True)] for taken in by_user.values())
        print(f"{name:30}", *(f"{wall:8.1f} /{cpu:6.1f}" for wall, cpu in medians))
