import pytest

from tests.support.anthropic_rules import problems
from tests.support.content import of_type, reference, text, tool
from tests.support.messages import assistant, call, dump, result, unmarked, user
from tests.support.offline import Offline

TOOLS = [tool("look"), tool("one", defer_loading=True), tool("two", defer_loading=True)]


def test_text_beside_a_reference_follows_the_results():
    results = user([result("a", [text("Found one."), reference("one")]), result("b", "7")])
    request = Offline().turn([user("Go."), assistant([call("a"), call("b")]), results], tools=TOOLS).request
    assert unmarked(request["messages"])[-1]["content"] == [
        result("a", [reference("one")]),
        result("b", "7"),
        text("Found one."),
    ]


@pytest.mark.parametrize("left", [1, 2])
def test_a_reference_to_a_tool_that_was_withdrawn_is_told_as_text(left):
    session = Offline()
    session.turn(
        [user("Go."), assistant([call("a")]), user([result("a", [reference("one"), reference("two")])])], tools=TOOLS
    )
    request = session.turn([assistant("Loaded."), user("Good.")], tools=TOOLS[:left]).request
    assert (len(of_type(request, "tool_reference")), problems(request)) == (left - 1, [])
    assert "two is not on offer" in dump(request)
