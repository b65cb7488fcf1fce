import pytest

from tests.support.anthropic_rules import problems
from tests.support.content import addition, of_type, prose, system, text, tool
from tests.support.messages import assistant, user
from tests.support.offline import Offline


def roles(reply):
    return "".join(message["role"][0] for message in reply.request["messages"])


@pytest.mark.parametrize(
    ("given", "sent"), [("ussa", "ussau"), ("uasu", "uaus"), ("uas", "uaus"), ("usu", "uus"), ("uasau", "uausau")]
)
def test_a_system_message_stays_one_and_moves_to_where_it_is_taken(given, sent):
    made = {"u": user("Go."), "a": assistant("Done."), "s": system("Be brief.")}
    reply = Offline().turn([made[role] for role in given], model="claude-opus-5-6")
    assert (roles(reply), problems(reply.request)) == (sent, [])


def test_moving_one_that_was_sent_is_a_rewrite():
    session = Offline()
    session.turn([user("Go."), system("Be brief.")])
    reply = session.turn([user("Are you there?")])
    assert (roles(reply), reply.receipt.rewritten) == ("uus", True)


@pytest.mark.parametrize("model", ["claude-haiku-4-5", "us.anthropic.claude-sonnet-4-6"])
def test_a_model_without_them_gets_text_and_the_next_model_gets_them_back(model):
    session = Offline()
    reply = session.turn(
        [user("Go."), system([text("Be brief."), addition("late")])], model=model, tools=[tool("late")]
    )
    assert (roles(reply), problems(reply.request | {"model": model})) == ("uu", [])
    assert "no system message" in reply.receipt.warnings[0]
    assert roles(session.turn([assistant("Done."), user("Good.")], model="claude-opus-5-6")) == "usau"


def test_a_tool_addition_stays_in_a_system_message_through_rewrites():
    session, tools = Offline(), [tool("look"), tool("late", defer_loading=True)]
    session.turn(
        [user("Go."), assistant("Yes."), user("More."), system([addition("late")])],
        tools=tools,
        policy={"budget": 3000},
    )
    for n in range(12):
        request = session.turn([assistant(prose(n, 300)), user(f"Part {n}.")]).request
        assert (len(of_type(request, "tool_addition")), problems(request, betas=["inline-tools-2026-09-15"])) == (1, [])
