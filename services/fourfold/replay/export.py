"""The export format: a header, the commits exactly as they are stored, and a footer, as JSON Lines.

Every line ends with a digest of itself and of the digest before it. So a line that was changed, moved or dropped breaks
the chain there, and a file that was cut short lacks its footer.
"""

import codecs
import hashlib
import json
import re
from collections.abc import Iterable, Iterator

from pydantic import ValidationError

from fourfold_schemas.base import Frozen
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Commit

VERSION = 1
MAX_LINE_BYTES = 256 * 1024 * 1024

_HEADER = re.compile(rb'\{\s*"format":\s*"fourfold-export",\s*"version":\s*(\d{1,9})')
_FOOTER = b'{"end":true'
_SEAL = b',"digest":"%s"}'
_SEAL_BYTES = len(_SEAL % (b"0" * 64))


class _Header(Frozen):
    session: str


class _Line(Frozen):
    seq: int
    commit: Commit


class Chain:
    """Makes an export's lines, in order."""

    def __init__(self) -> None:
        self._digest = b""

    def header(self, session: str) -> bytes:
        name = json.dumps(session).encode()
        return self.sealed(b'{"format":"fourfold-export","version":%d,"session":%s' % (VERSION, name)) + b"\n"

    def commit(self, seq: int, stored: bytes) -> bytes:
        return self.sealed(b'{"seq":%d,"commit":%s' % (seq, stored)) + b"\n"

    def footer(self) -> bytes:
        return self.sealed(_FOOTER) + b"\n"

    def sealed(self, body: bytes) -> bytes:
        self._digest = hashlib.sha256(self._digest + body).hexdigest().encode()
        return body + _SEAL % self._digest


class Export:
    """Reads an export once, in pieces of any size. It is known to be whole only when it has been read to the end."""

    def __init__(self, pieces: Iterable[bytes]) -> None:
        self._chain, self._lines = Chain(), enumerate(lines(pieces), 1)
        number, first = next(((number, line) for number, line in self._lines if line.strip()), (1, b""))
        first = first.removeprefix(codecs.BOM_UTF8).strip()
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise _refusal("This file is UTF-16, as PowerShell's `>` saves it. Export it again with `--output FILE`.")
        if not (header := _HEADER.match(first)):
            if b'"fourfold-export"' in first:
                self._check(number, first)
            raise _refusal(f"This is {'not an export' if first else 'empty'}. Make one with `fourfold export SESSION`.")
        if int(header[1]) != VERSION:
            raise _refusal(f"This export has version {int(header[1])}, and this Fourfold reads {VERSION}. Upgrade it.")
        self._check(number, first)
        try:
            self.session = _Header.model_validate_json(first).session
        except ValidationError:
            raise _refusal("The export's first line names no session.") from None

    def __iter__(self) -> Iterator[tuple[int, Commit]]:
        for number, line in self.checked():
            try:
                parsed = _Line.model_validate_json(line)
            except ValidationError as failure:
                reason = FourfoldError.invalid(failure).error.message
                raise _refusal(f"Line {number} is no commit that this Fourfold can read ({reason}).") from None
            yield parsed.seq, parsed.commit

    def checked(self) -> Iterator[tuple[int, bytes]]:
        """The commits' lines with their numbers, unparsed."""
        number, ended = 1, False
        for number, line in self._lines:
            if not (line := line.strip()):
                continue
            if ended:
                raise _refusal(f"Line {number} follows the export's end. Keep one export in each file.")
            self._check(number, line)
            if not (ended := line.startswith(_FOOTER)):
                yield number, line
        if not ended:
            raise _refusal(f"The export was cut short after line {number}. Export the session again.")

    def _check(self, number: int, line: bytes) -> None:
        if self._chain.sealed(line[:-_SEAL_BYTES]) != line:
            raise _refusal(
                f"Line {number} does not match its digest: it was edited, reformatted, re-encoded or cut short, "
                "or lines before it were dropped or moved. Export the session again with `--output FILE`."
            )


def lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Split at line feeds only, since users' text may hold Unicode's other line breaks."""
    held = bytearray()
    for piece in pieces:
        *ended, rest = piece.split(b"\n")
        if ended:
            ended[0], held = bytes(held) + ended[0], bytearray()
            yield from ended
        held += rest
        if len(held) > MAX_LINE_BYTES:
            raise FourfoldError.of("too_large", f"A line of an export may have up to {MAX_LINE_BYTES} bytes.")
    if held:
        yield bytes(held)


def _refusal(message: str) -> FourfoldError:
    return FourfoldError.of("invalid_request", message)
