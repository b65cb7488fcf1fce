import json

from fourfold.core.window.content import reworded
from tests.support.anthropic_rules import problems
from tests.support.content import browser_call, browser_result, code, code_call, of_type, prose, tabs, text, tool
from tests.support.messages import assistant, result, user
from tests.support.offline import Offline
from tests.window.rules.proposals import rewritten

ROWS = json.dumps([{"id": n, "total": n * 7} for n in range(2000)])


def test_running_code_gets_its_result_byte_for_byte_and_it_costs_nothing():
    messages = [user("Total it."), assistant([code("s"), code_call("q", "s")]), user([result("q", ROWS)])]
    reply = Offline().turn(messages, tools=[tool("look")], policy={"budget": 1000})
    assert reply.request["messages"][-1]["content"] == [result("q", ROWS)]
    assert problems(reply.request) == []


def test_a_result_that_a_draft_altered_is_put_back():
    session, state = Offline(), browser_result("b", [tabs()])
    session.turn([user("Go."), assistant([browser_call("b", "switch_tab")]), user([state])], policy={"cache": "off"})
    reply = rewritten(session, lambda parts: [*parts[:-1], reworded(parts[-1], "cleared", "[Cleared]")])
    assert reply.request["messages"][-1]["content"] == [state]


def test_a_long_page_is_cut_and_keeps_the_state_beside_it():
    page = browser_result("b", [text(prose(1, 9000)), tabs(6)])
    reply = Offline().turn(
        [user("Go."), assistant([browser_call("b", "get_page_text")]), user([page])], policy={"budget": 3000}
    )
    assert (of_type(reply.request, "browser_state"), problems(reply.request)) == ([tabs(6)], [])
