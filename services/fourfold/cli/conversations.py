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
    file: Annotated[
        Path,
        typer.Argument(help="A Claude Code session, a LangChain dump, Responses items, or either provider's messages."),
    ],
    session: Annotated[
        str | None, typer.Option(help="The session to play it into. By default, one of its own.")
    ] = None,
    user: Annotated[str | None, typer.Option(help="Whose session it is.")] = None,
    budget: Annotated[int | None, typer.Option(help="Input tokens per window.")] = None,
    model: Annotated[str | None, typer.Option(help="Whose prices apply. By default, the file's own.")] = None,
    format: Annotated[
        Literal["anthropic", "openai", "responses"] | None, typer.Option(help="By default, the file's own.")
    ] = None,
) -> None:
    """Play a saved conversation, and say what Fourfold would have saved on it. Running it again resumes it."""
    from fourfold.cli.importing import import_file

    given = {"user": user, "model": model, "format": format, "policy": None if budget is None else {"budget": budget}}
    import_file(file, session, {name: value for name, value in given.items() if value is not None})
