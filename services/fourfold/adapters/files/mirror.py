"""Which stored documents are a folder's files, from whichever working folder they were ingested.

A file's first id is its path from the working folder. Its document records where the file lay, and is found by that
afterwards. A document without that record, or whose folder has moved, is known by its id: a tail of its file's path.
"""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path, PurePosixPath

from fourfold.adapters.files.folders import Root, spelt
from fourfold.adapters.files.formats import RECORDS, SUFFIXES
from fourfold_schemas.documents import Listed

_SAMPLES = 5


class Mirror:
    """A prefix is what ids call the folder: `docs/` from the folder above it, and nothing from within."""

    def __init__(self, root: Root, here: Path, stored: Iterable[Listed], alike: Callable[[str, Path], bool]) -> None:
        """`alike` says whether the document with an id is much like a file."""
        self._root, self._here, self._alike = root, here, alike
        self._files = {self._path(file): file for file in root.files}
        self._stored = {one.id: one for one in stored if one.origin != ""}
        self._from_here = _prefix(root.folder.relative_to(here) if root.folder.is_relative_to(here) else root.folder)
        whole = _prefix(root.folder)
        origins = {id: one.origin or "" for id, one in self._stored.items()}
        self._inside = {id: origin.removeprefix(whole) for id, origin in origins.items() if origin.startswith(whole)}
        """From a document's id to its file's path in the folder."""
        for prefix in (whole, *(whole[slash.end() :] for slash in re.finditer("/", whole))):
            self._inside |= self._under(prefix)
        self._ids: dict[str, list[str]] = {}
        for id, path in self._inside.items():
            if _file_of(id).endswith(PurePosixPath(path).name):
                self._ids.setdefault(path, []).append(id)
        used = self._prefixes_in_use()
        self._prefix = self._from_here if self._from_here in used or not used else used.most_common(1)[0][0]

    def name(self, file: Path) -> str:
        """The id that the file has, or else one like its neighbours'. If another file has that, its whole path."""
        new, known = self._prefix + self._path(file), [_file_of(id) for id in self._ids.get(self._path(file), ())]
        if known:
            return new if new in known else known[0]
        holder = self._stored.get(new)
        is_taken = holder and holder.origin and self._is_elsewhere(holder) and not self._alike(new, file)
        return spelt(file) if is_taken else new

    def origin(self, file: Path, id: str) -> str:
        """A checkout that moves at every build would otherwise have all its documents stored anew each time."""
        was = self._stored[id].origin if self._inside.get(id) == self._path(file) else None
        return was if was and not os.path.lexists(was) else spelt(file)

    def copies(self, read: Collection[Path], sent: Collection[str]) -> list[str]:
        """Further ids of the files that were just read, left by runs from other working folders."""
        found = ((id, file) for file in read for id in self._ids.get(self._path(file), ()))
        return [id for id, file in found if id not in sent and _file_of(id) != self.name(file)]

    def gone(self, unread: Collection[Path], sent: Collection[str]) -> list[str]:
        """The documents that the folder gives no more. What could not be read may still be there."""
        kept, within = [self._path(path) for path in (*unread, *self._root.closed)], self._path(self._root.path)
        return [
            id
            for id, path in self._inside.items()
            if id not in sent and _lies_in(path, within) and not any(_lies_in(path, one) for one in kept)
            if path in self._files or not (self._root.folder / path).exists()  # A hidden file was ingested by name.
        ]

    def _path(self, file: Path) -> str:
        return spelt(file.relative_to(self._root.folder))

    def _prefixes_in_use(self) -> Counter[str]:
        names = ((_file_of(id), path) for id, path in self._inside.items())
        return Counter(name.removesuffix(path) for name, path in names if name.endswith(path))

    def _under(self, prefix: str) -> dict[str, str]:
        """The ids with this prefix that are not placed yet, if it does stand for the folder."""
        is_certain = prefix.startswith("/") or prefix == self._from_here != ""
        found = {
            id: path
            for id, one in self._stored.items()
            if id.startswith(prefix) and id not in self._inside
            if (path := _file_of(id).removeprefix(prefix)).lower().endswith(SUFFIXES) and not path.startswith("/")
            if is_certain or not self._is_elsewhere(one, is_missed=path not in self._files)
        }
        if is_certain or not found:
            return found
        both = [(id, self._files[path]) for id, path in found.items() if path in self._files]
        if not both and (prefix or prefix in self._prefixes_in_use()):  # Only deleted files are left to place.
            return {id: path for id, path in found.items() if self._stored[id].origin is None}
        both = both[:: len(both) // _SAMPLES + 1]
        return found if 2 * sum(self._alike(*pair) for pair in both) >= max(len(both), 1) else {}

    def _is_elsewhere(self, stored: Listed, is_missed: bool = False) -> bool:
        """Whether another file that still exists has the better claim to it. For one that we lack, any will do."""
        starts = [self._here, *(self._root.folder.parents if is_missed else ())]
        others = [Path(stored.origin)] if stored.origin else [start / _file_of(stored.id) for start in starts]
        return any(os.path.lexists(other) and not other.is_relative_to(self._root.folder) for other in others)


def _prefix(folder: Path) -> str:
    return spelt(folder / "_").removesuffix("_")


def _file_of(id: str) -> str:
    """A line of JSON Lines that has no id is named after its file."""
    file, _, line = id.rpartition("#")
    return file if line.isdigit() and file.lower().endswith(RECORDS) else id


def _lies_in(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")
