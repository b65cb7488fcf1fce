"""Seeded workloads. The same seed gives the same text on any machine."""

import json
import random
from collections.abc import Iterator

from fourfold_schemas.base import Json

_WORDS = """
account address adjust airport almond anchor apply approve archive arrive autumn backup balance basket battery bicycle
billing border branch bridge budget cabin camera cancel canvas carrier cellar charge circuit client coffee column
concert copper courier credit customer deadline deliver deposit desert dinner discount doctor engine estimate export
factory festival filter flight forest freight garden glacier guitar harbour holiday import inspect invoice island
jacket journey kettle kitchen ladder lantern lecture ledger letter library licence market meadow meeting mirror
monitor morning mountain museum network orchard packet painting parcel payment pepper picnic pilot platform pottery
printer quarter receipt recipe refund repair report reserve river router saddle sample schedule season server shelter
signal station storage studio summer supplier switch theatre ticket timber tomato tractor traffic transfer tunnel
update valley vendor village voucher warehouse weather window winter workshop
""".split()
_GLUE = "the a my our for with near after before and of in on about".split()

SYSTEM = "You are a careful operations assistant. Look things up before you change them, and keep replies short."
TOOLS: list[Json] = [
    {
        "name": name,
        "description": f"{name.replace('_', ' ').capitalize()} by its id.",
        "input_schema": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    }
    for name in ("list_orders", "read_log", "read_file")
]


def sentence(rng: random.Random, words: int = 14) -> str:
    return " ".join(rng.choice(_GLUE if at % 3 == 1 else _WORDS) for at in range(words)).capitalize() + "."


def paragraph(rng: random.Random, sentences: int = 5) -> str:
    return " ".join(sentence(rng) for _ in range(sentences))


def tool_loop(seed: int, steps: int, rows: int = 18) -> Iterator[list[Json]]:
    """The new messages of each step of an agent. Results are JSON, logs and files, of about 2 KB by default.

    Most calls use an id from the last few results, and one in five reaches further back.
    """
    rng = random.Random(seed)
    seen = [f"ORD-{rng.randrange(10**5, 10**6)}"]
    yield [{"role": "user", "content": f"Find out why order {seen[0]} is late, and tell me what to do about it."}]
    for step in range(steps):
        tool = rng.choice(TOOLS)["name"]
        wanted = rng.choice(seen if rng.random() < 0.2 else seen[-3:])
        ids = [f"ORD-{rng.randrange(10**5, 10**6)}" for _ in range(rows)]
        seen.append(ids[0])
        if tool == "list_orders":
            text = json.dumps([{"id": id, "total": rng.randrange(9999) / 10, "note": sentence(rng, 9)} for id in ids])
        elif tool == "read_log":
            text = "\n".join(f"10:{step % 60:02}:{at:02} INFO {id} {sentence(rng, 12)}" for at, id in enumerate(ids))
        else:
            text = f"# {ids[0]}\n" + "\n".join(sentence(rng, 16) for _ in ids)
        call = {"type": "tool_use", "id": f"toolu_{seed}_{step}", "name": tool, "input": {"id": wanted}}
        yield [
            {"role": "assistant", "content": [{"type": "text", "text": sentence(rng)}, call]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call["id"], "content": text}]},
        ]


def chat(seed: int, exchanges: int, sentences: int = 2) -> list[Json]:
    """Messages of about 15 tokens a sentence, opening with the assistant so that each pair ends with the user."""
    rng = random.Random(seed)
    return [{"role": role, "content": paragraph(rng, sentences)} for role in ("assistant", "user") * exchanges]


def question(rng: random.Random) -> str:
    return f"What did I tell you about the {' '.join(rng.sample(_WORDS, 3))}?"


def documents(seed: int, count: int) -> list[Json]:
    rng = random.Random(seed)
    return [{"id": f"doc-{seed}-{n}", "title": sentence(rng, 4), "text": paragraph(rng, 6)} for n in range(count)]


def seeded(*seeds: int) -> random.Random:
    return random.Random(str(seeds))
