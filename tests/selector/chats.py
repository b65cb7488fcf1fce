"""Conversations for the running service, and what their windows show."""

import uuid

from fourfold.core.window.content import as_blocks, block_text


def said(*texts, **fields):
    return [{"role": ("user", "assistant")[n % 2], "content": text, **fields} for n, text in enumerate(texts)]


def seen(reply):
    return "\n".join(block_text(block) for m in reply.request["messages"] for block in as_blocks(m["content"]))


class Person:
    """A user whose every sitting is a session of its own."""

    def __init__(self, client):
        self.client, self.id, self.sittings = client, uuid.uuid4().hex, 0

    def sitting(self, *messages, at=None, **turn):
        """Texts alternate between the person and the assistant. Gives the session's id."""
        self.sittings += 1
        messages = said(*messages) if isinstance(messages[0], str) else messages
        dated = [{"at": at or f"2026-01-{self.sittings:02}T10:00:00Z", **message} for message in messages]
        self.client.turn(session := f"{self.id}-{self.sittings}", dated, mode="append", user=self.id, **turn)
        return session

    def asks(self, *texts, **fields):
        return seen(self.client.turn(uuid.uuid4().hex, said(*texts, **fields), user=self.id, mode="preview"))
