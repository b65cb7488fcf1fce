"""The compressor's fallback keeps the promises that a model depends on."""

import json
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold.core.turn import LocalSession, Outside
from fourfold.core.window import intake
from fourfold.core.window.attachments import sized
from fourfold_schemas.selection import Hit, Selection
from fourfold_schemas.turns import Turn
from tests.support.anthropic_rules import problems
from tests.support.messages import assistant, call, result, user
from tests.support.offline import NOW

TOOLS = [{"name": "look", "input_schema": {"type": "object"}}]


def play(session, *messages, plain=True, selection=None, budget=None):
    setup = {"tools": TOOLS, "policy": {"budget": budget, "token_scale": 1}} if budget else {}
    outside = Outside(plain=plain, select=lambda state: selection or Selection())
    return session.play(Turn(messages=list(messages), **setup), NOW, outside)


def exchange(kind, n, size):
    words = "word " * size
    if kind == "chat":
        return [assistant(f"<{n}> {words}"), user(f"<{n + 1}> {words}")]
    calls = [call(f"c{n}_{at}", text=f"<{n}> {words}") for at in range(1 + (kind == "two calls"))]
    return [assistant(calls), user([result(one["id"], f"<{n + 1}> {words}") for one in calls])]


turns = st.tuples(st.sampled_from(["chat", "call", "two calls"]), st.sampled_from([1, 40, 300, 5000]), st.booleans())


@settings(max_examples=30)
@given(st.lists(turns, min_size=1, max_size=14), st.integers(900, 4000))
def test_it_is_valid_fits_keeps_what_must_stay_and_marks_every_gap(turns, budget):
    session, latest = LocalSession(), 1
    play(session, user("<1> Fix the build."), budget=budget)
    for place, (kind, size, plain) in enumerate(turns, 1):
        reply = play(session, *exchange(kind, 2 * place, size), plain=plain)
        assert problems(reply.request) == [] and reply.tokens <= budget
        latest, shown = 2 * place + 1 if kind == "chat" else latest, json.dumps(reply.request["messages"])
        assert ("plain fallback" in str(reply.receipt.warnings)) == plain
        if plain:
            assert all(f"<{n}>" in shown for n in (1, latest, 2 * place, 2 * place + 1))
        if all(plain for *_, plain in turns[:place]):
            gaps = [range(int(a), int(b) + 1) for a, b in re.findall(r"Messages m(\d+) to m(\d+) are left out", shown)]
            assert all((f"<{n}>" in shown) != any(n in gap for gap in gaps) for n in range(1, 2 * place + 2))


def test_a_window_with_room_is_only_extended_and_the_cut_names_its_reference():
    session = LocalSession()
    play(session, user("List the posts."), plain=False, budget=2000)
    reply = play(session, assistant([call("t")]), user([result("t", "first " + "word " * 9000 + "last")]))
    shown = reply.request["messages"][-1]["content"][0]["content"]
    assert not reply.receipt.rewritten
    assert re.fullmatch(r"first .*\n\[… \d+ characters left out; stored as m3 …\]\n.*last", shown)


def test_withdrawn_text_leaves():
    session, hit = LocalSession(), sized(Hit(id="h", text="Refunds take 45 days.", tokens=0, score=1, document="d"))
    first = play(session, user("Refunds?"), plain=False, selection=Selection(passages=(hit,)), budget=2000)
    then = play(session, assistant("Soon."), user("Thanks."), selection=Selection(withdrawn=("h",)))
    assert "45 days" in str(first.request) and "45 days" not in str(then.request)


def test_a_message_that_cannot_even_be_placed_is_named_and_the_session_goes_on(monkeypatch):
    tidied = intake._tidied
    monkeypatch.setattr(intake, "_tidied", lambda block: 1 / 0 if "poison" in str(block) else tidied(block))
    session = LocalSession()
    reply = play(session, user("List the posts."), assistant([call("t")]), user([result("t", "poison")]), budget=2000)
    assert problems(reply.request) == [] and "stored as m3" in str(reply.request["messages"][-1])
    assert "List the posts." in str(play(session, assistant("Hm."), user("Again."), plain=False).request)


def test_a_part_of_the_record_that_it_drops_leaves_a_marked_gap():
    session = LocalSession()
    play(session, user("<1> Fix the build."), plain=False, budget=3000)
    for n in range(2, 60, 2):
        reply, said = exchange("chat", n, 60)
        play(session, reply, said | {"pin": n == 20}, plain=False)
    assert sum(part.kind == "note" and part.role == "user" for part in session.state.window.parts) > 1
    reply = play(session, *(message for n in range(60, 100, 2) for message in exchange("chat", n, 200)))
    shown = json.dumps(reply.request["messages"])
    assert shown.index("<1>") < shown.index("Messages m2 to m20 are left out") < shown.index("<21>")
