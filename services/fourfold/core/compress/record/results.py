"""What a call gave, as items of the record: its verdict first, and then its lines, rows or names."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from fourfold.core.compress.record import cues
from fourfold.core.compress.record.fragments import WIDTH, chunks_of, copyable, fragment, lines_of
from fourfold.core.compress.record.speech import from_assistant
from fourfold.core.compress.shrink.tables import PARSED, Row, rows_of
from fourfold.core.compress.signs import Effect
from fourfold.core.compress.values import is_figure, values_in
from fourfold.core.text.credentials import redacted
from fourfold.core.text.tokens import count
from fourfold_schemas.handover import Fragment, RecordItem

# Tuned on tau-bench, mini-SWE-agent and SWE-smith runs.
_VERDICT, _OUTPUT, _LISTING, _ECHO = 1.5, 0.8, 0.3, 0.1
"""A line that judges a run; any other of a run; one of a listing; and one that a change gave back."""
_FIELD, _CHANGED_FIELD = 0.25, 0.4
_ENDING = 2
"""The factor for the last lines of an output that has no verdict."""
_RUN_LINES = 4
_SMALL_OUTPUT = 320
_SMALL_CHARACTERS = 160
"""A program's output, and any other result, of these sizes is never shortened."""
_LONGEST_LISTING = 12
"""Lines. A longer read is a file, and lines picked from it would pass for the file. Only its names are kept."""

_MOST_RUNS, _MOST_NAMES, _MOST_ROWS = 8, 80, 300
_ESCAPE = re.compile(r"\\[nrt]")
_BARE_TAG = re.compile(r"</?[\w-]+>")
_EXIT = re.compile(
    r"^\W{0,3}(?:\w+ ){0,3}(?:exit|return)(?:ed with)?[ _]?(?:code|status)\W{1,4}(\d+)\W*[\w/]*>?$", re.I
)
_TALLY = re.compile(
    r"\b\d+ (?:passed|failed|errors?|failures?|passing|failing)\b|^(?:OK|PASS|FAIL(?:ED)?|ok)\b ?(?:\(|$)"
)
_SOME_FAILED = re.compile(r"\b[1-9]\d* (?:failed|failing)\b")
_ALARM = re.compile(
    r"^(?:E +|[\w.]*(?:Error|Exception)\b|(?:FAIL|FAILED|ERROR|FATAL|fatal|error|panic)\b)|: (?:fatal )?error\b"
    r"|No such file|not found|denied"
)
_STATE = re.compile(r"status|state|error|success|^ok$|result|outcome|message|reason", re.IGNORECASE)
_REFUSED = re.compile(r"(?:\w+\.)?(?:(?:ok|success)=false|errors?=(?!null|false|\[\]|\"\"))", re.IGNORECASE)


class Given(NamedTuple):
    items: list[RecordItem]
    failed: bool


def result_items(n: int, text: str, is_error: bool, effect: Effect, *, is_file: bool, has_media: bool) -> Given:
    """`is_file` says that the call names a file."""
    label = ["FAILED"] * is_error + ["with an image or file"] * has_media
    is_json = text.lstrip()[:1] in ("{", "[") and _SMALL_CHARACTERS < len(text) <= PARSED and not is_file
    if is_json and (rows := rows_of(redacted(text), brief=True)):
        refused = any(_REFUSED.match(row.text) for row in rows[:_MOST_ROWS] if not row.table)
        return Given([_rows(n, ", ".join(label), rows, effect)], is_error or refused)

    copied = copyable(text)
    raw = [line for line in copied.splitlines() if line.strip()]
    # A harness may frame the output with tags, and with the command's exit code.
    exits = [(at, found[1]) for at in {0, len(raw) - 1} if raw and (found := _EXIT.match(raw[at].strip()[:80]))]
    framing = {at for at, _ in exits[:1]} | {at for at in (0, 1, len(raw) - 1) if _is_tag(raw, at)}
    raw = [line for at, line in enumerate(raw) if at not in framing]
    label += [f"exit {code}" for _, code in exits[:1]]
    failed = is_error or any(code != "0" for _, code in exits[:1]) or bool(raw and _ALARM.match(raw[0]))
    body = "\n".join(raw)
    if effect == "read" and not failed and (len(raw) > _LONGEST_LISTING or len(body) > 6 * WIDTH) and is_file:
        size = f"gave {len(text.splitlines()) - len(framing)} lines" if len(raw) > 1 else f"gave {len(text)} characters"
        return Given(
            [RecordItem(kind="result", n=n, label=", ".join([*label, size]), size=1), names_item(n, "it", body)], False
        )
    failed = failed or (effect != "read" and any(map(_SOME_FAILED.search, raw[-3:])))
    if _is_report(raw) and not failed and not any(_TALLY.search(line) or _ALARM.search(line) for line in raw[-3:]):
        item = from_assistant(n, body, is_reply=True, kind="result")
        first = tuple(one._replace(is_core=one.is_core or one.place in (0, item.size - 1)) for one in item.fragments)
        return Given([item.model_copy(update={"label": ", ".join(label), "fragments": first})], False)
    return Given([_lines(n, ", ".join(label) or "no output" * (not raw), body, effect, failed, is_file)], failed)


