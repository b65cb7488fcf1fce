"""The commands that fill the index."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fourfold_schemas.documents import Document

commands = typer.Typer()

_BATCH_DOCUMENTS, _BATCH_CHARACTERS = 100, 200_000


@commands.command()
def ingest(
    collection: Annotated[str, typer.Argument(help="Attach it to a session with policy.collections.")],
    paths: Annotated[list[Path], typer.Argument(help="Text, Markdown, HTML, PDF, DOCX or JSON Lines, or folders.")],
) -> None:
    """Index documents. Unchanged ones are skipped, and an unreadable file does not stop the rest."""
    import logging

    from rich.console import Console
    from rich.progress import Progress

    from fourfold.adapters.files.folders import files_under, read_file
    from fourfold.adapters.files.formats import SUFFIXES
    from fourfold.client import Client
    from fourfold.core.ports import Unreadable

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # What matters of its complaints comes as an error.
    found = dict(files_under(paths))
    files = [file for file, named in found.items() if named or file.suffix.lower() in SUFFIXES]
    counts = Counter({"stored": 0, "unchanged": 0, "unreadable": 0, "of other types": len(found) - len(files)})
    with Client() as client, Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Indexing", total=len(files))

        def documents() -> Iterator["Document"]:
            for file in files:
                try:
                    loaded = read_file(file)
                except Unreadable as error:
                    progress.console.out(f"{typer.format_filename(file)}: {error}", highlight=False)
                    counts["unreadable"] += 1
                    loaded = []
                for document in loaded:
                    yield document
                    progress.advance(bar, 1 / len(loaded))
                progress.advance(bar, not loaded)

        for batch in _batches(documents()):
            changed = client.put_documents(collection, batch)
            counts.update(stored=changed.stored, unchanged=changed.unchanged)
    typer.echo(", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "stored") + ".")
    if counts["unreadable"] or not files:
        raise typer.Exit(1)


@commands.command()
def reindex() -> None:
    """Build the search index again from the log. Turns go on meanwhile."""
    from rich.console import Console
    from rich.progress import track

    from fourfold.client import Client

    with Client(timeout=3600) as client:
        owners = client.index_owners().owners
        for owner in track(owners, "Indexing", console=Console(stderr=True), transient=True):
            client.rebuild_index(owner)
    typer.echo(f"Rebuilt the index of {len(owners):,} users, sessions and collections.")


def _batches(documents: Iterable["Document"]) -> Iterator[list["Document"]]:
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
