"""The care commands."""

import typer

commands = typer.Typer()
