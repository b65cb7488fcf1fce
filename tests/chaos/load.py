"""Conversations published by bare nats-py, as a backend with none of our code would."""

import asyncio
import json
import random
from contextlib import suppress

import nats

from tests.chaos.history import Session, Turn
from tests.support.messages import assistant, call, result, user

WORDS = ["order", "invoice", "refund", "parcel", "address", "delay", "card", "plan", "router", "ticket", "warranty"]
BUDGET = {"budget": 900, "token_scale": 1}  # Tight enough for a rewrite every few turns.
TOOLS = [{"name": "orders", "description": "Lists orders.", "input_schema": {"type": "object"}}]


class Load:
    def __init__(self, history, seed, patience):
        self.history, self.seed, self._patience = history, seed, patience
        self.finished = 0
        self.allowed = 0
        """Turns start only while `finished` is below this, so the load cannot run out before the faults do."""
        self._turns = {}

    async def run(self, client, sessions, at_once):
        hearing = await client.subscribe("fourfold.windows.default.>", cb=self._hear)
        await client.flush()
        slots = asyncio.Semaphore(at_once)
        share, extra = divmod(self.history.planned_turns, sessions)
        async with asyncio.TaskGroup() as group:
            for number in range(sessions):
                session = Session(f"s{self.seed}-{number}")
                self.history.sessions.append(session)
                group.create_task(self._converse(client.jetstream(), session, share + (number < extra), slots))
        await hearing.unsubscribe()

    async def _hear(self, message):
        if (known := self._turns.get(tuple(message.subject.split(".")[-2:]))) is None:
            return  # An errand's.
        turn, answered = known
        turn.heard.append(json.loads(message.data))
        if "request" in turn.heard[-1]:
            answered.set()

    async def _converse(self, stream, session, turns, slots):
        """Send turns in bursts without waiting for their windows.

        Only a burst's last turn is ever sent again once acknowledged: a retry would hide the loss of the others.
        """
        dice = random.Random(f"{self.seed} {session.name}")
        subject = f"fourfold.turns.default.{session.name}"
        while len(session.turns) < turns:
            async with slots:
                while self.finished >= self.allowed:
                    await asyncio.sleep(0.02)
                burst = min(dice.randint(1, 4), turns - len(session.turns))
                for _ in range(burst):
                    turn, body = _compose(session, dice)
                    answered = asyncio.Event()
                    self._turns[session.name, turn.turn_id] = turn, answered
                    await _publish(stream, subject, body)
                    session.turns.append(turn)
                patience = self._patience
                while not await _within(patience, answered):
                    await _publish(stream, subject, body)
                    patience = min(2 * patience, 30)
                self.finished += burst


def prose(dice, words):
    return " ".join(dice.choices(WORDS, k=words)) + "."


def _compose(session, dice):
    """Every other session is a tool loop. Embedding costs more than all the rest, so one in four is searched."""
    number, kind = len(session.turns), int(session.name.rpartition("-")[2]) % 8
    mark = f"{session.name}t{number}z"
    said = user(f"{mark} {prose(dice, dice.randint(3, 50))}")
    if not number:
        messages = [user(f"{mark} My locker code is {dice.randrange(10**4)}.")]
    elif kind % 2 and dice.random() < 0.8:
        messages = _step(mark, dice)
    else:
        messages = [assistant(f"Reply {mark[:-1]}: {prose(dice, dice.randint(20, 120))}"), said]
    body = {"turn_id": f"t{number}", "messages": messages}
    if not number:
        policy = BUDGET | {"recall": "user" if kind < 2 else "off", "own_tools": ["recall", "scratchpad"]}
        body |= {"system": "You answer support questions.", "policy": policy}
        body |= ({"tools": TOOLS} if kind % 2 else {}) | ({"user": f"u-{session.name}"} if kind < 2 else {})
    return Turn(body["turn_id"], list(map(json.dumps, messages)), mark=mark), json.dumps(body).encode()


def _step(mark, dice):
    """A call with its result, which may be large enough to be read, or a call that Fourfold answers itself."""
    if (roll := dice.random()) < 0.05:
        return [assistant([call(mark, "fourfold_recall", ref="m1")])]
    if roll < 0.1:
        return [assistant([call(mark, "fourfold_scratchpad", text=prose(dice, 15))])]
    rows = 300 if roll < 0.13 else dice.randint(1, 10)
    orders = [{"id": f"ORD-{dice.randrange(10**6)}", "note": prose(dice, 4)} for _ in range(rows)]
    return [assistant([call(mark, "orders", page=mark[:-1])]), user([result(mark, json.dumps(orders))])]


async def _publish(stream, subject, body):
    """Return once JetStream has acknowledged the turn."""
    while True:
        with suppress(nats.errors.Error, TimeoutError):
            return await stream.publish(subject, body, timeout=2)
        await asyncio.sleep(0.2)


async def _within(seconds, event):
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()
