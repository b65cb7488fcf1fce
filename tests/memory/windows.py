import re
import time
import uuid

from fourfold.core.window.content import as_blocks, block_text
from tests.support.anthropic_rules import problems


def text_of(reply):
    assert problems(reply.request | {"model": "claude-haiku-5-5", "max_tokens": 100}) == []
    return "\n".join(block_text(b) for message in reply.request["messages"] for b in as_blocks(message["content"]))


def section(reply, name):
    return "\n".join(re.findall(rf"<fourfold_{name}>(.*?)</fourfold_{name}>", text_of(reply), re.DOTALL))


def ask(client, user, words, **fields):
    """The window that a new session would get."""
    return client.turn(uuid.uuid4().hex, words, user=user, mode="preview", **fields)


def go_on(client, session, words="Go on, please.", **fields):
    return client.turn(session, [{"role": "assistant", "content": "OK."}, {"role": "user", "content": words}], **fields)


def eventually(check, seconds=20):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found
