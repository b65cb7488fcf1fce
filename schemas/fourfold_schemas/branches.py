"""Sessions that share a past and then part ways, such as an edited conversation and its original."""

import re

from pydantic import Field

from fourfold_schemas.base import Frozen, Time
from fourfold_schemas.subjects import Key, digest, token, untoken
from fourfold_schemas.work import Task

_SUFFIX = re.compile(r"--branch-[0-9a-f]{32}\Z")
OPENING, APART = "messages-", "--apart-"
"""The first starts the id of a conversation that no header names."""
MAX_ROOT = 256 - len("--branch-") - 32
"""The longest session id whose branches still have valid ids."""


def branch_id(root: str, cause: str) -> str:
    """The id of the branch of session `root` that `cause` leads to."""
    return f"{root}--branch-{digest(cause)}"


def apart_id(root: str, cause: str) -> str:
    """The id of a conversation that only opens like `root`, or shares its header. It can have branches of its own."""
    return f"{root[: MAX_ROOT - 48]}{APART}{digest(cause)}"


def root_of(session: str) -> str:
    return _SUFFIX.sub("", session)


def family(name: str) -> str:
    """The token of the root session, from the token of the root or of any of its branches."""
    return token(root_of(untoken(name)))


class Lineage(Frozen):
    """The branch that a conversation is on. What was said only in its other branches has been edited away."""

    session: str
    inherited: dict[str, int] = Field(default={})
    """The branches that it was copied from, each with the last message that it has of theirs."""

    def holds(self, session: str, message: int) -> bool:
        return session == self.session or message <= self.inherited.get(session, 0)


class FollowBranch(Task):
    """Make the session at `key` the one that its user's other conversations know this conversation by."""

    worker, topic = "writer", "follow"


class Adopt(Task):
    """Move the session at `key`, which has no user, into the logs of `owner`."""

    worker, topic = "writer", "adopt"
    owner: str
    at: Time
    """When it was asked for. An erasure since then wins."""


class ForkSession(Task):
    """Start the session at `key` as a copy of `source`, up to the commit that ended one of its turns."""

    worker, topic = "writer", "fork"
    source: Key
    seq: int
    at: Time
    """When it was asked for. An erasure since then wins."""


class Forked(Frozen):
    """The branch or the copy is whole, and takes turns."""
