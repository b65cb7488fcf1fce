"""The commands that play a conversation."""

from pathlib import Path
from typing import Annotated, Literal

import typer

commands = typer.Typer()


@commands.command()
def demo(windows: Annotated[bool, typer.Option("--windows", help="Print every window in full.")] = False) -> None:
    """Start the embedded stack, play a support conversation and show each window."""
    from fourfold.cli.demo import play

    play(windows)


@commands.command("import")
def import_transcript(
    file: Annotated[Path, typer.Argument(help="JSON or JSON Lines, with Anthropic or Chat Completions messages.")],
    session: Annotated[str, typer.Option(help="The session to play it into.")],
    user: Annotated[str | None, typer.Option(help="Whose session it is.")] = None,
    budget: Annotated[int | None, typer.Option(help="Input tokens per window.")] = None,
    format: Annotated[Literal["anthropic", "openai"] | None, typer.Option(help="By default, the file's own.")] = None,
) -> None:
    """Play a saved transcript through the service. Running it again resumes it."""
    from rich.console import Console
    from rich.progress import track

    from fourfold.cli.display import turn_view
    from fourfold.cli.transcripts import format_of, read_transcript, turns_of
    from fourfold.client import Client, FourfoldError

    body = read_transcript(file.read_bytes())
    setup = body | {"format": format or format_of(body), "user": user}
    setup |= {} if budget is None else {"policy": {"budget": budget}}
    turns, played, rewrites, last = list(turns_of(body["messages"])), 0, 0, None
    with Client() as client:
        for turn in track(turns, "Importing", console=Console(stderr=True), transient=True):
            try:
                reply = client.turn(session, **(turn if played else setup | turn))
            except FourfoldError as failure:
                conflict = failure.error.field == "turn_id"
                reason = "The session has this transcript with other options." if conflict else failure.error.message
                raise FourfoldError.of(failure.error.type, f"After {played} messages: {reason}") from None
            played += len(turn["messages"])
            if reply.receipt:
                last, rewrites = reply, rewrites + reply.receipt.rewritten
    console = Console()
    console.print(f"Played {played:,} messages in {len(turns):,} turns, with {rewrites:,} rewrites.", highlight=False)
    if last:
        console.print(turn_view(last))
