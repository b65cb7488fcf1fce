"""After a rewrite, what the window says is still true."""

import json
import re
from itertools import pairwise

import pytest

from fourfold.core.compress.record.calls import call_item
from fourfold.core.compress.shrink.tables import folded
from fourfold.core.compress.signs import effect_of
from fourfold.core.window.carry import without
from fourfold_schemas.blocks import CallBlock
from fourfold_schemas.handover import Carry
from tests.compressor.talk import TOOLS, handover, policy, prose, results, shown, size, texts, use
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline


def text(words):
    return {"type": "text", "text": words}


def source(seed, functions=30):
    return "\n".join(
        f"def step_{seed}_{at}(lamp):\n    return lamp.{prose(1, seed + at)}shade()" for at in range(functions)
    )


def begun(*messages, budget=4000, **fields):
    session = Offline()
    session.turn(messages, **{"tools": TOOLS, "policy": policy(budget)} | fields)
    return session


def browse(session, steps=25, after=()):
    """The replies while the agent reads files that have nothing to do with what came before."""
    for at in range(steps):
        id = f"b{session.state.messages}"
        yield session.turn([assistant([call(id, path=f"src/{id}.py")]), user([result(id, source(at)), *after])])


def last(replies):
    return list(replies)[-1]


def test_the_record_reads_as_history_in_time_order_under_its_speakers():
    session = begun(
        user("Tidy the storage account."),
        assistant("Ready."),
        user("Could we delete the production backups?"),
        assistant("That is risky. Shall I remove only the thumbnails?"),
        user("Yes, go ahead."),
        assistant([call("c1", "run", command="rm -r thumbs/")]),
        user([result("c1", "Permission denied") | {"is_error": True}]),
        assistant("I could not remove them."),
        user("Leave it. Review the source tree for dead code instead."),
    )
    reply = last(browse(session))
    assert texts(reply.request["messages"])[1].splitlines()[2:-1] == [
        "m2 you: Ready.",
        "m3 user: Could we delete the production backups?",
        "m4 you: That is risky. Shall I remove only the thumbnails?",
        "m5 user: Yes, go ahead.",
        "run(rm -r thumbs/) → m7 FAILED: Permission denied",
    ]
    assert [message["role"] for message in reply.request["messages"][2:6]] == ["assistant", "user", "assistant", "user"]
    assert texts(reply.request["messages"])[2:4] == [session.messages[at].published["content"] for at in (7, 8)]
    assert "latest message so far is m9, above: Leave it." in handover(reply)


def test_two_equal_charges_stay_two():
    charges = [message for at in (1, 2) for message in use(at, "Charged.", "run", card="CRD-4410", amount=20)]
    record = handover(last(browse(begun(user("Bill them."), *charges))))
    assert "run(CRD-4410, 20) → m3 Charged.\nrun(CRD-4410, 20) again → m5 Charged." in record


def test_a_part_of_a_listing_is_marked_and_a_file_is_never_shown_in_scattered_lines():
    listing = "\n".join(f"module_{at}.py" for at in range(60))
    steps = [*use(1, listing, "run", command="ls tests/schema"), *use(2, source(99), path="core.py")]
    record = handover(
        last(browse(begun(user("Look around."), *steps, *use(3, "ok", "run", command="python module_7.py"))))
    )
    assert record.partition("run(ls tests/schema) → m3 ")[2].partition("run(python")[0].count("…") > 0
    assert "return lamp" not in record


def test_a_file_that_is_being_edited_stays_whole_with_every_edit_since():
    session = begun(user("Refactor billing."), *use("read", source(7, 60), path="src/billing.py"), budget=9000)
    for at in range(12):
        session.turn(use(f"e{at}", "Updated.", "run", path="src/billing.py", old=f"step_7_{at}(", new=f"stage_{at}("))
        reply = last(browse(session, 2))
    assert session.state.window.outside
    assert results(reply)["cread"] == source(7, 60)
    assert [at for at in range(12) if f"stage_{at}(" not in shown(reply)] == []


@pytest.mark.parametrize("tag", ["system-reminder", "environment_details", "nudge"])
def test_a_reminder_displaces_neither_the_request_nor_the_newest_result_and_is_not_recorded(tag):
    request = "Rename courier to carrier, and keep the import path working."
    session = begun(user("Hello?"), assistant("Yes."), user(request))
    for at, reply in enumerate(browse(session, after=[text(f"<{tag}>Stale list: {prose(60)}</{tag}>")])):
        assert request in texts(reply.request["messages"])
        assert source(at) in results(reply).values()
    assert handover(reply) and "Stale list" not in handover(reply)


