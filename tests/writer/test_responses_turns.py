from openai.types.responses import ResponseFunctionToolCall, ResponseReasoningItem

from tests.support.messages import user
from tests.support.responses_rules import responses_problems


def test_the_sdks_output_items_are_published_as_they_are_and_own_calls_are_answered(client, session):
    client.turn(session, [user("My code is K-4471.")], format="responses", tools=[{"type": "function", "name": "look"}])
    arguments = '{"ref": "m1", "offset": null, "query": null}'
    output = [
        ResponseReasoningItem(type="reasoning", id="rs_1", summary=[], encrypted_content="c2VhbGVk"),
        ResponseFunctionToolCall(
            type="function_call", id="fc_1", call_id="c", name="fourfold_recall", arguments=arguments
        ),
    ]
    request = client.turn(session, output).request
    assert responses_problems(request, {"fc_1": "rs_1"}) == []
    assert request["input"][-1]["output"] == [{"type": "input_text", "text": "My code is K-4471."}]
