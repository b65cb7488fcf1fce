from tests.support.anthropic_rules import problems
from tests.support.content import code, code_call, code_result, of_type
from tests.support.messages import assistant, result, user
from tests.support.offline import Offline

MODEL = "us.anthropic.claude-opus-4-6-v1"


def test_code_that_has_ended_leaves_with_its_large_results():
    session, rows = Offline(), " documentation" * 860_000
    session.turn([user("Go."), assistant([code("s"), code_call("a", "s")]), user([result("a", rows)])], model=MODEL)
    reply = session.turn([assistant([code_result("s"), code("t"), code_call("b", "t")]), user([result("b", rows)])])
    assert [block["tool_use_id"] for block in of_type(reply.request, "tool_result")] == ["b"]
    assert (problems(reply.request | {"model": MODEL}), reply.receipt.reason) == ([], "a request may have 20 MB")

    # Code that still runs cannot leave, so it is told why it gets no result.
    reply = session.turn([assistant([code_call("c", "t")]), user([result("c", rows)])])
    assert [bool(block.get("is_error")) for block in of_type(reply.request, "tool_result")] == [False, True]
