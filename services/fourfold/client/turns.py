"""Turns, delegations and transcripts."""

import uuid
from collections.abc import Sequence
from typing import Any

from fourfold.client.transport import Call, Endpoint, path
from fourfold_schemas.messages import Referenced, Transcript
from fourfold_schemas.policy import Policy
from fourfold_schemas.turns import Reply


def _turn(session: str, messages: Sequence[Any] | str = (), **fields: Any) -> Call[Reply]:
    """Publish what is new, and get the request to send next. A string is one user message.

    `fields` are the turn's: `mode`, `turn_id`, `user`, `scope`, `format`, `model`, `system`, `tools`, `policy`,
    `scratchpad`, `context`, `usage`, `replaces` and `compacted`.
    """
    if isinstance(policy := fields.get("policy"), Policy):
        fields["policy"] = policy.model_dump(exclude_unset=True)
    messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    return Call("POST", path("sessions", session, "turns"), Reply, _identified(fields) | {"messages": messages})


def _delegate(session: str, tasks: Sequence[Any], **fields: Any) -> Call[Reply]:
    """Run read-only subtasks in parallel. The reply's `findings` are in the tasks' order."""
    return Call("POST", path("sessions", session, "delegations"), Reply, _identified(fields) | {"tasks": tasks})


def _reply(session: str, turn_id: str) -> Call[Reply]:
    """A past turn's reply again."""
    return Call("GET", path("sessions", session, "turns", turn_id), Reply)


def _messages(session: str, after: int = 0) -> Call[Transcript]:
    """One page of the transcript, as it was published."""
    return Call("GET", path("sessions", session, "messages"), Transcript, query={"after": after})


def _reference(session: str, ref: str) -> Call[Referenced]:
    """What a reference such as `m17` stands for."""
    return Call("GET", path("sessions", session, "references", ref), Referenced)


def _identified(fields: dict[str, Any]) -> dict[str, Any]:
    """A request always has an id, which is what makes a retry safe."""
    return fields | {"turn_id": fields.get("turn_id") or uuid.uuid4().hex}


class TurnEndpoints:
    turn = Endpoint(_turn)
    delegate = Endpoint(_delegate)
    reply = Endpoint(_reply)
    messages = Endpoint(_messages)
    reference = Endpoint(_reference)
