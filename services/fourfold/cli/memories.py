"""The memories commands."""

import typer

commands = typer.Typer()
