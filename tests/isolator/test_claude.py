import asyncio

import pytest
from pydantic import BaseModel, Field

from fourfold.adapters.models.claude import Claude
from fourfold.core.ports import ModelError
from tests.support.anthropic_server import Reply, call, in_order, text, thinking


class Order(BaseModel):
    number: int = Field(ge=1)


def ask(claude, **options):
    return claude.structured(Order, system="Find the order.", prompt="It is order 7.", **options)


async def test_a_structured_reply_that_opens_with_thinking_is_validated(model, claude):
    model.reset(in_order(Reply([thinking(), text('{"number": 7}')])))
    assert await ask(claude) == Order(number=7)


async def test_a_step_can_be_sent_back_as_it_came(model, claude):
    model.reset(in_order(Reply([thinking(), call("look", at=1)]), "Done."))
    fixed = {"system": "Work.", "tools": [{"name": "look", "input_schema": {"type": "object"}}]}
    messages = [{"role": "user", "content": "Go."}]
    step = await claude.step(messages=messages, **fixed)
    result = {"type": "tool_result", "tool_use_id": step.calls[0].id, "content": "seen"}
    messages += [{"role": "assistant", "content": step.content}, {"role": "user", "content": [result]}]
    assert (await claude.step(messages=messages, **fixed)).text == "Done."
    assert step.tokens > model.received[0].tokens


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(status=429, retry_after=60), "rate_limited"),
        (Reply(status=529, retry_after=0.01), "unavailable"),
        (Reply(status=403), "rejected"),
        (Reply(status=413), "too_long"),
        (Reply("late", delay=30), "timeout"),
        (Reply("No.", stop_reason="refusal"), "refused"),
        (Reply([thinking()]), "empty"),
        (Reply('{"number": 7}', stop_reason="max_tokens"), "cut_off"),
        (Reply('{"number": 0}'), "invalid"),
        (Reply(extra={"content": None}), "invalid"),
    ],
)
async def test_every_failure_is_one_exception_with_a_reason(model, claude, reply, reason):
    model.reset(in_order(reply))
    with pytest.raises(ModelError) as failure:
        await ask(claude, timeout=0.3 if reply.delay else 20)
    assert failure.value.reason == reason


async def test_concurrent_calls_are_capped(model):
    model.reset(in_order(Reply('{"number": 7}', delay=0.1)))
    claude = Claude("claude-sonnet-5-6", model.key, model.url, concurrency=2)
    await asyncio.gather(*(ask(claude) for _ in range(6)))
    await claude.close()
    assert model.most_in_flight == 2


async def test_an_impatient_call_gives_up_on_the_queue_but_not_on_a_slow_reply(model):
    model.reset(in_order(Reply("Done.", delay=0.4)))
    claude = Claude("claude-sonnet-5-6", model.key, model.url, concurrency=1)
    await claude.connect()
    request = {"system": "Work.", "messages": [{"role": "user", "content": "Go."}], "tools": [], "patience": 0.05}
    first, second = await asyncio.gather(claude.step(**request), claude.step(**request), return_exceptions=True)
    await claude.close()
    assert (first.text, second.reason) == ("Done.", "rate_limited")


async def test_retry_after_holds_back_other_callers_too(model, claude):
    model.reset(in_order(Reply(status=429, retry_after=1), {"number": 7}))
    with pytest.raises(ModelError):
        await ask(claude, timeout=0.9)
    assert await ask(claude) == Order(number=7)
    assert model.received[1].at - model.received[0].at >= 1
