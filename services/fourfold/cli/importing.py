"""`fourfold import`: playing a saved conversation, and saying what that would have saved."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode

from rich.console import Console
from rich.progress import track

from fourfold.cli.display import safe, turn_view
from fourfold.cli.transcripts import check, format_of, read_transcript, turns_of
from fourfold.cli.usage import saving_line
from fourfold.client import Client, FourfoldError
from fourfold.client.inspection import Inspector
from fourfold.replay.export import Export
from fourfold.replay.overview.books import Books
from fourfold_schemas import subjects
from fourfold_schemas.base import Json
from fourfold_schemas.usage import Figures


def import_file(file: Path, session: str | None, options: Json) -> None:
    """`options` are fields of the first turn, and win over the file's."""
    console, notes = Console(highlight=False, markup=False, soft_wrap=True), list[str]()
    body = read_transcript(file.expanduser().read_bytes(), notes.append)
    setup = body | {"format": format_of(body)} | options
    check(setup)
    session = session or _name_for(file, options, body["messages"][0])
    for note in notes:
        console.print(note, style="dim")
    with _gateway(console) as (url, lasting):
        with Client(url) as client:
            _play(console, client, session, setup)
        with Inspector(url) as inspector:
            figures = _figures(inspector, session)
    if lasting:
        console.print(safe(f"See every window at {url.rstrip('/')}/ui#{urlencode({'session': session})}"))
    if figures.turns == figures.failures:
        console.print("The file has no message for a model to answer, so there is nothing to price.")
        return
    if not figures.rewrites:
        console.print("No window had to be rewritten. To see a tighter one, give a smaller --budget.")
    if figures.unpriced:
        console.print("For money, name a listed model with --model.")
    console.print(f"Input tokens: {figures.tokens:,}, against {figures.everything_tokens:,}. Both are estimates.")
    console.print(saving_line(figures, "would have "))


def _name_for(file: Path, options: Json, first: Json) -> str:
    """The same file and options resume their session, and no others join it."""
    identity = json.dumps([str(file.resolve()), options, first], sort_keys=True)
    return f"{file.stem.encode(errors='replace').decode()[:60]}-{subjects.digest(identity)[:6]}"


@contextmanager
def _gateway(console: Console) -> Iterator[tuple[str, bool]]:
    """Its URL, and whether it outlasts the command. A newcomer has none running, and need not start one."""
    with Inspector(retries=0) as inspector:
        present = bool(os.environ.get("FOURFOLD_URL")) or inspector.is_up()
    if present:
        yield inspector.url, True
        return
    from fourfold.cli.demo import private_service

    console.print(
        "No gateway is running, so a temporary one plays it. To keep and inspect it, start `fourfold serve`.",
        style="dim",
    )
    with private_service() as url:
        yield url, False


def _play(console: Console, client: Client, session: str, setup: Json) -> None:
    turns, played, rewrites, last = list(turns_of(setup["messages"])), 0, 0, None
    progress = Console(stderr=True)
    for turn in track(turns, "Importing", console=progress, transient=True, disable=not progress.is_terminal):
        try:
            reply = client.turn(session, **(turn if played else setup | turn))
        except FourfoldError as failure:
            conflict = failure.error.field == "turn_id"
            reason = "The session has this transcript with other options." if conflict else failure.error.message
            raise FourfoldError.of(failure.error.type, f"After {played} messages: {reason}") from None
        played += len(turn["messages"])
        if reply.receipt:
            last, rewrites = reply, rewrites + reply.receipt.rewritten
    console.print(f"Played {played:,} messages in {len(turns):,} turns, with {rewrites:,} rewrites.")
    if last:
        console.print(turn_view(last), soft_wrap=False)


def _figures(inspector: Inspector, session: str) -> Figures:
    """From this session's log alone, since the gateway's overview may first have to read the tenant's."""
    books = Books()
    for _, commit in Export(inspector.export(session)):
        books.take(session, session, commit)
    return books.overview("", None).total
