"""Paths of the memory tool. They name entries of a table, so none ever reaches a file system."""

import re
import unicodedata
from urllib.parse import unquote

ROOT = "/memories"
MAX_PATH = 1024
MAX_NAME = 255

_ESCAPES = re.compile(r"\.\./|\\|%(?:2e|2f|5c|00|c[01]|u00)", re.IGNORECASE)
_UNSHOWABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


class Refusal(Exception):
    """A command that cannot be carried out, in words for the model."""


def inside(path: str) -> str:
    """What follows `/memories`, with no empty or `.` names. The root is the empty string."""
    if len(path) > MAX_PATH:
        raise Refusal(f"A path may have up to {MAX_PATH} characters. Use a shorter one.")
    if _UNSHOWABLE.search(path):
        raise Refusal(f"The path has a control character. Use plain names inside {ROOT}.")
    if path != ROOT and not path.startswith(f"{ROOT}/"):
        raise Refusal(f"Path must start with {ROOT}{'/' * path.startswith(ROOT)}, got: {path}")
    if _escapes(path):
        raise Refusal(
            f"The path {path} could lead outside {ROOT}. Write it without `..`, backslashes or percent-encoding."
        )
    names = [name for name in path.removeprefix(ROOT).split("/") if name not in ("", ".")]
    if any(len(name) > MAX_NAME for name in names):
        raise Refusal(f"A file or directory name may have up to {MAX_NAME} characters. Use a shorter one.")
    return "/".join(names)


def parents(path: str) -> list[str]:
    """The directories above a path, outermost first, without the root."""
    return [path[:at] for at, character in enumerate(path) if character == "/"]


def _escapes(path: str) -> bool:
    """Whether any number of decodings, by anyone who exports these files, would give a way out."""
    while not _ESCAPES.search(f"{path}/"):
        decoded = unquote(unicodedata.normalize("NFKC", path))
        if decoded == path:
            return False
        path = decoded
    return True
