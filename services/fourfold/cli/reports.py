"""What the inspection commands print. Every string from a log goes through `safe`."""

import json
from collections.abc import Callable, Sequence
from typing import TypeVar

from pydantic import BaseModel
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from fourfold.cli.display import safe, turn_view, window_view
from fourfold_schemas.inspection import (
    Activity,
    Comparison,
    Explanation,
    Place,
    SessionSummary,
    SubtaskView,
    Totals,
    TurnView,
    Verdict,
)

T = TypeVar("T", bound=BaseModel)

_CANDIDATES = 10
_PIPE_WIDTH = 400
"""Wide enough that `grep` finds an event, or a table's row, on one line."""
_STYLES = {"windowed": "green", "failed": "red", "erased": "red", "accepted": "blue"}
_WITHOUT_A_WINDOW = {"stored": "Stored, with no window.", "open": "The workers still have this turn."}


def emit(result: T, report: Callable[[T], RenderableType], as_json: bool) -> None:
    if as_json:
        print_json(result)
    else:
        show(report(result))


def print_json(*results: BaseModel) -> None:
    """In ASCII, so that no control character reaches a terminal, and no shell's encoding can harm it."""
    for result in results:
        print(json.dumps(result.model_dump(mode="json")).replace("\x7f", "\\u007f"), flush=True)


def show(report: RenderableType, stderr: bool = False) -> None:
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if console.is_terminal:
        console.print(report)
        return
    console.width = _PIPE_WIDTH
    with console.capture() as captured:
        console.print(report)
    print(*(line.rstrip(" ") for line in captured.get().split("\n")), sep="\n", end="", file=console.file, flush=True)


def complain(source: str, message: str) -> None:
    show(Text("fourfold: ") + one_line(f"{source}: {message}"), stderr=True)


def one_line(text: str, style: str = "") -> Text:
    """Text that must not start a line of its own."""
    return safe(text.replace("\n", "\\n").replace("\t", " "), style)


def table_of(*headings: str) -> Table:
    """A heading that starts with > is aligned right."""
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in headings:
        table.add_column(heading.lstrip(">"), justify="right" if heading[:1] == ">" else "left", overflow="fold")
    return table


def sessions_table(sessions: Sequence[SessionSummary], more: bool) -> RenderableType:
    if not sessions:
        return Text("There are no sessions.")
    table = table_of("session", "user", ">turns", ">messages", "last active")
    for one in sessions:
        when = f"{one.updated.astimezone():%Y-%m-%d %H:%M:%S}"
        table.add_row(one_line(one.session), one_line(one.user or ""), f"{one.turns:,}", f"{one.messages:,}", when)
    return Group(table, Text("There are more. --limit 0 lists all.", style="dim")) if more else table


def activity_line(activity: Activity) -> RenderableType:
    return Text("  ").join(
        [
            Text(f"{activity.at.astimezone():%H:%M:%S}", style="dim"),
            one_line(activity.session, "bold"),
            Text(f"turn {activity.turn}"),
            one_line(f"{activity.type:8}", _STYLES.get(activity.type, "")),
            one_line(activity.summary),
        ]
    )


def turn_report(view: TurnView) -> RenderableType:
    """The window comes first, so that the receipt is what stays on the screen."""
    reply = view.reply if view.status == "window" else None
    shown: list[RenderableType] = [window_view(reply.request), Text()] if reply else []
    about = f"  id {view.turn_id}, {view.at.astimezone():%Y-%m-%d %H:%M:%S}, {view.seconds * 1000:,.0f} ms"
    shown.append(Text(f"Turn {view.turn}", style="bold") + one_line(about, "dim"))
    if reply:
        shown.append(turn_view(reply))
    elif view.error:
        shown.append(one_line(f"Failed with {view.error.type}: {view.error.message}", "red"))
    elif view.status in _WITHOUT_A_WINDOW:
        shown.append(Text(_WITHOUT_A_WINDOW[view.status]))
    if not reply:
        shown += [one_line(f"{part.ref} {part.role}: ", "bold") + safe(part.text, "not bold") for part in view.messages]
    if view.candidates:
        table = table_of("candidate", ">score", "in window", "text")
        for found in view.candidates:
            if found.rank <= _CANDIDATES:
                text = " ".join(found.hit.text.split())
                cells = (f"{found.source} {found.rank}", f"{found.hit.score:.2f}", "yes" if found.shown else "no")
                table.add_row(*cells, one_line(text if len(text) <= 60 else text[:59] + "…"))
        shown += [Text(), table]
    if view.subtasks:
        shown += [Text(), _subtasks(view.subtasks)]
    return Group(*shown)


