"""A list of a folder's files, to tell a damaged index before it is mapped: reading a cut file would end the process."""

import errno
import json
import os
import zlib
from pathlib import Path

_NAME = "inventory.json"
_PIECE = 2**18


def take_inventory(folder: Path, *, closed: bool = False) -> None:
    """The files of an open index go on changing, and only grow. Those of a `closed` one get checksums too."""
    files = (path for path in folder.rglob("*") if path.is_file() and not path.name.startswith(_NAME))
    found = {str(path.relative_to(folder)): [path.stat().st_size, _crc(path) if closed else None] for path in files}
    draft = folder / f"{_NAME}.new"
    draft.write_text(json.dumps(found))
    draft.replace(folder / _NAME)


def void_inventory(folder: Path) -> None:
    (folder / _NAME).unlink(missing_ok=True)


def is_intact(folder: Path) -> bool:
    try:
        return all(
            (folder / name).stat().st_size >= size and (crc is None or crc == _crc(folder / name))
            for name, (size, crc) in json.loads((folder / _NAME).read_bytes()).items()
        )
    except (OSError, ValueError):
        return False


def _crc(path: Path) -> int:
    """Of the pieces that hold anything. Edge's files are mostly holes."""
    crc = at = 0
    with path.open("rb", buffering=0) as file:
        while True:
            try:
                at = file.seek(at, os.SEEK_DATA) // _PIECE * _PIECE
            except OSError as error:
                if error.errno != errno.ENXIO:
                    raise
                return crc
            if (piece := os.pread(file.fileno(), _PIECE, at)) != bytes(len(piece)):
                crc = zlib.crc32(piece, zlib.crc32(at.to_bytes(8), crc))
            at += _PIECE
