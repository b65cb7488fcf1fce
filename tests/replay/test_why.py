"""`why` against the request that was really sent."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold.replay.explanation import explain
from fourfold.replay.matching import Needle
from fourfold.replay.views import view_of
from tests.isolator.materials import handbook
from tests.replay.logs import played
from tests.support.messages import assistant, call, result, user
from tests.support.offline import Offline


def anthropic_step(place, value, n):
    id = value if place == "id" else f"call{n}x"
    thinking = [{"type": "thinking", "thinking": f"Try {value}.", "signature": "c2ln"}] * (place == "thinking")
    inputs = {"key": {"orders": {value: 2}}, "argument": {"note": f"é\n{value}"}}.get(place, {})
    content = json.dumps({"lines": f"first\n{value}"}) if place == "result" else "Done."
    document = {
        "type": "document",
        "title": value,
        "source": {"type": "text", "media_type": "text/plain", "data": "A."},
    }
    said = {"title": [document], "text": [{"type": "text", "text": f"It is {value}."}]}.get(place, [])
    return [assistant([*thinking, call(id, **inputs)]), user([result(id, content), *said])]


def openai_step(place, value, n):
    id = value if place == "id" else f"call{n}x"
    inputs = {"key": {"orders": {value: 2}}, "argument": {"note": f"é\n{value}"}}.get(place, {})
    called = {"id": id, "type": "function", "function": {"name": "look", "arguments": json.dumps(inputs)}}
    thinking = {"reasoning_content": f"Try {value}."} if place == "thinking" else {}
    answer = {"role": "tool", "tool_call_id": id, "content": value if place == "result" else "Done."}
    said = [user(f"It is {value}.")] * (place in ("text", "title"))
    return [assistant(None, tool_calls=[called], **thinking), answer, *said]


def responses_step(place, value, n):
    reply, answer, *said = openai_step(place, value, n)
    summary = [{"type": "summary_text", "text": f"Try {value}."}]
    thinking = [{"type": "reasoning", "id": f"rs{n}x", "summary": summary, "encrypted_content": "c2ln"}] * (
        place == "thinking"
    )
    called = {"type": "function_call", "call_id": answer["tool_call_id"]} | reply["tool_calls"][0]["function"]
    return [
        *thinking,
        called,
        {"type": "function_call_output", "call_id": called["call_id"], "output": answer["content"]},
        *said,
    ]


STEPS = {"anthropic": anthropic_step, "openai": openai_step, "responses": responses_step}
PLACES = ["id", "key", "argument", "result", "thinking", "title", "text"]
VALUES = st.text("47", min_size=3, max_size=5)  # So few digits that one value often lies within another.


@settings(max_examples=30)
@given(
    format=st.sampled_from(list(STEPS)),
    steps=st.lists(st.tuples(st.sampled_from(PLACES), VALUES), min_size=3, max_size=8, unique_by=lambda step: step[1]),
    budget=st.sampled_from([700, 50_000]),
    switch=st.none() | st.sampled_from(list(STEPS)),
)
def test_why_agrees_with_the_request_for_every_value(format, steps, budget, switch):
    session = Offline()
    replies = [session.turn([user("Begin.")], format=format, policy={"budget": budget, "token_scale": 1})]
    for n, (place, value) in enumerate(steps):
        filler = [assistant(re.sub(r"\d", "", handbook(2, "", seed=n))), user("Go on.")]
        replies.append(session.turn([*filler, *STEPS[format](place, value, n)]))
    if switch:
        replies.append(session.turn([assistant("Yes."), user("And?")], format=switch))
    log = list(played(session))
    for turn in {2, len(replies) - 1, len(replies)}:
        numbers = re.findall(r"\d+", json.dumps(replies[turn - 1].request))
        for _, value in steps:
            found = explain(log, turn, value)
            assert found.in_window == bool(found.shown) == (value in numbers)
            assert found.in_window or bool(found.partial) == any(value in number for number in numbers)


@pytest.mark.parametrize("format", STEPS)
@pytest.mark.parametrize("place", PLACES)
def test_why_finds_a_value_wherever_a_request_can_hold_one(format, place):
    session = Offline()
    session.turn([user("Begin."), *STEPS[format](place, "ORD-48213", 0)], format=format)
    found = explain(played(session), 1, "ord-48213")
    assert found.in_window and found.shown[0].where != "the request" and found.stored


def test_a_value_that_left_is_not_confirmed_by_a_longer_one_and_keeps_its_cause():
    session = Offline()
    session.turn([user("Hello.")])
    session.turn([assistant("Yes?"), user("Order 4821.")])
    session.turn([user("Tracking is 9400148217765.")], compacted=True)
    found = explain(played(session), None, "4821")
    assert (found.in_window, [place.inside for place in found.partial]) == (False, ["9400148217765"])
    assert ([place.turn for place in found.stored], found.causes[0].type) == ([2], "compacted")


@pytest.mark.parametrize(
    ("wanted", "text", "inside"),
    [
        ("4821", "Order #4821.", None),
        ("4821", "x4821 and then (4821)", None),
        ("4821", "注文4821です", None),
        ("200", "[100,200]", None),
        ("200", "7,200,ok", None),
        ("Grüße", json.dumps("a\nGrüße"), None),
        ("config.py", "src/config.py:12", None),
        ("violet", "violet-blue", None),
        ("200", "It costs $1,200, I think", "1,200"),
        ("14", "pi is 3.14", "3.14"),
        ("ORD-4821", "see ORD-4821-B.", "ORD-4821-B"),
        ("ann@x.com", "jo.ann@x.com", "jo.ann@x.com"),
        ("cat", "Concatenate it", "Concatenate"),
    ],
)
def test_a_match_is_whole_or_names_the_value_that_holds_it(wanted, text, inside):
    assert Needle(wanted).among([text]).inside == inside


def test_a_reasoning_item_is_shown_by_its_summary_without_its_seal():
    session = Offline()
    session.turn([user("Begin."), *responses_step("thinking", "ORD-48213", 0)], format="responses")
    assert view_of(list(played(session))[-1]).parts[1].text == "[reasoning]\nTry ORD-48213."


def test_framing_and_encoded_media_say_nothing():
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AA+cat/AAAAA"}}
    session = Offline()
    session.turn([user([image, {"type": "text", "text": "Look."}])])
    for text in ("cat", "ephemeral", "role"):
        found = explain(played(session), 1, text)
        assert not (found.in_window or found.partial)
