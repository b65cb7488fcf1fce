import pytest

from tests.support.anthropic_rules import problems
from tests.support.content import browser_call, dropped, of_type, tool
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline
from tests.window.rules.proposals import rewritten, without

WAIT = {"type": "wait_20261101", "name": "wait"}


@pytest.mark.parametrize("gone", ["m2", "m3"])
def test_a_draft_that_parts_a_call_from_its_result_is_mended(gone):
    session = Offline()
    session.turn([user("Go."), assistant([call("a")]), user([result("a", "7")]), assistant("Seven."), user("Good.")])
    reply = rewritten(session, without(gone))
    assert (problems(reply.request), dropped(reply)) == ([], {"messages": (gone,)})


def test_a_missing_result_of_a_toolset_names_the_toolset():
    assert (
        problems(Offline().turn([user("Go."), assistant([browser_call("b", "switch_tab")]), user("Stop.")]).request)
        == []
    )


def test_a_call_that_ended_does_not_seem_to_run_on_once_its_last_result_has_left():
    session, started = Offline(), result("a", "Started.") | {"status": "running"}
    ended = [assistant([call("w", "wait")]), user([result("w", "Ready."), result("a", "Broke.") | {"is_error": True}])]
    session.turn(
        [user("Go."), assistant([call("a")]), user([started]), *ended, assistant("Oh."), user("So?")],
        tools=[tool("look"), WAIT],
    )
    reply = rewritten(session, without("m4", "m5.1", "m5.2"))
    assert ([block["status"] for block in of_type(reply.request, "tool_result")], problems(reply.request)) == (
        ["failed"],
        [],
    )
