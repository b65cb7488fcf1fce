"""The `fourfold` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import gc
import sys

import typer

from fourfold.cli import admin, conversations, documents, inspect, memories, permissions, roles

app = typer.Typer(
    help="Context engineering for LLM agents: write, select, compress, isolate.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Its tracebacks print local variables, which hold users' text.
    rich_markup_mode=None,
)
for module in (conversations, roles, documents, memories, inspect, admin, permissions):
    app.add_typer(module.commands)


def main() -> None:
    gc.set_threshold(20_000)  # Events and parts are made by the thousand, and hold no cycles.
    try:
        app(prog_name="fourfold")
    except Exception as error:
        from fourfold.adapters.embedded.nats_binary import NatsMissingError
        from fourfold.adapters.embedded.nats_server import EmbeddedNatsError
        from fourfold_schemas.errors import FourfoldError

        if not isinstance(error, FourfoldError | NatsMissingError | EmbeddedNatsError | OSError):
            raise
        sys.exit(f"fourfold: {error.error.message if isinstance(error, FourfoldError) else error}")
