"""The usage overview, and one session's saving, for a terminal."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from fourfold.cli.reports import one_line, table_of
from fourfold_schemas.usage import Figures, Overview

_COLUMNS = (">turns", ">tokens", ">cached", ">cost", ">everything", ">saved", ">rewrites", ">fallbacks", ">failures")


def _money(usd: float | None) -> str:
    return "-" if usd is None else f"${usd:,.{4 if 0 < usd < 1 else 2}f}"


def _share(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _table(labels: Sequence[str], rows: Sequence[tuple[Sequence[str], Figures]]) -> RenderableType:
    table = table_of(*labels, *_COLUMNS)
    for names, row in rows:
        about = "~" * bool(row.estimated)
        table.add_row(
            *map(one_line, names),
            f"{row.turns:,}",
            f"{about}{row.tokens:,}",
            _share(row.cache_share),
            "-" if row.cost_usd is None else about + _money(row.cost_usd),
            _money(row.everything_usd),
            _share(row.saved_share),
            *(f"{count:,}" for count in (row.rewrites, row.fallbacks, row.failures)),
        )
    return Group(table, Text())


def saving_line(figures: Figures, verb: str) -> Text:
    """`verb` is "" for what happened, or such as "would have "."""
    share = figures.saved_share or 0
    if figures.saved_usd is None:
        amount = f"{abs(share):.1%} of the input cost"
    else:
        amount = f"{_money(abs(figures.saved_usd))} ({abs(share):.1%}): {_money(figures.cost_usd)} for input"
    against = (
        "against sending everything"
        if figures.saved_usd is None
        else f"against {_money(figures.everything_usd)} for sending everything"
    )
    outcome = "cost an extra" if share < 0 else "saved"
    return Text(f"Fourfold {verb}{outcome} about {amount}, {against}.", "bold red" if share < 0 else "bold green")


def overview_report(found: Overview) -> RenderableType:
    total, period = found.total, f"since {found.since} (UTC)" if found.since else "of all time"
    refused = [Text(f"Turns refused before they were stored: {found.refused:,}. The inspector lists them.", "yellow")]
    refused *= bool(found.refused)
    if not total.turns:
        return Group(
            Text(f"No turn of tenant {found.tenant} {period} asked for a window.".replace(" of all time", "")), *refused
        )
    shown = [
        Text(f"Tenant {found.tenant}, input {period}\n", "bold"),
        _table(["day", "model"], [([str(row.day), row.model or "not named"], row) for row in found.days]),
        _table(["model"], [*(([row.model or "not named"], row) for row in found.models), (["all"], total)]),
    ]
    for label, sessions in (("costliest", found.costliest), ("most troubled", found.troubled)):
        shown += [_table([label], [([row.session], row) for row in sessions])] if sessions else []
    windows = total.turns - total.failures
    notes = f"At list prices. The provider reported {windows - total.estimated:,} of {windows:,} windows."
    notes += " ~ marks figures with estimates in them." * bool(total.estimated)
    notes += " Everything is the whole conversation on every turn, with caching, and is always an estimate."
    notes += f" Money leaves out {total.unpriced:,} windows whose model has no name or no price." * bool(total.unpriced)
    return Group(*shown, Text(notes, "dim"), *refused, *([saving_line(total, "")] if windows else []))