def _is_tag(lines: Sequence[str], at: int) -> bool:
    return 0 <= at < len(lines) and _BARE_TAG.fullmatch(lines[at].strip()) is not None


def _is_report(lines: Sequence[str]) -> bool:
    """Prose, such as a sub-agent's findings."""
    sentences = sum(len(line) for line in lines if line.count(" ") >= 6 and line.rstrip().endswith((".", "。", "!")))
    return sentences > _SMALL_CHARACTERS and 2 * sentences > sum(map(len, lines))


def _lines(n: int, label: str, body: str, effect: Effect, failed: bool, is_file: bool) -> RecordItem:
    lines = [(lead, line.strip("= ") or line) for lead, line in lines_of(body)]
    size, judged = len(lines), effect != "read" or failed
    tallies = [at for at, (_, line) in enumerate(lines) if judged and _TALLY.search(line)]
    alarms = [at for at, (_, line) in enumerate(lines) if judged and _ALARM.search(line)]
    if len(body) <= (_SMALL_OUTPUT if effect == "run" and not (tallies or alarms) else _SMALL_CHARACTERS):
        core = set(range(size))
    elif tallies or alarms:
        core = {*tallies[-1:], *([] if tallies else alarms[-1:])}
    elif not judged:
        core = {0} if not is_file and size <= _LONGEST_LISTING * 2 and len(lines[0][1]) <= _SMALL_CHARACTERS else set()
    else:  # An acknowledgement comes first. One line of a program's output would pass for its verdict.
        core = {0, size - 1} if failed else set() if effect == "run" else {0}
    verdicts = {*tallies[-4:], *alarms[:4], *alarms[-4:]}
    headings = [at for at, (_, line) in enumerate(lines) if judged and cues.CASE_HEADING.match(line)]
    runs = _runs(size, verdicts | core | set(headings))
    usual = _LISTING if not judged else _OUTPUT if effect == "run" or failed else _ECHO
    made = []
    places = {*range(len(runs))[:_MOST_RUNS], *range(len(runs))[-_MOST_RUNS:]}
    places.update(at for at, run in enumerate(runs) if run[0] in verdicts or run[0] in core)
    above = {headings[before - 1] for at in places if (before := bisect(headings, runs[at][0]))}
    for at in sorted(places | {at for at, run in enumerate(runs) if run[0] in above}):
        first, *rest = runs[at]
        text = lines[first][1] + "".join(lines[line][0] + lines[line][1] for line in rest)
        worth = _VERDICT if first in verdicts else usual * len(runs[at]) / len(runs) ** 0.5
        worth *= _ENDING if at == len(runs) - 1 and not verdicts else 1
        made.append(fragment(at, lines[first][0], text, worth, is_core=first in core))
    return RecordItem(kind="result", n=n, label=label, fragments=tuple(made), size=len(runs))


def _runs(size: int, alone: set[int]) -> list[list[int]]:
    """Line numbers in runs, since a line seldom makes sense without its neighbours."""
    runs: list[list[int]] = []
    for line in range(size):
        if not runs or line in alone or line - 1 in alone or len(runs[-1]) == _RUN_LINES:
            runs.append([])
        runs[-1].append(line)
    return runs


def names_item(n: int, label: str, body: str) -> RecordItem:
    """The names in a text that is too long to show. A figure means nothing apart from its line."""
    names = [value for value in values_in(_ESCAPE.sub(" ", body)) if not (value[0].isdigit() or is_figure(value))][
        :_MOST_NAMES
    ]
    made = (Fragment(at, ", ", name, len(name) // 5 + 2, 0, False, (name,)) for at, name in enumerate(names))
    return RecordItem(kind="names", n=n, label=label, fragments=tuple(made), size=len(names))


def _rows(n: int, label: str, rows: Sequence[Row], effect: Effect) -> RecordItem:
    """A record's state, or failing that its first plain word, says what came of the call and what its ids belong to."""
    fields = [at for at, row in enumerate(rows[:_MOST_ROWS]) if not row.table and len(row.text) <= WIDTH]
    states = [at for at in fields if _STATE.search(rows[at].name)]
    core = states[:3] or [at for at in fields if rows[at].cells.replace(" ", "").isalpha()][:1]
    sizes = Counter(row.name if row.table else None for row in rows)
    made: list[Fragment] = []
    for at, row in enumerate(rows[:_MOST_ROWS]):
        worth = (_FIELD if effect == "read" else _CHANGED_FIELD) / sizes[row.name if row.table else None] ** 0.5
        text, values = row.text, row.cells
        if len(text) > 2 * WIDTH:
            values = text = next(chunks_of(text, 2 * WIDTH))[1] + " …"
        lead, table = "\n" if row.table else "; ", row.table[: 2 * WIDTH]
        made.append(
            Fragment(at, lead, text, count(text) + 1, round(worth, 3), at in core, tuple(values_in(values)), table)
        )
    tables = {row.table[: 2 * WIDTH]: sizes[row.name] for row in rows[:_MOST_ROWS] if row.table}
    return RecordItem(kind="rows", n=n, label=label, fragments=tuple(made), size=len(rows), tables=tables)
