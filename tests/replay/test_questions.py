"""What-ifs and explanations, checked against sessions that really ran the other way."""

import json

import pytest

from fourfold.cli import reports
from fourfold.core.window.attachments import sized
from fourfold.replay import usage
from fourfold.replay.changes import parse_changes
from fourfold.replay.explanation import explain
from fourfold.replay.playback import play_back
from fourfold.replay.verification import verify
from fourfold.replay.views import view_of
from fourfold.replay.whatif import compare
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.handover import Note, NoteLine
from fourfold_schemas.log import Commit, Noted
from fourfold_schemas.selection import Hit, Selection
from tests.isolator.materials import handbook
from tests.replay.logs import played, read
from tests.support.messages import assistant, call, result, user
from tests.support.offline import NOW, Offline

BURIED = "a violet umbrella"


def loop(steps=30, **policy):
    """Each call uses a value from the result eight steps before."""
    session = Offline()
    session.turn([user("Check each crate.")], system="Be careful.", policy={"token_scale": 1, **policy})
    for n in range(steps):
        crates = " ".join(f"CR-{n:03}-{k}" for k in range(30))
        found = f"{handbook(2, BURIED if n == 1 else '', seed=n)}\n{crates}"
        session.turn([assistant([call(f"c{n}", crate=f"CR-{n - 8:03}-17")]), user([result(f"c{n}", found)])])
    return session


def what_if(log, *changes):
    return compare("s", log, parse_changes(changes))


def test_a_what_if_gives_the_figures_of_a_session_that_had_that_policy():
    wide, tight = loop(budget=50_000), loop(budget=1500)
    down, up = what_if(played(wide), "budget=1500"), what_if(played(tight), "budget=50000")
    assert (down.after, down.before) == (up.before, up.after)
    assert (down.before.rewrites, down.before.values_used, down.before.values_lost) == (0, 22, 0)
    assert down.after.rewrites > 0
    shown = [json.dumps(view_of(m).reply.request) for m in played(tight) if m.handed_out]
    lost = [value for n in range(8, 30) if (value := f"CR-{n - 8:03}-17") not in shown[n]]
    assert lost
    assert (down.after.values_lost, down.lost) == (len(lost), lost[:10])
    assert "live search" in " ".join(down.caveats)


@pytest.mark.parametrize(("cache", "read", "write"), [("5m", 0.1, 1.25), ("1h", 0.1, 2), ("off", 1, 1)])
def test_cost_prices_the_unchanged_prefix_as_a_cache_read(cache, read, write):
    session = Offline()
    first = session.turn([user("Hello.")], policy={"own_tools": []}).tokens
    second = session.turn([assistant("Hello there."), user("Goodbye.")]).tokens
    after = what_if(played(session), f"cache={cache}").after
    assert after.cost == after.everything_cost == pytest.approx(write * second + read * first)


def test_a_what_if_that_changes_nothing_changes_nothing(support):
    same = what_if(read(support.export), "budget=1600")
    assert (same.after, same.caveats, same.lost) == (same.before, [], [])
    assert same.before.tokens == sum(reply.tokens for reply in support.replies)


def test_a_finding_is_never_used_for_a_read_that_it_did_not_answer():
    session = Offline()
    session.turn([user(f"{handbook(60)}\n\nHow long does a refund take?")])
    assert "no recorded finding" in " ".join(what_if(played(session), "budget=1500").caveats)


def test_a_policy_that_cannot_work_is_reported_and_one_that_would_have_is_too(tool_loop):
    few = what_if(played(loop(3)), "budget=20")
    assert (few.after.failed, few.after.windows, few.caveats[0][:7]) == (4, 0, "Turn 1 ")
    with pytest.raises(FourfoldError, match="25 turns in a row"):
        what_if(played(loop()), "budget=20")
    rescued = what_if(read(tool_loop.export), "budget=5000")
    assert (rescued.before.failed, rescued.after.failed) == (1, 0)


def test_failures_come_first_and_then_nothing_is_called_a_saving(capsys):
    found = what_if(played(loop(3)), "budget=20")
    reports.show(reports.comparison_report([found]))
    shown = capsys.readouterr().out
    assert (found.newly_failed, shown[:25], "%" in shown) == (4, "Turns that would fail: 4.", False)


@pytest.mark.parametrize("typed", ["4,000", "4.000", "4 000", "4\u202f000", "4_000", "4'000"])
def test_a_count_may_have_marks_between_its_thousands(typed):
    policy = Offline().state.setup.policy.merged(parse_changes([f"budget={typed}", "token_scale=1.125"]))
    assert (policy.budget, policy.token_scale) == (4000, 1.125)


