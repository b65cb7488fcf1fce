"""What a call does, told by signs that hold for any tool: its shape, its result, and a verb of looking."""

import hashlib
import re
from typing import Literal

from fourfold.core.compress.values import is_identifier, values_in
from fourfold.core.text.memo import for_short_texts
from fourfold.core.window.content import compact_json, leaves
from fourfold_schemas.blocks import CallBlock

Effect = Literal["read", "run", "change"]

_LOOKS = re.compile(
    r"(?:^|[_.-])(?:get|list|ls|read|view|show|cat|head|tail|search|find|grep|rg|glob|look(?:up)?|fetch|describe|recall)"
    r"(?:$|[_.-])"
)
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WRITES = re.compile(r"(?<![\d&=<>-])>>?\s*(?!/dev/|&)[\w./~\"'$-]*[./]|<<|\bsed\s+-\w*i")
"""A shell's ways to write a file."""
_FIRST_WORD = re.compile(r"(?:cd \S+ *(?:&&|;) *)?(\S+)")
_FILE = re.compile(r"(?<![\w@./:-])/?(?:[\w.-]+/)*[\w-]*\.[A-Za-z]\w{0,7}(?![\w(@/]|\.\w)")
_LINE, _ACKNOWLEDGEMENT = 400, 200
"""Characters: of an argument that may name things, and of a result that only says that something was done."""
_SUBJECTS = 8


def key_of(call: CallBlock) -> str:
    return hashlib.blake2b(compact_json([call.name, call.input]).encode(), digest_size=6).hexdigest()


def files_in(call: CallBlock) -> list[str]:
    return list(dict.fromkeys(name for line in _naming(call) for name in _files_named(line)))[:_SUBJECTS]


def subjects_of(call: CallBlock) -> tuple[str, ...]:
    """The files and ids that a call names, apart from those in any content that it carries."""
    ids = (value for line in _naming(call) for value in values_in(line) if is_identifier(value) or "/" in value)
    names = (name.rstrip("/").rpartition("/")[2] for name in (*files_in(call), *ids))
    return tuple(dict.fromkeys(filter(None, names)))[:_SUBJECTS]


def effect_of(call: CallBlock, result: str) -> Effect:
    """A `read` shows what is there, a `change` alters it, and a `run` computes something new."""
    texts = [text for text in leaves(call.input) if text.strip()]
    first = texts[0][:_LINE].partition("\n")[0] if texts else ""
    if _WRITES.search(first):
        return "change"
    verb = match[1] if (match := _FIRST_WORD.match(first)) and match[1].isalpha() else ""
    if _LOOKS.search(_CAMEL.sub("_", call.name).lower()) or _LOOKS.search(verb):
        return "read"
    carries = len(texts) > 1 and any("\n" in text for text in texts)
    if carries or len(result) <= _ACKNOWLEDGEMENT or result.startswith("{"):
        return "change"
    # Much text for nothing but a file's name, or with that name after a filter, is the file.
    return "read" if files_in(call) and (" " not in first or verb in ("sed", "awk", "nl")) else "run"


@for_short_texts(4000)
def _files_named(line: str) -> tuple[str, ...]:
    return tuple(_FILE.findall(line))


def _naming(call: CallBlock) -> list[str]:
    """Content that is carried has several lines. A lone argument is a command, and names things at its ends."""
    texts = list(leaves(call.input))
    if len(texts) == 1:
        lines = texts[0].strip().splitlines() or [""]
        return [lines[0][:_LINE], lines[-1][-_LINE:]]
    return [text for text in texts[:64] if len(text) <= _LINE and "\n" not in text]
