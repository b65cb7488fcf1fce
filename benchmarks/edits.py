"""Times the changes that reach back into a session, beside erasing all of it, at a usual size and at ten times that."""

from benchmarks.harness import compare, served, timed
from fourfold.client import Client

TURNS = (30, 300)


def say(client: Client, session: str, n: int, **fields: object) -> None:
    reply = {"role": "assistant", "content": f"Parcel {7000 + n} is on its way to the depot. " * 8}
    client.turn(session, [reply, {"role": "user", "content": f"And where is parcel {7001 + n}?"}], **fields)


def measure(client: Client, turns: int) -> None:
    session = f"edits-{turns}"
    client.turn(session, "My customer number is 774199.", policy={"budget": 4000})
    for n in range(turns):
        say(client, session, n, turn_id=f"t{n}")
    plain = min(timed(say, client, session, turns + n) for n in range(3))
    replacing = min(timed(say, client, session, n, replaces=f"t{turns - 1 - n}") for n in range(3))
    compare(f"A turn that replaces another, against a plain one, at {turns} turns", replacing, plain, "ms")
    times = {
        "A login": timed(say, client, session, 0, user=session),
        "Erasing the last message": timed(client.erase_message, session, 2 * turns + 15),
        "Erasing the first message": timed(client.erase_message, session, 1),
    }
    whole = timed(client.erase_session, session)
    for what, taken in times.items():
        compare(f"{what}, against erasing the session, at {turns} turns", taken, whole, "ms")


def main() -> None:
    with served() as service:
        for turns in TURNS:
            measure(service.client, turns)
