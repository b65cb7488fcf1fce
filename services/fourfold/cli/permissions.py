"""The permissions commands."""

import typer

commands = typer.Typer()
