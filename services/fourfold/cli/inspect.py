"""The inspect commands."""

import typer

commands = typer.Typer()
