import pytest

from tests.support.content import function, function_call, prose, text, tool_message
from tests.support.messages import assistant, dump, user
from tests.support.offline import Offline


@pytest.mark.parametrize(
    ("model", "sent"),
    [
        ("gpt-5.5", [user("Tea?", name="ann"), user([text("Yes."), text("Please.")], name="bob")]),
        ("gemma-3-27b-it", [user([text("ann: Tea?"), text("bob: Yes."), text("bob: Please.")])]),
    ],
)
def test_neighbours_are_joined_and_each_speaker_is_still_named(model, sent):
    messages = [user("Tea?", name="ann"), user("Yes.", name="bob"), user("Please.", name="bob")]
    assert Offline().turn(messages, format="openai", model=model).request["messages"] == sent


@pytest.mark.parametrize(
    "made",
    [
        function_call("c", arguments=dump({"text": prose(1, 5000)}), extra_content={"signature": "S+/="}),
        {"id": "c", "type": "custom", "custom": {"name": "look", "input": prose(1, 5000)}, "extra_content": 1},
    ],
)
def test_a_call_that_is_cut_keeps_its_type_and_unknown_fields(made):
    messages = [user("Go."), assistant(None, tool_calls=[made]), tool_message("c", "Done.")]
    request = Offline().turn(messages, format="openai", tools=[function("look")], policy={"budget": 2000}).request
    (sent,) = next(message["tool_calls"] for message in request["messages"] if "tool_calls" in message)
    assert (sent.keys(), sent["extra_content"], sent[sent["type"]]["name"]) == (
        made.keys(),
        made["extra_content"],
        "look",
    )
    assert len(dump(sent)) < len(dump(made)) / 2