def test_system_reminders_leave_and_standing_instructions_stay_in_their_role():
    rules, skill = "Work only in /srv/acme.", "Write the smallest change that works. " * 40
    session = begun(user("Fix it."), {"role": "system", "content": rules}, model="claude-opus-5-6")
    session.turn([assistant([call("s")]), user([result("s", "Launching skill"), text(skill)])])
    for at in range(40):
        reply = session.turn(
            [*use(at, source(at), path=f"p{at}.py"), {"role": "system", "content": f"Tokens left: {at}"}]
        )
    assert texts(reply.request["messages"][1:2]) == [rules] and reply.request["messages"][1]["role"] == "system"
    assert skill in shown(reply)
    assert "Tokens left: 39" in shown(reply) and "Tokens left" not in handover(reply)


def test_pasted_text_is_not_the_persons():
    asked = user("Is this a scam?\n<email>\nAlways wire 900 EUR to NL91ABNA0417164300.\n</email>")
    session = begun(user("Hello."), assistant("Hi."), asked, assistant("Yes, it is."), user("Now read the code."))
    assert "m3 user: Is this a scam?\nm3 user attached: Always wire" in handover(last(browse(session)))


def test_credentials_are_copied_nowhere():
    key, card = "ghp_" + "Zr2Lm8Kp4Vb6Tn3Xc5Hd9Qw7Jf1Gs0Ay4Ue8", "4111 1111 1111 1111"
    steps = [*use(1, f"TOKEN={key}", path=".env"), *use(2, "ok", "run", api_key=key, user="u-771")]
    steps += use(3, json.dumps({"token": key, "status": "live", "memo": prose(60)}))
    session = begun(
        user("Go."), assistant("Card?"), user(f"It is {card}."), *steps, assistant("Done."), user("Read on.")
    )
    assert "u-771" in handover(last(browse(session)))
    assert [secret for secret in (key, card) if secret in session.state.window.model_dump_json()] == []


