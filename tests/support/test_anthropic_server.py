"""The strict server is the judge in other tests, so these show that it can say no."""

import anthropic
import pytest

from tests.support.anthropic_rules import problems
from tests.support.anthropic_server import AnthropicServer, Reply, call, in_order, text, thinking
from tests.support.anthropic_thinking import sign
from tests.support.openai_rules import chat_problems

MODEL = {"model": "claude-sonnet-5-6", "max_tokens": 100}
HELLO = {"role": "user", "content": "Hello"}
CALL = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "look", "input": {}}]}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "seen"}
CACHED = {**text("x"), "cache_control": {"type": "ephemeral"}}
TOOL = {"name": "look", "input_schema": {"type": "object"}}


def user(*content):
    return {"role": "user", "content": list(content)}


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"messages": [HELLO, CALL, HELLO]}, "no tool_result"),
        ({"messages": [user(RESULT)]}, "answers no open"),
        ({"messages": [HELLO, CALL, user(text("x"), RESULT)]}, "before other content"),
        ({"messages": [HELLO, CALL, user(RESULT), CALL, user(RESULT)]}, "not unique"),
        ({"messages": [CALL, user(RESULT)]}, "first message"),
        ({"messages": [user(text(" "))]}, "must not be empty"),
        ({"messages": [HELLO, {"role": "assistant", "content": "So"}]}, "prefill"),
        ({"messages": [user(*[CACHED] * 5)]}, "at most 4"),
        ({"tools": [{**TOOL, "defer_loading": True}]}, "one must not be"),
        ({"tools": [TOOL], "tool_choice": {"type": "any"}}, "forced"),
        ({"context_management": {"edits": [{"type": "clear_tool_uses_20250919"}]}}, "needs the beta"),
        ({"output_config": {"format": {"schema": {"type": "integer", "minimum": 1}}}}, "minimum"),
        ({"temperature": 0}, "temperature"),
    ],
)
def test_each_broken_rule_is_named(change, reason):
    (found,) = problems({**MODEL, "messages": [HELLO], **change})
    assert reason in found


def test_chat_completions_pairs_calls_and_answers():
    calls = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "look", "arguments": "{}"}}]}
    answer = {"role": "tool", "tool_call_id": "a", "content": "seen"}
    assert chat_problems({"messages": [HELLO, calls, answer]}) == []
    assert chat_problems({"messages": [HELLO, calls, HELLO]})
    assert chat_problems({"messages": [HELLO, answer]})


def test_thinking_survives_only_the_allowed_edits():
    messages, issued = [HELLO], {}
    for _ in range(3):
        content, calls = sign({**MODEL, "messages": messages}, [thinking(), call("look")])
        messages += [{"role": "assistant", "content": content}, user({**RESULT, "tool_use_id": content[1]["id"]})]
        issued |= calls

    def check(omit=(), first=HELLO):
        kept = [{**m, "content": m["content"][1:]} if at in omit else m for at, m in enumerate(messages)]
        return " ".join(problems({**MODEL, "messages": [first, *kept[1:]]}, issued=issued))

    assert check() == check(omit=[1]) == check(first=user({**CACHED, "text": "Hello"})) == ""
    assert "gap" in check(omit=[3])
    assert "open tool turn" in check(omit=[5])
    assert "bound to a different conversation" in check(first=user(text("Edited")))
    assert check(omit=[1, 3, 5], first=user(text("Edited"))) == ""


def test_the_sdk_streams_replays_and_counts():
    script = in_order(Reply([thinking(), call("look", at=1)]), "Done.", Reply("Slow", delay=30))
    with AnthropicServer(script) as server:
        client = anthropic.Anthropic(base_url=server.url, api_key=server.key, max_retries=0)
        with client.messages.stream(**MODEL, messages=[user(CACHED)]) as stream:
            first = stream.get_final_message()
        result = user({**RESULT, "tool_use_id": first.content[1].id})
        messages = [user(CACHED), {"role": "assistant", "content": first.content}, result]
        usage = client.messages.create(**MODEL, messages=messages).usage
        counted = client.messages.count_tokens(model=MODEL["model"], messages=messages).input_tokens
        assert counted - usage.input_tokens == usage.cache_read_input_tokens > 0
        with pytest.raises(anthropic.BadRequestError, match="bound to a different"):
            client.messages.create(**MODEL, system="New", messages=messages)
        with pytest.raises(anthropic.APITimeoutError):
            client.messages.create(**MODEL, messages=[HELLO], timeout=0.2)
        assert server.received[-1].disconnected.wait(10)
