"""Sending folders to a collection, and taking out what they no longer hold."""

import asyncio
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from pydantic import ValidationError

from fourfold.adapters.files.folders import Root, read_bytes, spelt
from fourfold.adapters.files.formats import NO_TEXT, SUFFIXES, Loaded
from fourfold.adapters.files.mirror import Mirror
from fourfold.adapters.files.process import FileReader
from fourfold.client import Client
from fourfold.core.ports import Unreadable
from fourfold_schemas.documents import Defaults, Document, Listed
from fourfold_schemas.errors import FourfoldError

_BATCH_DOCUMENTS, _BATCH_CHARACTERS = 100, 200_000


def defaults_of(url: str | None, pairs: Iterable[str]) -> Defaults:
    values: dict[str, list[str]] = {}
    for key, sign, value in (pair.partition("=") for pair in pairs):
        if not sign:
            raise FourfoldError.of("invalid_request", "Write it as key=value.", "--metadata")
        values.setdefault(key.strip(), []).append(value.strip())
    metadata = {key: given[0] if len(given) == 1 else given for key, given in values.items()}
    try:
        return Defaults.model_validate({"url": url, "metadata": metadata})
    except ValidationError as failure:
        raise FourfoldError.invalid(failure) from None


def _link(url: str | None, root: Root, file: Path) -> str | None:
    if url is None or (file == root.path and "{" not in url and not url.endswith("/")):
        return url
    path = PurePosixPath(spelt(file.relative_to(root.folder)))
    template = url if "{" in url else url.rstrip("/") + "/{path}"
    return template.replace("{path}", quote(str(path))).replace("{page}", quote(str(path.with_suffix(""))))


class Ingestion:
    def __init__(
        self,
        client: Client,
        collection: str,
        defaults: Defaults,
        say: Callable[[Path, str], None],
        advance: Callable[[float], None],
    ) -> None:
        """`say` reports on a file, and `advance` counts files done."""
        self._client, self._collection, self._defaults = client, collection, defaults
        self._say, self._advance = say, advance
        self._runner, self._reader = asyncio.Runner(), FileReader()
        self._sent: dict[str, Path] = {}
        self._read: set[Path] = set()
        self._unread: set[Path] = set()
        names = ("stored", "unchanged", "deleted", "read in part", "unreadable", "of other types")
        self.counts = Counter(dict.fromkeys(names, 0))

    def run(self, roots: Sequence[Root], sync: bool) -> None:
        """Deletions come last, so a run that stops short leaves a renamed file there twice, and never not at all."""
        stored = list(self._listed())
        mirrors = {root: Mirror(root, Path.cwd(), stored, self._alike) for root in roots}
        for batch in _batches(one for root, mirror in mirrors.items() for one in self._documents(root, mirror)):
            changed = self._client.put_documents(self._collection, batch)
            self.counts.update(stored=changed.stored, unchanged=changed.unchanged)
        stale: list[str] = []
        for root, mirror in mirrors.items():
            read, unread = (files.intersection(root.files) for files in (self._read, self._unread))
            stale += mirror.gone(unread, self._sent) if sync else mirror.copies(read, self._sent)
        for id in dict.fromkeys(stale):
            self.counts.update(deleted=self._client.delete_document(self._collection, id).deleted)

    def close(self) -> None:
        self._runner.run(self._reader.aclose())
        self._runner.close()

    def _listed(self) -> Iterator[Listed]:
        after: int | None = 0
        while after is not None:
            page = self._client.documents(self._collection, after)
            yield from page.documents
            after = page.next

    def _load(self, name: str, file: Path) -> Loaded:
        return self._runner.run(self._reader.read("", name, read_bytes(file)))

    def _alike(self, id: str, file: Path) -> bool:
        """Half of the shorter's words are in the other."""
        try:
            now = " ".join(document.text for document in self._load(spelt(Path(file.name)), file).documents)
        except Unreadable:
            return False
        was = self._client.document(self._collection, id).text
        one, other = (set(re.findall(r"\w+", text)) for text in (was, now))
        return 2 * len(one & other) > min(len(one), len(other))

    def _documents(self, root: Root, mirror: Mirror) -> Iterator[Document]:
        for folder in root.closed:
            self._refuse(folder, "It could not be listed.")
        for file in root.files:
            documents: Sequence[Document] = ()
            if file != root.path and file.suffix.lower() not in SUFFIXES:
                self.counts["of other types"] += 1
            elif file not in self._read and file not in self._unread:
                documents = self._of_file(root, mirror, file)
            for document in documents:
                if self._sent.setdefault(document.id, file) != file:
                    self._say(file, f"It replaces {document.id} of {self._sent[document.id].name}.")
                yield document
                self._advance(1 / len(documents))
            self._advance(not documents)

    def _of_file(self, root: Root, mirror: Mirror, file: Path) -> list[Document]:
        try:
            loaded = self._load(mirror.name(file), file)
            defaults = Defaults(url=_link(self._defaults.url, root, file), metadata=self._defaults.metadata)
            documents = [defaults.under(document) for document in loaded.documents]
        except ValidationError as failure:
            raise FourfoldError.invalid(failure) from None
        except Unreadable as error:
            self._refuse(file, str(error))
            if str(error) != NO_TEXT:  # An emptied file has stopped saying what its document says.
                self._unread.add(file)
            return []
        self._read.add(file)
        self.counts["read in part"] += bool(loaded.warnings)
        for warning in loaded.warnings:
            self._say(file, warning)
        return [one.model_copy(update={"origin": mirror.origin(file, one.id)}) for one in documents]

    def _refuse(self, path: Path, why: str) -> None:
        self._say(path, why)
        self.counts["unreadable"] += 1


def _batches(documents: Iterable[Document]) -> Iterator[list[Document]]:
    batch: list[Document] = []
    size = 0
    for document in documents:
        if batch and (len(batch) == _BATCH_DOCUMENTS or size + len(document.text) > _BATCH_CHARACTERS):
            yield batch
            batch, size = [], 0
        batch.append(document)
        size += len(document.text)
    if batch:
        yield batch
