from tests.support.anthropic_rules import problems
from tests.support.content import function_call, tool_message
from tests.support.messages import assistant, user
from tests.support.offline import Offline


def test_an_id_is_kept_in_the_openai_format_and_changed_only_where_it_is_refused():
    session, calling = Offline(), assistant(None, tool_calls=[function_call("functions.look:0")])
    messages = [user("Go."), calling, tool_message("functions.look:0", "7")]
    assert session.turn(messages, format="openai").request["messages"] == messages
    assert problems(session.turn([assistant("Seven."), user("Good.")], format="anthropic").request) == []
