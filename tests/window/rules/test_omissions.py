from tests.support.content import dropped, text, thought, tool
from tests.support.messages import assistant, user
from tests.support.offline import Offline
from tests.window.rules.proposals import rewritten


def test_thinking_that_never_enters_a_window_is_named():
    history = [user("Go."), assistant([thought(), text("Done.")]), user("Good.")]
    assert dropped(Offline().turn(history, tools=[tool("look")])) == {"thinking": ("m2.1",)}


def test_whatever_a_draft_leaves_out_unsaid_is_named():
    session = Offline()
    session.turn(
        [user("Go."), assistant("Done.", reasoning_content="Easy."), user("More."), assistant("No."), user("Oh.")],
        format="openai",
    )
    reply = rewritten(session, lambda parts: [part for part in parts if part.n not in (2, 3)])
    assert dropped(reply) == {"reasoning": ("m2",), "messages": ("m2", "m3")}
