"""Reads back what a run left in the log, with empty caches."""

import asyncio
import json
from contextlib import suppress

from fourfold.adapters.jetstream.streams import DEAD
from fourfold.adapters.jetstream.transcript import messages_after
from fourfold.core.window.assembly import assemble
from fourfold.core.window.replies import reply_for
from fourfold.replay.playback import play_back
from fourfold.replay.verification import verify
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.subjects import user_owner
from tests.support.anthropic_rules import problems


async def read_back(history, url):
    async with connected(Settings(), url, provisioned=False) as runtime:
        for at in range(0, len(history.sessions), 8):
            await asyncio.gather(*(_patiently(runtime, session) for session in history.sessions[at : at + 8]))
        for user, secret in history.erased.items():
            async for entry in runtime.log.read(f"default.{user_owner(user)}.>"):
                if secret.encode() in (await runtime.log.whole(entry)).data:
                    history.broken.append(f"{secret} is still in {entry.subject}")
        history.broken += [f"dead letter on {subject}" for subject in await runtime.store.subjects(DEAD, ">")]


async def _patiently(runtime, session):
    """An election may still be under way."""
    for _ in range(10):
        with suppress(FourfoldError):
            return await _read_session(runtime, session)
        await asyncio.sleep(2)
    return await _read_session(runtime, session)


async def _read_session(runtime, session):
    sessions = runtime.sessions
    if (head := await sessions.find("default", session.name)) is None:
        return
    session.transcript = [json.dumps(message.published) async for message in messages_after(sessions, head.key, 0)]
    # The replay folds the whole log from its start. The recorded reply comes by the turn index and checkpoints.
    log = list(play_back([(entry.seq, await sessions.parse(entry)) async for entry in runtime.log.read(head.key.path)]))
    replayed = {moment.turn_id: assemble(moment.state) for moment in log if moment.handed_out}
    if difference := verify(session.name, log).difference:
        del replayed[difference.turn_id]
    for turn in session.turns:
        turn.replayed = replayed.get(turn.turn_id)
        if outcome := await sessions.outcome(head, turn.turn_id):
            then = await sessions.at(head.key, outcome.seq)
            turn.recorded = json.loads(reply_for(then.state, then.event).model_dump_json())
        if "request" in (turn.recorded or {}):
            over = turn.recorded["tokens"] > turn.recorded["receipt"]["budget"]
            turn.faults = problems(turn.recorded["request"]) + ["over budget"] * over
