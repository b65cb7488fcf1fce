"""Cutting a text into the fragments that the record keeps or leaves out."""

import re
from collections.abc import Iterator

from fourfold.core.compress.values import values_in
from fourfold.core.text.credentials import redacted
from fourfold.core.text.tokens import count
from fourfold_schemas.handover import Fragment

WIDTH = 240
"""The characters of one fragment, unless a single word is longer."""
_LONGEST_WORD = 400
_SCANNED = 30_000
"""Characters at each end of a text. What lies between is a data set, to be searched and not remembered."""
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z][a-z]\.)(?<!\b[A-Za-z]\.)(?<! \.)\s+|(?<=[。！？])")
_LIST_ENTRY = re.compile(r"([ \t]*)(?:[-*•]|\d{1,2}[.)]) ")
_BOLD = re.compile(r"(?<![\w*])\*\*([^*\s][^*]{0,80})\*\*")
_CLAUSE_END = re.compile(r"[,;:，；、]\s*")
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,32}m")


def copyable(text: str) -> str:
    """The part of a text that the record may copy from. Credentials are taken out before anything is cut."""
    if len(text) > 2 * _SCANNED:
        return f"{redacted(text[:_SCANNED])}\n…\n{redacted(text[-_SCANNED:])}"
    return redacted(_COLOUR_CODE.sub("", text) if "\x1b" in text else text)


def fragment(place: int, lead: str, text: str, worth: float, *, is_core: bool = False) -> Fragment:
    return Fragment(place, lead, text, count(text) + 1, round(worth, 3), is_core, tuple(values_in(text)))


def chunks_of(line: str, width: int = WIDTH) -> Iterator[tuple[str, str]]:
    """A line in pieces of about `width` characters, each after what parts it from the one before. No word is split."""
    at, lead = 0, ""
    while len(line) - at > width:
        clauses = [clause.end() for clause in _CLAUSE_END.finditer(line, at + width // 2, at + width)]
        spaced = [end for end in clauses if line[end - 1] == " " or not line[end - 1].isascii()]
        end = spaced[-1] if spaced else line.rfind(" ", at + width // 4, at + width) + 1
        end = end or line.find(" ", at + width, at + _LONGEST_WORD) + 1 or (clauses or [at + _LONGEST_WORD])[-1]
        yield lead, line[at:end].rstrip()
        at, lead = end, " " * (line[end - 1 : end] == " ")
    if line[at:].strip():
        yield lead, line[at:].rstrip()


def lines_of(text: str) -> list[tuple[str, str]]:
    """Each line that says something, after its line break and indentation."""
    found = []
    for line in text.splitlines():
        if bare := line.strip():
            indent = "\n" + line[: len(line) - len(line.lstrip())][:24]
            found += [(lead if at else indent, piece) for at, (lead, piece) in enumerate(chunks_of(bare))]
    return found


def sentences_of(text: str) -> list[tuple[str, str]]:
    """As people type them in a chat: one may start in lower case, or end at a line break.

    An entry of a list stays together with the entries under it, which would mean something else under another.
    """
    said: list[str] = []
    depth = None
    for line in filter(str.strip, text.splitlines()):
        entry = _LIST_ENTRY.match(line)
        if entry and depth is not None and len(entry[1]) > depth:
            said[-1] += f" {line.strip()}"
            continue
        depth = len(entry[1]) if entry else None
        said += [line.strip()] if entry else _SENTENCE_END.split(line.strip())
    width = (2 * WIDTH if _LIST_ENTRY.match(sentence) else WIDTH for sentence in said)
    return [
        (lead if at else " ", piece)
        for one, most in zip(said, width, strict=True)
        for at, (lead, piece) in enumerate(chunks_of(_BOLD.sub(r"\1", one), most))
    ]
