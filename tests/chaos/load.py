"""Conversations published by bare nats-py, as a backend with none of our code would."""

import asyncio
import json
import random
from contextlib import suppress

import nats

from tests.chaos.history import Session, Turn

WORDS = ["order", "invoice", "refund", "parcel", "address", "delay", "card", "plan", "router", "ticket", "warranty"]
BUDGET = 1500  # Tight enough that every session is rewritten, so the selector and compressor have work.


class Load:
    def __init__(self, history, seed, patience):
        self.history, self.seed, self._patience = history, seed, patience
        self.finished = 0
        self.allowed = 0
        """Turns start only while `finished` is below this, so the load cannot run out before the faults do."""
        self._turns = {}

    async def run(self, client, sessions, at_once):
        await client.subscribe("fourfold.windows.default.>", cb=self._hear)
        await client.flush()
        slots = asyncio.Semaphore(at_once)
        share, extra = divmod(self.history.planned_turns, sessions)
        async with asyncio.TaskGroup() as group:
            for number in range(sessions):
                session = Session(f"s{number}")
                self.history.sessions.append(session)
                group.create_task(self._converse(client.jetstream(), session, share + (number < extra), slots))

    async def _hear(self, message):
        turn, answered = self._turns[tuple(message.subject.split(".")[-2:])]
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


def _compose(session, dice):
    number = len(session.turns)
    roles = ["assistant", "user"] if number else ["user"]
    texts = [
        f"{session.name} t{number} {role}: {' '.join(dice.choices(WORDS, k=dice.randint(3, 50)))}" for role in roles
    ]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    body = {"turn_id": f"t{number}", "messages": messages}
    if not number:
        # Embedding costs more than all the rest of a turn, so only one session in four is indexed and searched.
        recall = "off" if int(session.name[1:]) % 4 else "session"
        body |= {"system": "You answer support questions.", "policy": {"budget": BUDGET, "recall": recall}}
    return Turn(body["turn_id"], texts), json.dumps(body).encode()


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
