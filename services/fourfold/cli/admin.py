"""The commands for erasure, dead letters, backup and restore."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from fourfold.cli.roles import Data, Nats

if TYPE_CHECKING:
    from fourfold.settings import Settings
    from fourfold.wiring.process import Runtime

T = TypeVar("T")

commands = typer.Typer()


@commands.command()
def erase(
    user: Annotated[str | None, typer.Option(help="Erase this user's sessions and memories.")] = None,
    session: Annotated[str | None, typer.Option(help="Erase this session.")] = None,
    message: Annotated[
        str | None, typer.Option(metavar="REF", help="With --session, erase only this, such as m17.")
    ] = None,
) -> None:
    """Erase a user, a session or one message for good."""
    from fourfold.client import Client

    if (user is None) == (session is None):
        raise typer.BadParameter("Give either --user or --session.")
    if message is not None:
        if session is None:
            raise typer.BadParameter("--message needs --session.")
        with Client() as client:
            count = client.erase_message(session, message).sessions
        done = f"Erased the message, and what came of it, from {count} session{'' if count == 1 else 's'}."
        typer.echo(done if count else "This message was erased before.")
        return
    with Client() as client:
        count = (client.erase_session(session or "") if user is None else client.erase_user(user)).sessions
    if user is None:
        typer.echo("Erased the session." if count else "No session has this id.")
    else:
        typer.echo(f"Erased the user's memories and {count} session{'' if count == 1 else 's'}.")


@commands.command()
def dead_letters(
    retry: Annotated[list[int] | None, typer.Option(metavar="ID", help="Send this one back to its queue.")] = None,
    retry_all: Annotated[bool, typer.Option("--retry-all", help="Send them all back.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object per line.")] = False,
) -> None:
    """List the messages that workers gave up on, or retry them."""
    from fourfold.client import Client

    with Client() as client:
        pages = [] if retry and not retry_all else [client.dead_letters()]
        while pages and (after := pages[-1].next):
            pages.append(client.dead_letters(after))
        letters = [letter for page in pages for letter in page.letters]
        ids = [letter.id for letter in letters] if retry_all else retry or []
        for id in ids:
            client.retry_dead_letter(id)
            typer.echo(f"Dead letter {id} is back in its queue.")
    for one in [] if ids else letters:
        line = f"{one.id}  {one.at:%Y-%m-%d %H:%M:%S}  {one.worker}/{one.topic}  {one.cause}"
        typer.echo(one.model_dump_json() if json else f"{line}  {one.session!r}" if one.session else line)
    if not (ids or letters or json):
        typer.echo("There are no dead letters.")


@commands.command()
def backup(file: Annotated[Path, typer.Argument(dir_okay=False)], data: Data = None, nats: Nats = None) -> None:
    """Save every tenant's sessions, memories and documents to FILE. The service may be running."""
    from fourfold.adapters.jetstream.backup import back_up
    from fourfold.settings import load_settings

    settings, file = load_settings(data=data, nats_url=nats), file.expanduser()
    if not settings.nats_url and not (settings.data / "nats").is_dir():
        raise typer.BadParameter(f"{settings.data} holds no Fourfold data. Give --data or --nats.")
    if not file.parent.is_dir():
        raise typer.BadParameter(f"There is no folder {file.parent}.")
    manifest = _on_server(settings, lambda runtime: back_up(runtime.store, file))
    typer.echo(f"Saved {manifest.entries} log entries to {file}.")
    if manifest.disturbed:
        typer.echo("Data kept being erased or replaced meanwhile, and may be incomplete in this backup.", err=True)
        raise typer.Exit(3)


@commands.command()
def restore(
    file: Annotated[Path, typer.Argument(dir_okay=False)],
    data: Data = None,
    nats: Nats = None,
    replace: Annotated[bool, typer.Option("--replace", help="Discard the data that is there now.")] = False,
) -> None:
    """Load a backup. Stop every Fourfold process first."""
    from fourfold.adapters.jetstream import backup
    from fourfold.settings import load_settings
    from fourfold.wiring.restoring import restored

    settings, file = load_settings(data=data, nats_url=nats), file.expanduser()
    manifest = backup.read_manifest(file)
    repeated = _on_server(settings, lambda runtime: restored(runtime, file, manifest, replace))
    typer.echo(f"Restored {manifest.entries} log entries from {manifest.at:%Y-%m-%d %H:%M:%S} UTC.")
    typer.echo(f"Repeated {repeated} later erasure{'' if repeated == 1 else 's'} that this server knew of.")
    typer.echo("Whatever else was erased or deleted since then is back: erase it again.")


def _on_server(settings: "Settings", work: Callable[["Runtime"], Awaitable[T]]) -> T:
    """Run against the named server, or the data folder's: the one that `serve` runs, or else one started for this."""
    import asyncio
    from contextlib import ExitStack

    from fourfold.adapters.embedded.nats_server import EmbeddedNatsError, embedded_nats
    from fourfold.wiring.process import connected

    async def main(url: str) -> T:
        async with connected(settings, url, provisioned=False) as runtime:
            return await work(runtime)

    folder = settings.data / "nats"
    with ExitStack() as stack:
        try:
            url = settings.nats_url or stack.enter_context(embedded_nats(folder)).url
        except EmbeddedNatsError:
            if not (folder / "nats.url").exists():
                raise
            url = (folder / "nats.url").read_text().strip()
        return asyncio.run(main(url))
