"""Which session wrote each line of a memory file, so that erasing one session leaves the others' notes."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby

from fourfold.core.write.memory.paths import parents
from fourfold_schemas.memory import Change, File

Runs = tuple[tuple[str | None, int], ...]


def files_without(files: Iterable[File], session: str) -> list[File]:
    """The files less the lines that `session` wrote, and less the entries which that leaves empty."""
    kept: list[File] = []
    needed: set[tuple[str | None, str]] = set()
    for file in sorted(files, key=lambda file: file.path, reverse=True):  # Children before parents.
        if file.editor == session:
            file = file.model_copy(update={"editor": None})
        if any(author == session for author, _ in file.authors):
            lines = [(author, line) for author, line in _signed(file) if author != session]
            text = "\n".join(line for _, line in lines)
            if not text.strip() and (file.scope, file.path) not in needed:
                continue
            authors = _runs([author for author, _ in lines] or [None])
            file = file.model_copy(update={"text": file.text and text, "authors": authors, "editor": None})
        kept.append(file)
        needed.update((file.scope, parent) for parent in parents(file.path))
    return kept


def lines_without(files: Iterable[File], gone: Callable[[str | None, str], bool]) -> list[File]:
    """The files less the lines that `gone` picks by their author and text. A file that this leaves empty goes."""
    kept = []
    for file in files:
        lines = [(author, line) for author, line in _signed(file) if not (line and gone(author, line))]
        if len(lines) < sum(count for _, count in file.authors):
            text, authors = "\n".join(line for _, line in lines), _runs([author for author, _ in lines] or [None])
            if not text.strip():
                continue
            file = file.model_copy(update={"text": text, "authors": authors, "editor": None})
        kept.append(file)
    return kept


def change_without(files: Mapping[tuple[str | None, str], File], gone: Callable[[str | None, str], bool]) -> Change:
    """`lines_without`, as a change to commit."""
    kept = {(file.scope, file.path): file for file in lines_without(files.values(), gone)}
    changed = (file for address, file in kept.items() if file is not files[address])
    return Change(files=tuple(changed), deleted=tuple(address for address in files if address not in kept))


def _signed(file: File) -> list[tuple[str | None, str]]:
    authors = (author for author, count in file.authors for _ in range(count))
    return list(zip(authors, (file.text or "").split("\n"), strict=True))


def authors_after(before: File | None, text: str, session: str | None) -> Runs:
    """A line that an edit leaves as it was keeps its author, wherever it moves to."""
    known: dict[str, list[str | None]] = {}
    for author, line in reversed(_signed(before) if before else []):
        known.setdefault(line, []).append(author)
    return _runs([known[line].pop() if known.get(line) else session for line in text.split("\n")])


def _runs(authors: Sequence[str | None]) -> Runs:
    return tuple((author, len(list(run))) for author, run in groupby(authors))
