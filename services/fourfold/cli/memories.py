"""The commands for a user's records and memory files."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fourfold_schemas.memory import Memory

commands = typer.Typer()
memories = typer.Typer(help="List, correct and retract what is remembered of a user.", no_args_is_help=True)
commands.add_typer(memories, name="memories")

User = Annotated[str, typer.Argument(help="The user's id.")]
RecordKey = Annotated[str, typer.Argument(help="The record's key, such as address.")]
Scope = Annotated[str | None, typer.Option(help="The project or task.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON Lines, with every source.")]


@memories.command("list")
def list_records(
    user: User,
    scope: Scope = None,
    inactive: Annotated[bool, typer.Option("--inactive", help="Add expired and retracted records.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the current records."""
    from fourfold.client import Client

    with Client() as client:
        _show(client.memories(user, scope=scope, inactive=inactive).memories, as_json)


@memories.command("set")
def set_record(
    user: User,
    key: RecordKey,
    text: Annotated[str, typer.Argument(help="The new value.")],
    scope: Scope = None,
    at: Annotated[str | None, typer.Option(help="When it became true, in ISO 8601. By default, now.")] = None,
    expires_at: Annotated[str | None, typer.Option(help="When it stops being true, in ISO 8601.")] = None,
    pin: Annotated[bool | None, typer.Option(help="Offer it on every turn, whatever is asked.")] = None,
    as_json: AsJson = False,
) -> None:
    """Set or correct a record. The new value supersedes the old."""
    from fourfold.client import Client

    with Client() as client:
        _show([client.remember(user, key, text, scope=scope, at=at, expires_at=expires_at, pin=pin)], as_json)


@memories.command()
def retract(user: User, key: RecordKey, scope: Scope = None) -> None:
    """Withdraw a record, so that no window shows it again."""
    from fourfold.client import Client

    with Client() as client:
        _show([client.retract(user, key, scope=scope)], False)


@memories.command()
def history(user: User, key: RecordKey, scope: Scope = None, as_json: AsJson = False) -> None:
    """Show a record's values, newest first."""
    from fourfold.client import Client

    with Client() as client:
        _show(client.memory_history(user, key, scope=scope).memories, as_json)


@memories.command()
def files(user: User, path: Annotated[str, typer.Argument()] = "/memories", scope: Scope = None) -> None:
    """Show a directory or file of the memory tool."""
    from fourfold.client import Client, FourfoldError

    with Client() as client:
        result = client.memory_tool(user, {"command": "view", "path": path}, scope=scope)
    if result.is_error:
        raise FourfoldError.of("invalid_request", result.content)
    print(_printable(result.content))


def _show(found: Sequence["Memory"], as_json: bool) -> None:
    if not (found or as_json):
        print("No records.")
    for memory in found:
        print(memory.model_dump_json() if as_json else _printable(_described(memory)))


def _described(memory: "Memory") -> str:
    facts = [memory.status, f"stated {memory.at:%Y-%m-%d}"]
    facts += [f"scope {memory.scope}"] if memory.scope else []
    facts += [f"expires {memory.expires_at:%Y-%m-%d %H:%M %Z}"] if memory.expires_at else []
    facts += ["pinned"] if memory.pin else []
    lines = [f"{memory.key}: {memory.text}", ", ".join(facts)]
    if (source := memory.sources[-1]).session:
        lines.append(f"from session {source.session}" + (f': "{source.quote}"' if source.quote else ""))
    return "\n".join(lines).replace("\n", "\n    ")


def _printable(text: str) -> str:
    from fourfold.cli.display import safe

    return safe(text).plain