def test_turning_recall_off_leaves_the_recorded_hits_out():
    session, hit = Offline(), sized(Hit(id="h", text=handbook(1), tokens=0, score=1, strong=True))
    session.turn([user("Hello.")], selection=Selection(history=(hit,)))
    off = what_if(played(session), "recall=off")
    assert off.after.tokens < off.before.tokens - hit.tokens


def test_the_values_that_are_remembered_are_bounded(monkeypatch):
    monkeypatch.setattr(usage, "REMEMBERED", 100)
    assert what_if(played(loop(12)), "budget=9000").before.values_used == 0


def test_changes_are_read_as_people_type_them():
    typed = [" Budget = 4000", "policy.clear.keep=1", "own-tools=recall, memory", 'fold_tools=["a"]', "cache='off'"]
    changes = parse_changes([*typed, "token_scale=None", "clear.clear_tool_inputs=True", "clear.exclude_tools="])
    policy = Offline().state.setup.policy.merged(changes)
    assert (policy.budget, policy.own_tools, policy.fold_tools) == (4000, ("recall", "memory"), ("a",))
    assert (policy.clear.keep, policy.clear.clear_tool_inputs, policy.clear.exclude_tools) == (1, True, ())
    assert (policy.cache, policy.token_scale) == ("off", None)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("4000", "KEY=VALUE"),
        ("budgte=1", "Try budget"),
        ("budget=4k", "budget: .*integer"),
        ("max_tools=3", "searches"),
    ],
)
def test_a_change_that_cannot_be_tried_is_refused(change, cause):
    with pytest.raises(FourfoldError, match=cause):
        parse_changes([change])


def test_a_note_that_lands_while_the_workers_decide_does_not_change_that_window():
    session = loop(budget=1500)
    note = Noted(note=Note(lines=(NoteLine(field="Facts", n=2, text="Dock 9 is shut."),), through=40))
    at = max(at for at, event in enumerate(session.events) if event.type == "windowed" and event.draft.rewrite)

    def log(basis):
        last = session.events[at].model_copy(update={"basis": basis})
        events = enumerate([*session.events[:at], note, last], 1)
        return play_back((seq, Commit(release="0", at=NOW, event=event)) for seq, event in events)

    assert verify("s", log(basis=at)).difference is None
    assert verify("s", log(basis=at + 1)).difference.path.startswith("request.messages.1")
    same = what_if(log(basis=at), "budget=1500")
    assert same.after == same.before


def test_why_agrees_with_every_window_and_names_the_move_that_removed_a_text():
    session = loop(budget=1500)
    held = {m.turn: BURIED in json.dumps(view_of(m).reply.request) for m in played(session) if m.handed_out}
    assert {turn: explain(played(session), turn, "A Violet\n umbrella").in_window for turn in held} == held
    assert explain(played(session), 2, BURIED).stored == []
    left = next(turn for turn in held if turn > 3 and not held[turn])
    found = explain(played(session), None, BURIED)
    assert [(place.turn, place.ref) for place in found.stored] == [(3, "m5")]
    first, *_, search = found.causes
    assert (first.move, first.type, found.causes[-2].turn) == ("compress", "cleared", left)
    assert (search.move, search.type) == ("select", "not_proposed")


def test_why_names_a_hit_that_was_passed_over_and_a_tool_that_was_not_offered():
    session = Offline()
    hits = [sized(Hit(id=f"p{n}", document="d", text=f"Clause C-{n}.", tokens=0, score=1 / n)) for n in (1, 2)]
    tools = [{"name": name, "description": f"Does {name}-things.", "input_schema": {}} for name in "ab"]
    selection = Selection(passages=tuple(hits), tools=("a",))
    session.turn([user("Hello.")], system="Be kind.", tools=tools, policy={"max_passages": 1}, selection=selection)
    shown = [explain(played(session), 1, text).shown[0].where for text in ("C-1", "a-things", "be kind")]
    assert shown == ["passages", "the tool a", "the system prompt"]
    (passage,), (tool,) = (explain(played(session), 1, text).causes for text in ("C-2", "b-things"))
    assert "ranked it 2, with score 0.50, but max_passages is 1" in passage.detail
    assert tool.detail == "The tool b was not on offer."


def test_why_names_the_deep_read_that_quoted_other_parts(support):
    turn = next(reply.turn_id for reply in support.replies if any(e.type == "read" for e in reply.receipt.edits))
    assert explain(read(support.export), turn, "need not send the bent wheel back").shown[0].where == "a finding"
    assert explain(read(support.export), turn, "Claims for helmets").causes[0].move == "isolate"
    with pytest.raises(FourfoldError, match="Turn 1 has no window"):
        explain(read(support.export), 1, "wheel")
