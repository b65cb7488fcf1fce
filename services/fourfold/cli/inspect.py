"""The commands that look into sessions. Each takes a session, or an export, which needs no server."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

if TYPE_CHECKING:
    from fourfold.client.inspection import Inspector
    from fourfold.replay.export import Export

commands = typer.Typer()

_SOURCE = "A session's id, an export's path, or - for an export on standard input."
_TURN = "A turn's number from 1, or its id."
Source = Annotated[str, typer.Argument(metavar="SESSION-OR-FILE", help=_SOURCE)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, one object on each line.")]
ById = Annotated[bool, typer.Option("--id", help="Read TURN as an id, even if it is a number.")]
User = Annotated[str | None, typer.Option(help="Only this user's sessions.")]


@commands.command()
def sessions(
    user: User = None,
    limit: Annotated[int, typer.Option(min=0, help="How many to list. 0 lists all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List sessions, with the most recently active first."""
    from fourfold.cli import reports
    from fourfold.client.inspection import Inspector

    with Inspector() as client:
        found = list(client.sessions(user, limit + 1 if limit else None))
    shown = found[: limit or None]
    if as_json:
        reports.print_json(*shown)
    else:
        reports.show(reports.sessions_table(shown, more=len(found) > len(shown)))


@commands.command()
def usage(
    days: Annotated[int, typer.Option(min=0, help="How many days, with today. 0 counts all.")] = 30,
    as_json: AsJson = False,
) -> None:
    """Print tokens, cost and savings by day and model, with the costliest and the most troubled sessions."""
    from fourfold.cli import reports
    from fourfold.cli.usage import overview_report
    from fourfold.client.inspection import Inspector

    with Inspector() as client:
        reports.emit(client.usage(days), overview_report, as_json)


@commands.command()
def show(
    source: Source,
    turn: Annotated[
        str | None, typer.Argument(metavar="[TURN]", help=f"{_TURN} By default, the latest window.")
    ] = None,
    by_id: ById = False,
    as_json: AsJson = False,
) -> None:
    """Show a turn's window and receipt, rebuilt from the log."""
    from fourfold.cli import reports
    from fourfold.client.inspection import Inspector

    if _is_file(source):
        from fourfold.replay.playback import play_back
        from fourfold.replay.views import find_turn, view_of

        with _opened(source) as export:
            view = view_of(find_turn(play_back(export), _wanted(turn, by_id)))
    else:
        with Inspector() as client, _naming(source):
            view = client.view(source, _wanted(turn, by_id))
    reports.emit(view, reports.turn_report, as_json)


@commands.command()
def tail(
    session: Annotated[str | None, typer.Argument(help="By default, every session.")] = None,
    from_start: Annotated[bool, typer.Option("--from-start", help="Begin with what is already in the log.")] = False,
    as_json: AsJson = False,
) -> None:
    """Print events as they are committed, until interrupted."""
    from fourfold.cli import reports
    from fourfold.client.inspection import Inspector

    with Inspector() as client:
        for activity in client.events(session, 0 if from_start else None):
            reports.emit(activity, reports.activity_line, as_json)


@commands.command()
def export(
    session: str,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="A file, in place of standard output.")] = None,
) -> None:
    """Write a session's log as JSON Lines, which show, replay and why read with no server."""
    from fourfold.client.inspection import Inspector
    from fourfold.replay.export import Export

    def copied(pieces: Iterator[bytes], file: BinaryIO) -> Iterator[bytes]:
        for piece in pieces:
            file.write(piece)
            yield piece

    with Inspector() as client, _destination(output) as file:
        for _ in Export(copied(client.export(session), file)).checked():
            pass


