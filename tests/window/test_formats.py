import base64
import io

import pytest
from PIL import Image
from pypdf import PdfWriter

from fourfold.core.text import tokens
from fourfold.core.window.content import block_tokens
from fourfold.core.window.models import budget_of, scale_of
from fourfold_schemas.log import Setup
from fourfold_schemas.policy import Policy
from tests.support.anthropic_rules import problems
from tests.support.messages import assistant, call, dump, result, unmarked, user
from tests.support.offline import Offline
from tests.support.openai_rules import chat_problems

BARE = {"own_tools": []}
LOOK = {"type": "function", "function": {"name": "look", "parameters": {"type": "object"}, "strict": False}}


def function_call(id, arguments):
    return {"id": id, "type": "function", "function": {"name": "look", "arguments": arguments}, "novel": 1}


CHAT = [
    {"role": "developer", "content": "Be brief."},
    user([{"type": "text", "text": "Look."}, {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]),
    assistant(None, tool_calls=[function_call("a", '{"q":  1.50}'), function_call("b", '{"cut off')], phase="x"),
    {"role": "tool", "tool_call_id": "a", "content": "one"},
    {"role": "tool", "tool_call_id": "b", "content": [{"type": "text", "text": "two"}]},
    assistant("Seen."),
    {"role": "system", "content": "Mind the time."},
    user("客户 😀 <|endoftext|>", name="ana"),
]


def encoded(write):
    buffer = io.BytesIO()
    write(buffer)
    return {"type": "base64", "media_type": "x", "data": base64.b64encode(buffer.getvalue()).decode()}


def test_chat_completions_messages_come_back_unchanged():
    reply = Offline().turn(CHAT, format="openai", tools=[LOOK], policy=BARE)
    assert reply.request == {"messages": CHAT, "tools": [LOOK]}


def test_unknown_blocks_and_fields_come_back_unchanged():
    messages = [
        user([{"type": "hologram", "depth": [1, None, 2**70]}, {"type": "text", "text": "Hi", "novel": True}], tone=1),
        assistant([{"type": "thinking", "thinking": "", "signature": "s"}, call("a") | {"caller": {"type": "direct"}}]),
        user([result("a", [{"type": "sculpture"}])]),
    ]
    assert unmarked(Offline().turn(messages, policy=BARE).request["messages"]) == messages


def test_a_session_can_change_its_format():
    session = Offline()
    session.turn(CHAT, format="openai", tools=[LOOK])
    reply = session.turn([assistant([call("c")]), user([result("c", "three")])], format="anthropic")
    assert problems(reply.request) == [] and reply.receipt.rewritten
    assert reply.request["system"][0]["text"] == "Be brief." and reply.request["tools"][0]["name"] == "look"
    back = session.turn([user("Again.")], format="openai").request
    assert chat_problems(back) == [] and "three" in dump(back)


@pytest.mark.parametrize(
    "messages",
    [
        [user([result("stray", "kept")])],
        [user("kept"), assistant([call("a"), call("b")]), user([result("b", "")])],
        [user("Hi"), assistant([call("a")]), user("kept")],
        [assistant("kept"), user("Hi")],
        [user("Hi"), assistant("kept")],
        [user("Hi"), *[assistant([call("a")]), user([result("a", "kept")])] * 2],
        [user("Hi"), assistant([call("a:1/2", "a.b")]), user([result("a:1/2", "kept")])],
        [user([call("a", q="kept")])],
    ],
)
def test_a_broken_history_is_repaired_and_the_receipt_says_so(messages):
    reply = Offline().turn(messages)
    assert problems(reply.request) == [] and "kept" in dump(reply.request)
    assert reply.receipt.warnings and "repaired" in [edit.type for edit in reply.receipt.edits]


def test_results_come_first_and_together_however_they_were_published():
    session = Offline()
    session.turn([user("Hi"), assistant([call("a"), call("b")]), user("wait"), user([result("b", "2")])], mode="append")
    messages = session.turn([user([{"type": "text", "text": " "}, result("a", "1")])]).request["messages"]
    assert unmarked(messages)[2:] == [user([result("b", "2"), result("a", "1")]), user("wait")]


def test_callers_breakpoints_never_pile_up():
    mark = {"cache_control": {"type": "ephemeral"}}
    blocks = [{"type": "text", "text": f"part {n}", **mark} for n in range(6)]
    request = Offline().turn([user(blocks)], system=blocks).request
    assert problems(request) == [] and dump(request).count("cache_control") == 4


def test_a_long_opening_request_stays_cached_across_rewrites():
    session, mark = Offline(), {"cache_control": {"type": "ephemeral"}}
    system = [{"type": "text", "text": f"rule {n}", **mark} for n in range(3)]
    reply = session.turn([user("task " * 600)], system=system, policy={"budget": 3000})
    while not reply.receipt.rewritten:
        assert unmarked(reply.request["messages"])[0] == user("task " * 600)
        reply = session.turn([assistant("word " * 200), user("Go on.")])
    assert reply.request["messages"][0] == user([{"type": "text", "text": "task " * 600, **mark}])
    assert problems(reply.request) == []


def test_media_are_priced_by_what_they_show():
    noise = Image.effect_noise((560, 280), 64)
    image = {"type": "image", "source": encoded(lambda file: noise.save(file, "PNG"))}
    assert len(image["source"]["data"]) > 100_000 and block_tokens(image) == 20 * 10 + 3
    assert block_tokens(result("a", [image])) == block_tokens(image)
    pdf = PdfWriter()
    for _ in range(2):
        pdf.add_blank_page(100, 100)
    assert block_tokens({"type": "document", "source": encoded(pdf.write)}) == 6003
    assert block_tokens({"type": "image", "source": {"type": "base64", "data": "damaged"}}) == 4787


def test_counting_bears_any_text():
    assert tokens.count("Hello, world!") == 4
    assert tokens.count(" " * 1_000_000) > 1000 and tokens.count("<|endoftext|>") > 1
    text = "客户😀" * 50
    assert all(text.startswith(tokens.head(text, n)) and text.endswith(tokens.tail(text, n)) for n in range(12))


def test_the_model_sets_the_scale_and_caps_the_budget():
    small = Setup(model="claude-haiku-4-5", policy=Policy(budget=500_000, reply_tokens=4000))
    assert (budget_of(small), scale_of(small)) == (196_000, 1.18)
    assert scale_of(Setup(model="unheard-of")) == scale_of(Setup(model="claude-opus-5-6")) == 1.5
