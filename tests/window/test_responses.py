import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from fourfold.core.window.withdrawal import ERASED, blanked
from fourfold_schemas.errors import FourfoldError
from fourfold_schemas.log import Withdrawn
from fourfold_schemas.numbers import Numbers
from tests.support.anthropic_rules import problems
from tests.support.content import dropped, image, noise, prose, tool
from tests.support.messages import dump, user
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems
from tests.support.responses_rules import responses_problems
from tests.window.rules.proposals import rewritten, without

LOOK = {"type": "function", "name": "look", "parameters": {"type": "object"}, "strict": False}
PICTURE = "data:image/png;base64," + image(280, 280)["source"]["data"]


def reasoning(n, size=100):
    return {"type": "reasoning", "id": f"rs_{n}", "summary": [], "encrypted_content": noise(size)}


def said(n, words):
    content = [{"type": "output_text", "text": words, "annotations": []}]
    return {
        "type": "message",
        "id": f"it_{n}",
        "role": "assistant",
        "status": "completed",
        "content": content,
        "phase": "final_answer",
    }


def step(kind, n, words):
    """An item of the model's, and what the client sends after it."""
    made, ids = {"id": f"it_{n}", "call_id": f"c{n}", "status": "completed"}, {"call_id": f"c{n}"}
    ran = {"stdout": words, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    return {
        "talk": [said(n, words), user("And?")],
        "read": [
            made | {"type": "function_call", "name": "look", "arguments": '{"n": 1}'},
            ids | {"type": "function_call_output", "output": words},
        ],
        "write": [
            made | {"type": "function_call", "name": "look", "arguments": dump({"text": words})},
            ids
            | {
                "type": "function_call_output",
                "output": [
                    {"type": "input_text", "text": "Done."},
                    {"type": "input_image", "image_url": PICTURE, "detail": "low"},
                ],
            },
        ],
        "custom": [
            made | {"type": "custom_tool_call", "name": "patch", "input": words},
            ids | {"type": "custom_tool_call_output", "output": words},
        ],
        "shell": [
            made | {"type": "shell_call", "action": {"commands": ["ls"]}},
            ids | {"type": "shell_call_output", "output": [ran]},
        ],
        "click": [
            made | {"type": "computer_call", "action": {"type": "screenshot"}, "pending_safety_checks": []},
            ids | {"type": "computer_call_output", "output": {"type": "computer_screenshot", "image_url": PICTURE}},
        ],
        "search": [
            {
                "type": "web_search_call",
                "id": f"it_{n}",
                "status": "completed",
                "action": {"type": "search", "query": "q"},
            },
            said(f"{n}b", words),
            user("And?"),
        ],
    }[kind]


KINDS = ["talk", "read", "write", "custom", "shell", "click", "search"]


def start(messages, **fields):
    session = Offline()
    return session, session.turn(messages, format="responses", model="gpt-6-astra", tools=[LOOK], **fields)


def test_items_that_fit_come_back_as_they_were_published():
    asked = [{"type": "input_text", "text": "Go."}, {"type": "input_file", "file_id": "file_1"}]
    items = [{"role": "developer", "content": [{"type": "input_text", "text": "Be brief."}]}, user(asked)]
    items += [item for n, kind in enumerate(KINDS) for item in (reasoning(n), *step(kind, n, "Seven."))]
    items += [{"type": "hologram", "depth": [1]}, user("So?")]
    request = start(items, system="Help.")[1].request
    assert (request["instructions"], request["input"], request["tools"][0]) == ("Help.", items, LOOK)
    assert (request["tools"][1]["name"], request["tools"][1]["strict"]) == ("fourfold_recall", True)


@settings(max_examples=20, phases=[Phase.generate])
@given(
    st.integers(2000, 8000),
    st.lists(st.tuples(st.sampled_from(KINDS), st.sampled_from([5, 300, 3000])), min_size=8, max_size=20),
)
def test_the_responses_api_refuses_no_window(budget, steps):
    (session, _), led_by = start([user("Begin.")], policy={"budget": budget}), {}
    for n, (kind, size) in enumerate(steps):
        led_by |= {f"it_{n}": f"rs_{n}", f"it_{n}b": f"rs_{n}"}
        request = session.turn([reasoning(n, size * 2), *step(kind, n, prose(n, size))]).request
        assert responses_problems(request, led_by) == []


@pytest.mark.parametrize("kind", ["talk", "read"])
def test_an_item_whose_reasoning_left_is_sent_without_its_id(kind):
    session, _ = start([user("Go."), reasoning(1), *step(kind, 1, "Seven.")])
    reply = rewritten(session, without("m2"))
    assert (responses_problems(reply.request, {"it_1": "rs_1"}), dropped(reply)) == ([], {"reasoning": ("m2",)})


def test_reasoning_that_led_to_nothing_is_left_out():
    session, _ = start([user("Go.")])
    reply = session.turn([reasoning(1), user("Well?")])
    assert (reply.request["input"], dropped(reply)) == ([user("Go."), user("Well?")], {"reasoning": ("m2",)})


def test_a_programs_calls_get_their_outputs_whole():
    program = {"type": "program", "id": "p", "call_id": "p1", "code": "look()", "fingerprint": "f"}
    made, output = step("read", 1, dump([{"n": n} for n in range(3000)]))
    items = [user("Go."), program, made | {"caller": {"type": "program", "caller_id": "p1"}}, output]
    assert start(items, policy={"budget": 2000})[1].request["input"] == items


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n", [2, 3, 4])
def test_any_item_can_be_erased(kind, n):
    session, _ = start([user("Go."), reasoning(1), *step(kind, 1, "Secret.")])
    assert "Secret" not in dump(blanked(session.messages[n - 1], ERASED).published)
    session.commit(Withdrawn(numbers=Numbers.of([n]), cause="erased"))
    assert responses_problems(session.turn([user("So?")]).request, {"it_1": "rs_1"}) == []


@pytest.mark.parametrize(("format", "check"), [("anthropic", problems), ("openai", chat_problems)])
def test_a_session_can_change_to_and_from_this_format(format, check):
    items = [item for n, kind in enumerate(KINDS) for item in (reasoning(n), *step(kind, n, "Seven."))]
    session, _ = start([user("Go."), *items])
    assert check(session.turn([user("So?")], format=format, model="other").request) == []
    assert responses_problems(session.turn([user("So?")], format="responses", tools=[tool("look")]).request) == []


@pytest.mark.parametrize(
    ("item", "format", "field"),
    [
        ({"type": "function_call", "name": "look"}, "responses", "messages.0.call_id"),
        ({"type": "function_call_output", "call_id": "c", "output": 7}, "responses", "messages.0.output"),
        ({"role": "tool", "tool_call_id": "c", "content": "7"}, "responses", "messages.0"),
        (reasoning(1), "openai", "messages.0.role"),
    ],
)
def test_a_bad_item_names_its_field(item, format, field):
    with pytest.raises(FourfoldError) as refusal:
        Offline().turn([item], format=format)
    assert refusal.value.error.field == field


def test_usage_after_a_hosted_tool_teaches_nothing_and_any_other_does():
    for kind, scale in (("search", 1.05), ("read", 2.06)):
        session, _ = start([user(prose(1, 2000))])
        usage = {"input_tokens": 2 * session.state.window.sent, "input_tokens_details": {"cached_tokens": 500}}
        assert session.turn([reasoning(1), *step(kind, 1, "Seven.")], usage=usage).receipt.token_scale == scale
