"""The conversations commands."""

import typer

commands = typer.Typer()
