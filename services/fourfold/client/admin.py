"""Erasure and dead letters."""

from fourfold.client.transport import Call, Endpoint, path
from fourfold_schemas.admin import DeadLetters, Erasure, Retried


def _erase_user(user: str) -> Call[Erasure]:
    """Erase a user's sessions and memories. It returns when that is done."""
    return Call("DELETE", path("users", user), Erasure)


def _erase_session(session: str) -> Call[Erasure]:
    """Erase a session and the memories that came from it alone. It returns when that is done."""
    return Call("DELETE", path("sessions", session), Erasure)


def _erase_message(session: str, ref: str | int) -> Call[Erasure]:
    """Erase one message, such as `m17`, and all that came of it. It returns when that is done."""
    return Call("DELETE", path("sessions", session, "messages", str(ref)), Erasure)


def _dead_letters(after: int = 0) -> Call[DeadLetters]:
    """One page of the messages that workers gave up on."""
    return Call("GET", path("dead-letters"), DeadLetters, query={"after": after})


def _retry_dead_letter(id: int) -> Call[Retried]:
    """Send a dead letter back to its queue."""
    return Call("POST", path("dead-letters", str(id), "retry"), Retried)


class AdminEndpoints:
    erase_user = Endpoint(_erase_user)
    erase_session = Endpoint(_erase_session)
    erase_message = Endpoint(_erase_message)
    dead_letters = Endpoint(_dead_letters)
    retry_dead_letter = Endpoint(_retry_dead_letter)
