"""The documents commands."""

import typer

commands = typer.Typer()
