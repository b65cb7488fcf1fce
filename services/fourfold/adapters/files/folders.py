"""The files under some paths, and the ids that they get."""

import os
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path

from fourfold.adapters.files.formats import MAX_FILE_BYTES, load
from fourfold.core.ports import Unreadable
from fourfold_schemas.documents import Document


def files_under(paths: Iterable[Path]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was named itself. Hidden files and Word's lock files are passed over."""
    for path in paths:
        if not path.is_dir():
            yield path, True
        for folder, folders, names in os.walk(path):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            yield from ((Path(folder, name), False) for name in sorted(names) if not name.startswith((".", "~$")))


def document_id(file: Path) -> str:
    """Its path from the working folder, or its whole path if it lies outside, however it was typed."""
    path, here = file.parent.resolve() / file.name, Path.cwd()
    text = (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()
    return unicodedata.normalize("NFC", os.fsencode(text).decode(errors="backslashreplace"))


def read_file(file: Path) -> list[Document]:
    try:
        with file.open("rb") as opened:
            return load(document_id(file), opened.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        raise Unreadable(f"{error.strerror}.") from None
