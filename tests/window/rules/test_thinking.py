import pytest

from fourfold.core.window.content import reworded
from tests.support.content import dropped, of_type, reference, thought, tool
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline
from tests.window.rules.proposals import rewritten

TOOLS = [tool("look"), tool("spare", defer_loading=True)]


def thinking_session(model="claude-opus-5-6"):
    session = Offline()
    session.turn([user("Go.")], tools=TOOLS, model=model)
    session.turn([assistant([thought("a"), call("a")]), user([result("a", "7")])])
    session.turn([assistant([thought("b"), call("b")]), user([result("b", [reference("spare")])])])
    return session


def test_adding_a_deferred_tool_keeps_thinking_and_the_cache():
    found = [assistant([thought("c"), call("c")]), user([result("c", [reference("late")])])]
    reply = thinking_session().turn(found, tools=[*TOOLS, tool("late", defer_loading=True)])
    assert (len(of_type(reply.request, "thinking")), reply.receipt.rewritten) == (3, False)


def test_changing_a_deferred_tool_that_is_loaded_voids_thinking():
    reply = thinking_session().turn([user("Again.")], tools=[TOOLS[0], TOOLS[1] | {"description": "New."}])
    assert (of_type(reply.request, "thinking"), dropped(reply)) == ([], {"thinking": ("m2.1", "m4.1")})


@pytest.mark.parametrize(("model", "kept"), [("claude-opus-5-6", "a"), ("claude-opus-4-6", "ab")])
def test_a_draft_cannot_keep_bound_thinking_after_its_edit(model, kept):
    reply = rewritten(
        thinking_session(model), lambda parts: [*parts[:3], reworded(parts[3], "cleared", "[]"), *parts[4:]]
    )
    assert of_type(reply.request, "thinking") == list(map(thought, kept))


def test_a_draft_cannot_keep_thinking_under_another_system_prompt():
    session = thinking_session()
    parts = session.state.window.parts
    session.turn(system="Be brief.", mode="append")
    assert of_type(rewritten(session, lambda _: parts).request, "thinking") == []
