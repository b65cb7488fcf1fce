"""Long texts, each with one thing to find."""

import json
import random

REFUNDS = "Customers get their money back within 45 days of returning a parcel."

_SUBJECTS = ["The warehouse", "Our night shift", "Each courier", "The canteen", "A supervisor", "The loading dock"]
_VERBS = ["inspects", "repaints", "counts", "cleans", "labels", "stacks", "photographs"]
_OBJECTS = ["the shelves", "every forklift", "the pallets", "spare helmets", "the fire doors", "old radios"]
_TIMES = ["on Mondays", "after lunch", "in spring", "before an audit", "when it rains", "at dawn"]


def handbook(paragraphs=40, fact=REFUNDS, seed=0):
    pick = random.Random(seed).choice
    body = [
        " ".join(f"{pick(_SUBJECTS)} {pick(_VERBS)} {pick(_OBJECTS)} {pick(_TIMES)}." for _ in range(4))
        for _ in range(paragraphs)
    ]
    body[paragraphs * 2 // 3] += f" {fact}"
    return "\n\n".join(body)


FAILURE = "2027-01-02T03:14:07Z ERROR ledger could not write segment 88: no space left on device"


def log(lines):
    rng = random.Random(1)
    body = [
        f"2027-01-02T{n // 3600 % 24:02}:{n // 60 % 60:02}:{n % 60:02}Z INFO api request=r{n:06}"
        f" {rng.choice(['GET /orders', 'POST /carts', 'GET /health'])} status=200 took={rng.randrange(900)}ms"
        for n in range(lines)
    ]
    body[lines * 3 // 5] = FAILURE
    return "\n".join(body)


def order(n):
    return {"id": f"ORD-{n:05}", "buyer": {"name": f"Buyer {n}", "note": 'says "hi}, {there"'}, "total": n * 7}


def orders(count):
    return json.dumps({"page": 1, "orders": [order(n) for n in range(count)]})


RETRY = '''def retry_delay(attempt):
    """Seconds to back off before trying again."""
    if attempt > 6:
        return 60
    return 2**attempt'''


def module(functions=150):
    body = [f"def column_{n}(row):\n    value = row.get({n})\n    return str(value).strip()" for n in range(functions)]
    body[functions // 2] = RETRY
    return "\n\n\n".join(body)