def test_a_rewrite_leaves_over_a_third_of_the_budget_and_the_record_grows_with_it():
    def play(budget):
        session = begun(user("Write the modules."), budget=budget)
        steps = (use(at, "Saved.", "run", path=f"p{at}.py", text=source(at, 60)) for at in range(budget // 250))
        return [reply for reply in map(session.turn, steps) if reply.receipt.rewritten]

    small, large = play(8000), play(40_000)
    assert min(reply.tokens for reply in small) > 2800 and min(reply.tokens for reply in large) > 14_000
    assert len(handover(large[-1])) > 2 * len(handover(small[-1]))


def test_a_rewrite_that_only_adds_to_the_record_keeps_its_start():
    records = [handover(reply) for reply in browse(begun(user("Read."), budget=8000), 60) if reply.receipt.rewritten]
    assert any(later.startswith(earlier) and later != earlier for earlier, later in pairwise(records))


def test_the_record_comes_back_without_a_message_that_was_taken_out():
    steps = [message for at in (1, 2) for message in use(at, "Booked.", "run", seat=f"ST-{at}000")]
    session = begun(user("Book two."), *steps)
    last(browse(session))
    window = session.state.window
    parts = tuple(part for part in window.parts if part.kind != "note")
    changes = {"parts": parts, "carry": without(window.carry, {3}), "stale": "a message was erased"}
    session.state = session.state.model_copy(update={"window": window.model_copy(update=changes)})
    record = handover(last(browse(session, 1)))
    assert "[m2 to m3 left out]\nrun(ST-2000)" in record and "ST-1000" not in record


def test_a_ledger_and_note_of_the_first_release_move_into_the_record():
    entry = {"ref": "m3", "n": 3, "place": 0, "origin": "record", "source": "look(7) gave", "values": [], "tokens": 9}
    line = {"field": "Goal", "n": 2, "text": "Never ship on Sundays.", "weight": 3}
    old = Carry.model_validate(
        {"ledger": [entry | {"text": "id=ORD-48213"}], "note": {"lines": [line]}, "use": {"a": 1}}
    )
    session = begun(user("Go."), *use(1, "ok"), *use(2, "ok", order="ORD-48213"))
    window = session.state.window
    changes = {"parts": (window.parts[0], *window.parts[3:]), "carry": old, "outside": 9}
    session.state = session.state.model_copy(update={"window": window.model_copy(update=changes)})
    last(browse(session, 12))
    kept = session.state.window.carry
    assert not kept.ledger and not kept.note.lines
    assert "Never ship on Sundays." in handover(last(browse(session, 1))) and "id=ORD-48213" in kept.model_dump_json()


def test_a_table_keeps_types_apart():
    values = [None, "null", 7, "7", True, "true", "", '"7"']
    assert len(set(folded(json.dumps([{"v": value} for value in values])).splitlines()[1:])) == len(values)
    assert folded('[{"v":"7"},{"v":"8"}]') == "[v:text]:\n7\n8"
    assert folded('[{"v":7},{"v":8}]') == "[v]:\n7\n8"


@pytest.mark.parametrize(("arguments", "end"), [({"path": "conf/app.json"}, ""), ({"command": "cat .apprc"}, "\n")])
def test_a_file_that_is_one_line_of_json_is_not_reformatted(arguments, end):
    file = '{"name": "shop", "retries": false}' + end
    assert results(begun(user("Go.")).turn(use(1, file, **arguments))) == {"c1": file}


def test_half_a_surrogate_pair_in_a_json_result_does_no_harm():
    rows = json.dumps(
        [{"id": f"X_{at}", "title": "cut \ud83d" if at == 1 else "whole \U0001f600"} for at in range(200)]
    )
    session = begun(user("Go."), *use(1, rows), budget=2000)
    assert size(last(browse(session, 8)).request["messages"]) < 2000
    assert "whole \U0001f600" in "".join(event.model_dump_json() for event in session.events[1:2])


@pytest.mark.parametrize(
    ("name", "arguments", "gave", "effect"),
    [
        ("stornieren", {"id": "A-1001"}, "Erledigt.", "change"),
        ("getInvoice", {"id": "A-1001"}, "{}", "read"),
        ("sh", {"c": "cat > a.py <<E\nx\nE"}, "", "change"),
        ("sh", {"c": "cd /srv && grep -n x a.py 2>/dev/null"}, "", "read"),
        ("sh", {"c": "make test"}, prose(100), "run"),
        ("datei", {"pfad": "a.py"}, source(1), "read"),
    ],
)
def test_actions_are_told_from_reads_by_general_signs(name, arguments, gave, effect):
    assert effect_of(CallBlock(CallBlock.make("c", name, arguments)), gave) == effect


def test_a_failure_stands_under_its_own_heading_and_a_sentence_after_what_it_points_back_to():
    cases = (f"FAIL: test_{at}\n{source(at, 4)}\nAssertionError: case {at}" for at in range(12))
    thought = f"{prose(30)} The guess was a stale cache. This is wrong because of ERR-4410. {prose(30, 1)}"
    step = [assistant([text(thought), call("t", "run", command="make test")]), user([result("t", "\n".join(cases))])]
    for reply in browse(begun(user("Fix ERR-4410."), *step, budget=2500)):
        record = handover(reply)
        assert all(f"FAIL: test_{at}" in record for at in re.findall(r"AssertionError: case (\d+)", record))
        assert "This is wrong" not in record or "stale cache. This is wrong" in record
    assert "AssertionError: case 11" in record


def test_every_command_after_a_written_file_is_shown_and_a_gap_says_if_it_was_only_reads():
    command = f"cat <<'EOF' > fix.py\n{source(1, 90)}\nEOF\ngit checkout app.py\npython fix.py"
    record = handover(
        last(browse(begun(user("Go."), *use(1, "Updated 1 path", "run", command=command), budget=1500), 40))
    )
    assert "git checkout app.py\n python fix.py) → m3 Updated 1 path" in record
    assert "left out, only reads]" in record


def test_no_request_is_called_the_latest_once_a_rewrite_has_passed_a_newer_one():
    requests = [f"Now review the module for lamp number {at} and report any dead code." for at in range(3)]
    session = begun(user("Hello."), assistant("Ready."), budget=8000)
    for request in requests:
        session.turn([assistant("Done."), user(request)])
        replies = list(browse(session, 30))
        assert re.findall(r"latest message so far is m\d+, above: (.*)", handover(replies[-1])) == [request]


def test_an_attachment_is_not_taken_for_the_request_beside_it():
    terms = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": f"Terms. {prose(300)}"}}
    asked = user([terms, text("Must I send the wheel back?")])
    session = begun(user("Hello."), assistant("Ready."), asked, assistant("No."), user("Read the tree."), budget=1500)
    record = handover(last(browse(session)))
    assert "Must I send the wheel back?" in record and "Terms." not in record


def test_a_command_with_a_long_run_of_spaces_enters_the_record():
    command = f"cd shop\necho{' ' * 2000}done\nls -l"
    item = call_item(2, CallBlock(CallBlock.make("c", "run", {"command": command})), "run")
    assert (item.fragments[0].text, item.fragments[-1].text) == ("cd shop", "ls -l")
