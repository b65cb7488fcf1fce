"""The commands that run the service."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

if TYPE_CHECKING:
    from fourfold.service import Service
    from fourfold_schemas.subjects import Worker

commands = typer.Typer()

Data = Annotated[Path | None, typer.Option(help="The folder for the embedded NATS server and index.")]
Host = Annotated[str | None, typer.Option(help="The address to listen on. 127.0.0.1 by default.")]
Port = Annotated[int | None, typer.Option(help="The port to listen on. 8400 by default.")]
Nats = Annotated[str | None, typer.Option("--nats", metavar="URL", help="The NATS server.")]
Qdrant = Annotated[str | None, typer.Option("--qdrant", metavar="URL", help="The Qdrant server.")]


@commands.command()
def serve(data: Data = None, host: Host = None, port: Port = None, nats: Nats = None, qdrant: Qdrant = None) -> None:
    """Run all workers and the gateway. NATS and Qdrant are embedded unless a URL is given."""
    from fourfold_schemas.subjects import WORKERS

    _run("serve", WORKERS, data=data, host=host, port=port, nats_url=nats, qdrant_url=qdrant)


@commands.command()
def worker(
    role: Literal["writer", "selector", "compressor", "isolator"],
    data: Data = None,
    nats: Nats = None,
    qdrant: Qdrant = None,
) -> None:
    """Run one role. Start as many replicas as you need."""
    _run(role, [role], data=data, nats_url=nats, qdrant_url=qdrant)


@commands.command()
def gateway(host: Host = None, port: Port = None, nats: Nats = None) -> None:
    """Run the HTTP gateway alone."""
    _run("gateway", [], host=host, port=port, nats_url=nats)


@commands.command()
def provision(nats: Nats = None) -> None:
    """Create the streams that are missing, and bring the consumers up to date."""
    import asyncio

    from fourfold.adapters.jetstream import streams
    from fourfold.settings import load_settings
    from fourfold.wiring.process import connected

    settings = load_settings(nats_url=nats)

    async def main() -> None:
        async with connected(settings, settings.external_nats(), provisioned=False) as runtime:
            await streams.provision(runtime.connection, settings, update=True)

    asyncio.run(main())
    typer.echo("The streams and consumers are ready.")


@commands.command()
def fetch() -> None:
    """Download the models now, so that no later start needs the network."""
    from fourfold.settings import load_settings
    from fourfold.wiring.search import load_embedder, load_reranker

    settings = load_settings()
    load_embedder(settings)
    load_reranker(settings)
    typer.echo("The models are in the cache.")


def _run(name: str, roles: Sequence["Worker"], **flags: Any) -> None:
    from fourfold import service, telemetry
    from fourfold.settings import load_settings

    settings = load_settings(**flags)
    if name != "serve":
        settings.external_nats()
    telemetry.configure(name)

    def started(running: "Service") -> None:
        typer.echo(f"Fourfold is ready at {running.url}" if running.url else f"The {name} is ready.")
        if running.url:
            typer.echo(f"The inspector is at {running.url}/ui")
        if not settings.nats_url:
            typer.echo(f"The embedded NATS server's URL is in {settings.data / 'nats' / 'nats.url'}")

    service.run(settings, roles, name in ("serve", "gateway"), started)
