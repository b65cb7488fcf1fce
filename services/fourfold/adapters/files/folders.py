"""The files under the paths that someone named."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fourfold.adapters.files.formats import MAX_FILE_BYTES
from fourfold.core.ports import Unreadable


@dataclass(frozen=True)
class Root:
    """A folder or a file, however it was typed."""

    path: Path
    files: tuple[Path, ...]
    closed: tuple[Path, ...]
    """Folders that could not be listed."""

    @classmethod
    def at(cls, named: Path) -> "Root":
        """Hidden files and Office's lock files are passed over."""
        if not named.is_dir():
            path = named.parent.resolve() / named.name
            return cls(path, (path,), ())
        errors: list[OSError] = []
        files = tuple(_walk(named.resolve(), errors))
        return cls(named.resolve(), files, tuple(Path(error.filename) for error in errors))

    @property
    def folder(self) -> Path:
        return self.path.parent if self.files == (self.path,) else self.path


def _walk(path: Path, errors: list[OSError]) -> Iterator[Path]:
    for folder, folders, names in os.walk(path, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith((".", "~$")))


def spelt(path: Path) -> str:
    """The same text on every system."""
    return unicodedata.normalize("NFC", os.fsencode(path.as_posix()).decode(errors="backslashreplace"))


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"{error.strerror}.") from None