def _subtasks(subtasks: Sequence[SubtaskView]) -> Table:
    table = table_of("subtask", "status", ">ms", "answer")
    for task in subtasks:
        finding, took = task.finding, "" if task.seconds is None else f"{task.seconds * 1000:,.0f}"
        said = finding.answer or finding.detail if finding else ""
        table.add_row(one_line(task.question), finding.status if finding else "running", took, one_line(said))
    return table


def verdict_report(verdict: Verdict) -> RenderableType:
    name = one_line(verdict.session, "bold")
    if found := verdict.difference:
        lines = [
            name + one_line(f": turn {found.turn} (id {found.turn_id}) differs at {found.path}", "red"),
            one_line(f"  recorded  {found.recorded}"),
            one_line(f"  replayed  {found.replayed}"),
            Text(f"  Identical windows before it: {verdict.windows:,}."),
        ]
    else:
        failed = f" Failed turns, which have no window: {verdict.failed:,}." if verdict.failed else ""
        lines = [name + Text(f": identical. Windows: {verdict.windows:,}. Turns: {verdict.turns:,}.{failed}", "green")]
    if verdict.erased:
        lines.append(Text(f"  Windows not compared, since a message was erased: {verdict.erased:,}.", "yellow"))
    if verdict.recorded_by != [verdict.replayed_by]:
        releases = f"  Recorded by Fourfold {', '.join(verdict.recorded_by)}, and replayed by {verdict.replayed_by}."
        lines.append(one_line(releases, "yellow"))
    return Group(*lines)


def comparison_report(compared: Sequence[Comparison]) -> RenderableType:
    shown: list[RenderableType] = []
    if failing := sum(one.newly_failed for one in compared):
        warning = f"Turns that would fail: {failing:,}. They send nothing, so a lower figure below is no saving."
        shown.append(Text(warning, "bold red"))
    if len(compared) > 1:
        each = table_of("session", ">tokens", ">cost", ">rewrites", ">values lost", ">failed")
        for one in compared:
            sides = [(t.tokens, t.cost, t.rewrites, t.values_lost, t.failed) for t in (one.before, one.after)]
            each.add_row(one_line(one.session), *(f"{was:,.0f} > {now:,.0f}" for was, now in zip(*sides, strict=True)))
        shown += [each, Text()]
    before, after = _summed([one.before for one in compared]), _summed([one.after for one in compared])
    table = table_of(f"{len(compared):,} sessions" if len(compared) > 1 else "", ">recorded", ">what-if", ">change")
    for label, name in (
        ("failed turns", "failed"),
        ("windows", "windows"),
        ("input tokens", "tokens"),
        ("cache-priced cost", "cost"),
        ("cost of sending everything", "everything_cost"),
        ("rewrites", "rewrites"),
        ("values that replies used", "values_used"),
        ("values lost", "values_lost"),
    ):
        was, now = getattr(before, name), getattr(after, name)
        change = f"{now / was - 1:+.1%}" if was and name in ("tokens", "cost", "everything_cost") else f"{now - was:+,}"
        table.add_row(
            label, f"{was:,.0f}", f"{now:,.0f}", change if was != now and (not failing or name == "failed") else ""
        )
    shown.append(table)
    if lost := list(dict.fromkeys(value for one in compared for value in one.lost)):
        shown.append(one_line(f"Newly lost, for example: {', '.join(lost[:10])}"))
    caveats = dict.fromkeys(caveat for one in compared for caveat in one.caveats)
    return Group(*shown, *(one_line(caveat, "yellow") for caveat in caveats))


def _summed(totals: Sequence[Totals]) -> Totals:
    return Totals(**{name: sum(getattr(one, name) for one in totals) for name in Totals.model_fields})


def explanation_report(found: Explanation) -> RenderableType:
    verdict = "is in" if found.in_window else "is not in"
    style = "bold green" if found.in_window else "bold red"
    shown: list[RenderableType] = [one_line(f'"{found.text}" {verdict} the window of turn {found.turn}.', style)]
    if not (found.stored or found.shown or found.causes):
        shown.append(Text("This session had not stored it by then, and that turn's searches did not find it."))
    table = table_of("", ">turn", "", "")
    table.show_header = False

    def places(label: str, some: Sequence[Place]) -> None:
        for place in some:
            where = f"{place.ref}, {place.where}" if place.ref else place.where
            where += f", only within {place.inside}" if place.inside else ""
            table.add_row(label, f"turn {place.turn}", one_line(where), one_line(place.excerpt, "dim"))

    places("stored", found.stored)
    if (more := found.stored_count - len(found.stored)) > 0:
        table.add_row("stored", "", f"{more:,} more places between", "")
    places("shown", found.shown)
    places("partial", found.partial)
    for cause in found.causes:
        table.add_row(cause.move, f"turn {cause.turn}", one_line(cause.type.replace("_", " ")), one_line(cause.detail))
    return Group(*shown, table) if table.row_count else Group(*shown)
