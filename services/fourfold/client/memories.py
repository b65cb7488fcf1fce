"""Records, the memory tool and scratchpads."""

import uuid
from typing import Any

from fourfold.client.transport import Call, Endpoint, path
from fourfold_schemas.memory import Memory, MemoryList, Scratchpad, ToolResult


def _remember(user: str, key: str, text: str, *, request_id: str | None = None, **fields: Any) -> Call[Memory]:
    """Set or correct a record. `fields` are `scope`, `at`, `expires_at`, `pin`, `session` and `turn_id`."""
    return Call("PUT", path("users", user, "memories", key), Memory, fields | {"text": text}, _once(request_id))


def _retract(user: str, key: str, *, scope: str | None = None, request_id: str | None = None) -> Call[Memory]:
    """Withdraw a record, so that no window shows it again."""
    return Call("DELETE", path("users", user, "memories", key), Memory, query=_once(request_id) | {"scope": scope})


def _memory(user: str, key: str, *, scope: str | None = None) -> Call[Memory]:
    """A record's current value."""
    return Call("GET", path("users", user, "memories", key), Memory, query={"scope": scope})


def _memories(user: str, *, scope: str | None = None, inactive: bool = False) -> Call[MemoryList]:
    """The current records of one scope, or of all. `inactive` adds the expired and retracted ones."""
    return Call("GET", path("users", user, "memories"), MemoryList, query={"scope": scope, "inactive": inactive})


def _memory_history(user: str, key: str, *, scope: str | None = None) -> Call[MemoryList]:
    """A record's values, newest first."""
    return Call("GET", path("users", user, "memories", key, "history"), MemoryList, query={"scope": scope})


def _memory_tool(user: str, input: Any, *, scope: str | None = None, request_id: str | None = None) -> Call[ToolResult]:
    """Run one call of Anthropic's memory tool. `input` is the call's, as the model wrote it."""
    body = {"input": input, "scope": scope}
    return Call("POST", path("users", user, "memory-tool"), ToolResult, body, _once(request_id))


def _scratchpad(session: str) -> Call[Scratchpad]:
    """A session's scratchpad. Write it with a turn's `scratchpad` field."""
    return Call("GET", path("sessions", session, "scratchpad"), Scratchpad)


def _once(request_id: str | None) -> dict[str, Any]:
    """A change always has an id, which is what makes a retry safe."""
    return {"request_id": request_id or uuid.uuid4().hex}


class MemoryEndpoints:
    remember = Endpoint(_remember)
    retract = Endpoint(_retract)
    memory = Endpoint(_memory)
    memories = Endpoint(_memories)
    memory_history = Endpoint(_memory_history)
    memory_tool = Endpoint(_memory_tool)
    scratchpad = Endpoint(_scratchpad)
