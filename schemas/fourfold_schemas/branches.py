"""Sessions that share a past and then part ways, such as an edited conversation and its original."""

import re

from fourfold_schemas.base import Frozen, Time
from fourfold_schemas.subjects import Key, digest, token, untoken
from fourfold_schemas.work import Task

_SUFFIX = re.compile(r"--branch-[0-9a-f]{32}\Z")
MAX_ROOT = 256 - len("--branch-") - 32
"""The longest session id whose branches still have valid ids."""


def branch_id(root: str, cause: str) -> str:
    """The id of the branch of session `root` that `cause` leads to."""
    return f"{root}--branch-{digest(cause)}"


def family(name: str) -> str:
    """The token of the root session, from the token of the root or of any of its branches."""
    return token(_SUFFIX.sub("", untoken(name)))


def are_siblings(name: str, other: str) -> bool:
    """Whether two session tokens are different branches of one conversation. Neither may see the other's turns."""
    return name != other and family(name) == family(other)


class ForkSession(Task):
    """Start the session at `key` as a copy of `source`, up to the commit that ended one of its turns."""

    worker, topic = "writer", "fork"
    source: Key
    seq: int
    at: Time
    """When it was asked for. An erasure since then wins."""


class Forked(Frozen):
    """The copy is whole, and takes turns."""
