"""Which stored documents are a folder's files, from whichever working folder they were ingested.

A new file's id is its path from the working folder. Its document records where the file lay, and is found by that
afterwards. A document without that record, or whose folder has moved, is known by its id: a tail of its file's path.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

from fourfold.adapters.files.folders import Root, spelt
from fourfold.adapters.files.formats import RECORDS, SUFFIXES
from fourfold_schemas.documents import Listed

_SAMPLES = 5


class Mirror:
    def __init__(self, root: Root, here: Path, stored: Iterable[Listed], alike: Callable[[str, Path], bool]) -> None:
        """`alike` says whether the document with an id is much like a file."""
        self._root, self._here, self._folder = root, here, spelt(root.folder).rstrip("/") + "/"
        self._alike = alike
        self._stored = {one.id: one for one in stored if one.origin != ""}
        self._inside: dict[str, str] = {}
        """From an id to its file's path in the folder."""
        for one in self._stored.values():
            if one.origin and one.origin.startswith(self._folder):
                self._inside[one.id] = one.origin.removeprefix(self._folder)
        adrift = [one for one in self._stored.values() if one.id not in self._inside]
        self._own_prefix = None if root.folder == here else self._from_here(root.folder) + "/"
        """What new ids start with. An id that has no prefix could be any folder's."""
        for prefix in self._prefixes():
            self._inside |= self._under(prefix, [one for one in adrift if one.id not in self._inside])
        self._names: dict[str, list[str]] = {}
        for id, path in self._inside.items():
            if _file_of(id).endswith(PurePosixPath(path).name):
                self._names.setdefault(path, []).append(id)

    def name(self, file: Path) -> str:
        """The id that the file has already, or else a new one: its whole path, if another file has the short one."""
        known, new = list(map(_file_of, self._names.get(self._path(file), ()))), self._from_here(file)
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
        names = {self._path(file): self.name(file) for file in read}
        found = ((id, name) for path, name in names.items() for id in self._names.get(path, ()))
        return [id for id, name in found if id not in sent and _file_of(id) != name]

    def gone(self, unread: Collection[Path], sent: Collection[str]) -> list[str]:
        """The documents that the folder gives no more. What could not be read may still be there."""
        kept, within = [self._path(path) for path in (*unread, *self._root.closed)], self._path(self._root.path)
        return [
            id
            for id, path in self._inside.items()
            if id not in sent and _lies_in(path, within) and not any(_lies_in(path, one) for one in kept)
            if not (_is_hidden(path) and (self._root.folder / path).exists())  # It was ingested by name.
        ]

    def _path(self, file: Path) -> str:
        return spelt(file.relative_to(self._root.folder))

    def _from_here(self, path: Path) -> str:
        return spelt(path.relative_to(self._here) if path.is_relative_to(self._here) else path)

    def _prefixes(self) -> Iterator[str]:
        """What the folder is called from outside it, from each folder above it, and from within."""
        yield self._folder
        yield from (self._folder[match.end() :] for match in re.finditer("/", self._folder))

    def _under(self, prefix: str, adrift: list[Listed]) -> dict[str, str]:
        """The ids with this prefix, if it does stand for the folder."""
        is_own = prefix == self._own_prefix
        found = {
            one.id: path
            for one in adrift
            if one.id.startswith(prefix) and (path := _file_of(one.id).removeprefix(prefix)).lower().endswith(SUFFIXES)
            if not path.startswith("/") and (is_own or not self._is_elsewhere(one))
        }
        if not found or prefix.startswith("/") or is_own:
            return found
        present = {self._path(file): file for file in self._root.files}
        both = [(id, present[path]) for id, path in found.items() if path in present]
        both = both[:: len(both) // _SAMPLES + 1]
        return found if 2 * sum(self._alike(*pair) for pair in both) >= max(len(both), 1) else {}

    def _is_elsewhere(self, stored: Listed) -> bool:
        """Whether another file that still exists has the better claim to it."""
        other = Path(stored.origin) if stored.origin else self._here / _file_of(stored.id)
        return os.path.lexists(other) and not other.is_relative_to(self._root.folder)


def _file_of(id: str) -> str:
    """A line of JSON Lines that has no id is named after its file."""
    file, _, line = id.rpartition("#")
    return file if line.isdigit() and file.lower().endswith(RECORDS) else id


def _lies_in(path: str, folder: str) -> bool:
    return folder in (".", path) or path.startswith(f"{folder}/")


def _is_hidden(path: str) -> bool:
    return path.startswith(".") or "/." in path
