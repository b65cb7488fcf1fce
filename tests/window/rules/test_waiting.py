from fourfold.core.window.rules import open_calls
from tests.support.anthropic_rules import problems
from tests.support.content import code, code_call, code_result, prose, text, tool
from tests.support.messages import assistant, call, dump, result, unmarked, user
from tests.support.offline import Offline
from tests.window.rules.proposals import rewritten, without

PAUSED = [user("Total it."), assistant([code("s"), code_call("q", "s")])]


def test_paused_code_and_its_calls_are_open_until_it_answers():
    session = Offline()
    session.turn([*PAUSED, user([result("q", "[3, 4]")])])
    assert open_calls(session.state.window.parts) == {"s", "q"}
    session.turn([assistant([code_result("s")]), user("Thanks.")])
    assert open_calls(session.state.window.parts) == set()


def test_words_that_arrive_while_code_waits_go_before_its_reply():
    reply = Offline().turn([*PAUSED, user([result("q", "[3, 4]"), text("In euros, please.")])])
    *earlier, _, last = reply.request["messages"]
    assert (last["content"], problems(reply.request)) == ([result("q", "[3, 4]")], [])
    assert "In euros" in dump(earlier)
    assert "server tool was waiting" in reply.receipt.warnings[0]


def test_a_new_scratchpad_waits_for_the_code_and_costs_no_rewrite():
    session = Offline()
    session.turn([user("Hello."), assistant("Hello."), PAUSED[0]])
    waiting = session.turn([PAUSED[1], user([result("q", "[3, 4]")])], scratchpad="Check the sum.")
    assert (waiting.receipt.rewritten, problems(waiting.request)) == (False, [])
    assert "Check the sum." in dump(session.turn([assistant([code_result("s")]), user("Thanks.")]).request)


def test_a_paused_turn_is_sent_back_as_it_is_and_one_that_is_given_up_becomes_text():
    session = Offline()
    paused = session.turn([user("Total it."), assistant([code("s")])]).request
    assert unmarked(paused["messages"])[-1] == assistant([code("s")])
    reply = session.turn([user("Never mind.")])
    assert (problems(reply.request), reply.receipt.rewritten) == ([], True)
    assert "Interrupted" in dump(reply.request)


def test_a_running_call_stays_through_rewrites_and_takes_its_later_result():
    session, tools = Offline(), [tool("look"), {"type": "wait_20261101", "name": "wait"}]
    started = result("build", "Started.") | {"status": "running"}
    session.turn([user("Build it."), assistant([call("build")]), user([started])], tools=tools, policy={"budget": 3000})
    for n in range(12):
        session.turn([assistant([call(f"c{n}", n=n)]), user([result(f"c{n}", prose(n, 300))])])
    reply = session.turn([assistant([call("w", "wait")]), user([result("w", "Ready."), result("build", "It passed.")])])
    assert session.state.window.outside
    assert (unmarked(reply.request["messages"])[-1]["content"][1], problems(reply.request)) == (
        result("build", "It passed."),
        [],
    )


def test_a_running_call_that_a_draft_leaves_out_comes_back():
    session, started = Offline(), result("a", "Started.") | {"status": "running"}
    history = [user("Go."), assistant([call("a")]), user([started]), assistant("It runs."), user("Good.")]
    session.turn(history, tools=[tool("look"), {"type": "wait_20261101", "name": "wait"}])
    request = rewritten(session, without("m2", "m3")).request
    assert (open_calls(session.state.window.parts), problems(request)) == ({"a"}, [])
