"""The commands that fill the index."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

commands = typer.Typer()

_PATHS = "Folders, or files: text, Markdown, HTML, PDF, DOCX, PPTX, XLSX, CSV or JSON Lines."
_SYNC = "Also delete the documents of files that are no longer in these folders."
_URL = "The link to cite. A file's path in its folder is added, or fills {path} or, without its ending, {page}."
_METADATA = "key=value, for policy.filter. Repeat it for more keys or values. A file's own value wins."


@commands.command()
def ingest(
    collection: Annotated[str, typer.Argument(help="Attach it to a session with policy.collections.")],
    paths: Annotated[list[Path], typer.Argument(help=_PATHS)],
    sync: Annotated[bool, typer.Option("--sync", help=_SYNC)] = False,
    url: Annotated[str | None, typer.Option(help=_URL)] = None,
    metadata: Annotated[list[str] | None, typer.Option("--metadata", "--meta", help=_METADATA)] = None,
) -> None:
    """Index documents. Unchanged ones are skipped, and an unreadable file does not stop the rest."""
    from rich.console import Console
    from rich.progress import Progress

    from fourfold.adapters.files.folders import Root
    from fourfold.cli.ingestion import Ingestion, defaults_of
    from fourfold.client import Client

    roots, defaults = [Root.at(path) for path in paths], defaults_of(url, metadata or ())
    with Client() as client, Progress(console=Console(stderr=True), transient=True) as progress:
        bar = progress.add_task("Indexing", total=sum(len(root.files) for root in roots))

        def say(file: Path, what: str) -> None:
            shown = file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file
            progress.console.out(f"{typer.format_filename(shown)}: {what}", highlight=False)

        with closing(Ingestion(client, collection, defaults, say, lambda done: progress.advance(bar, done))) as work:
            work.run(roots, sync)
    counts = work.counts
    typer.echo(", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name == "stored") + ".")
    if counts["unreadable"] or not (sync or counts["stored"] or counts["unchanged"]):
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
