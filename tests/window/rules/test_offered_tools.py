import pytest

from fourfold.core.select.toolset import Toolset
from fourfold.core.window.own_tools import own_calls
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.selection import Selection
from tests.support.content import function, function_call, prose
from tests.support.messages import assistant, dump, user
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems


def names(reply):
    return [tool.get("function", tool)["name"] for tool in reply.request.get("tools", ())]


def test_a_chat_gets_the_recall_tool_with_the_first_window_that_lacks_something():
    session = Offline()
    assert names(session.turn([user("Hello.")], policy={"budget": 2000})) == []
    for n in range(10):
        reply = session.turn([assistant(prose(n, 200)), user(f"Part {n}?")])
        assert names(reply) == ["fourfold_recall"] * bool(session.state.window.outside)
    assert names(reply)


def test_a_tool_that_the_policy_asks_for_is_offered_from_the_start():
    assert names(Offline().turn([user("Hello.")], policy={"own_tools": ["scratchpad"]})) == ["fourfold_scratchpad"]


@pytest.mark.parametrize("model", ["gpt-6-astra", "openai/gpt-5.6-sol", "gemma-3-27b-it"])
def test_a_model_that_may_refuse_tools_gets_none_and_is_told_of_none(model):
    reply = Offline().turn([user(prose(1, 5000))], format="openai", model=model, policy={"budget": 2000})
    assert "fourfold_recall" not in dump(reply.request)


def test_own_tools_are_strict_in_the_openai_format():
    policy = {"own_tools": ["recall", "memory", "delegate", "scratchpad"]}
    request = Offline().turn([user("Hello.")], format="openai", policy=policy).request
    assert ([tool["function"]["strict"] for tool in request["tools"]], chat_problems(request)) == ([True] * 4, [])


def test_the_callers_tools_get_the_128_places_first_and_more_are_narrowed():
    tools, fields = [function(f"t{n}") for n in range(129)], {"format": "openai", "policy": {"max_tools": None}}
    assert len(names(Offline().turn([user("Go.")], tools=tools[:128], **fields))) == 128
    narrowing = Offline(select=lambda state: Selection(tools=Toolset(state).names([])))
    offered = names(narrowing.turn([user("Go.")], tools=tools, **fields))
    assert (len(offered), offered[-1]) == (128, "fourfold_find_tools")
    with pytest.raises(FourfoldError, match="the provider takes 128"):
        Offline().turn([user("Go.")], tools=tools, **fields)


def test_null_in_a_strict_call_is_a_field_left_out():
    session, task = Offline(), {"question": "When?", "text": "At six.", "ref": None, "document": None}
    calling = assistant(None, tool_calls=[function_call("d", "fourfold_delegate", dump({"tasks": [task]}))])
    session.turn([user("Go."), calling], format="openai", policy={"own_tools": ["delegate"]}, mode="append")
    ((_, asked),) = own_calls(session.state)
    assert asked.as_call.input == {"tasks": [{"question": "When?", "text": "At six."}]}