@commands.command()
def replay(
    sources: Annotated[list[str] | None, typer.Argument(metavar="[SESSION-OR-FILE]...", help=_SOURCE)] = None,
    changes: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Compare with this policy change.")
    ] = None,
    everyone: Annotated[bool, typer.Option("--all", help="Every session.")] = False,
    user: User = None,
    as_json: AsJson = False,
) -> None:
    """Prove that today's decisions give the recorded windows, or with --set, try another policy.

    The exit status is 1 if a window differs, or a session cannot be read.
    """
    from fourfold.cli import reports
    from fourfold.client.inspection import Inspector
    from fourfold.replay.changes import parse_changes
    from fourfold.replay.playback import play_back
    from fourfold.replay.verification import verify
    from fourfold.replay.whatif import compare
    from fourfold_schemas.errors import FourfoldError

    if bool(sources) == bool(everyone or user):
        raise typer.BadParameter("Name sessions or files, or else give --all or --user.")
    policy, compared, faults = parse_changes(changes or ()), [], 0
    with ExitStack() as stack:
        named = [(source, _is_file(source)) for source in sources or ()]
        client = None if named and all(is_file for _, is_file in named) else stack.enter_context(Inspector())
        if client and not named:
            named = [(found.session, False) for found in client.sessions(user)]
        if not named:
            raise FourfoldError.of("not_found", "There are no sessions to replay.")
        for source, is_file in named:
            try:
                with _opened(source, None if is_file else client) as export:
                    if not policy:
                        verdict = verify(export.session, play_back(export))
                        reports.emit(verdict, reports.verdict_report, as_json)
                        faults += verdict.difference is not None
                    elif as_json:
                        reports.print_json(compare(export.session, play_back(export), policy))
                    else:
                        compared.append(compare(export.session, play_back(export), policy))
            except FourfoldError as failure:
                if failure.error.transient:
                    raise
                reports.complain(source, failure.error.message)
                faults += 1
    if compared:
        reports.show(reports.comparison_report(compared))
    if len(named) > 1 and not (policy or as_json):
        typer.echo(f"{len(named) - faults:,} of {len(named):,} sessions replay identically.")
    raise typer.Exit(1 if faults else 0)


@commands.command()
def why(
    source: Source,
    turn: Annotated[str, typer.Argument(metavar="TURN", help=_TURN)],
    text: Annotated[
        str, typer.Argument(metavar="TEXT", help="A whole value or phrase. Case and spacing do not count.")
    ],
    by_id: ById = False,
    as_json: AsJson = False,
) -> None:
    """Say where a text was stored, whether a turn's window had it, and if not, which move kept it out."""
    from fourfold.cli import reports
    from fourfold.client.inspection import Inspector
    from fourfold.replay.explanation import explain
    from fourfold.replay.playback import play_back

    with ExitStack() as stack:
        client = None if _is_file(source) else stack.enter_context(Inspector())
        export = stack.enter_context(_opened(source, client))
        explanation = explain(play_back(export), _wanted(turn, by_id), text)
    reports.emit(explanation, reports.explanation_report, as_json)


def _wanted(turn: str | None, by_id: bool) -> int | str | None:
    return int(turn) if turn and not by_id and turn.strip().isdecimal() and len(turn) < 10 else turn


def _is_file(source: str) -> bool:
    """A pipe counts. These two calls, unlike a `Path`'s, take an id that is too long to be a file's name."""
    return source == "-" or (os.path.exists(source) and not os.path.isdir(source))  # noqa: PTH110, PTH112


@contextmanager
def _opened(source: str, client: "Inspector | None" = None) -> Iterator["Export"]:
    """A session if there is a client, and otherwise a file."""
    from fourfold.replay.export import Export

    with ExitStack() as stack:
        if client:
            stack.enter_context(_naming(source))
            yield Export(stack.enter_context(closing(client.export(source))))
        else:
            file = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))
            yield Export(iter(partial(file.read, 2**16), b""))


@contextmanager
def _naming(source: str) -> Iterator[None]:
    """A mistyped path is taken for a session, so an error must mention both."""
    from fourfold_schemas.errors import FourfoldError

    try:
        yield
    except FourfoldError as failure:
        error = failure.error
        if (error.type, error.field) == ("not_found", "session"):
            message = error.message.removeprefix("session: ").replace("session.", "session or file.", 1)
            message += " `fourfold sessions` lists the sessions."
        elif error.type == "unavailable" and source.lower().endswith((".jsonl", ".json")):
            message = f"There is no such file, so it was taken for a session. {error.message}"
        else:
            raise
        raise FourfoldError(error.model_copy(update={"message": message})) from None


@contextmanager
def _destination(output: Path | None) -> Iterator[BinaryIO]:
    """A file appears only once it is whole, and only its owner may read it."""
    from tempfile import TemporaryDirectory

    if output is None:
        yield sys.stdout.buffer
        return
    output = output.expanduser()
    if output.exists() and not output.is_file():
        with output.open("wb") as device:
            yield device
        return
    if not output.parent.is_dir():
        raise typer.BadParameter("Its folder does not exist.", param_hint="--output")
    with TemporaryDirectory(dir=output.resolve().parent) as folder:
        draft = Path(folder, "export")
        draft.touch(0o600)
        with draft.open("wb") as file:
            yield file
        draft.replace(output.resolve())
