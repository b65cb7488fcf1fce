import pytest

from tests.support.anthropic_rules import problems
from tests.support.content import dropped, image, of_type, pdf, text, tool
from tests.support.messages import assistant, call, dump, result, unmarked, user
from tests.support.offline import Offline


def screenshots(model, shot, steps):
    session = Offline()
    session.turn([user([image(), text("Find this.")])], tools=[tool("look")], model=model, policy={"budget": 900_000})
    for n in range(steps):
        reply = session.turn([assistant([call(f"c{n}", n=n)]), user([result(f"c{n}", shot)])])
        assert problems(reply.request | {"model": model}) == []
        yield reply


@pytest.mark.parametrize(
    ("model", "shot", "steps", "why"),
    [
        ("claude-opus-5-6", [image(28, 2100)], 28, "20 images"),
        ("claude-haiku-4-5", [image()] * 15, 9, "100 images"),
        ("us.anthropic.claude-opus-4-6-v1", [image(padding=3_000_000)], 6, "20 MB"),
    ],
)
def test_old_screenshots_give_way_to_references_in_one_rewrite(model, shot, steps, why):
    (reply,) = [reply for reply in screenshots(model, shot, steps) if reply.receipt.rewritten]
    first, *_, last = unmarked(reply.request["messages"])
    assert (first["content"][0], last["content"][0]["content"]) == (image(), shot)
    assert why in reply.receipt.reason
    assert "It is stored as m3." in dump(reply.request)
    assert "m3" in dropped(reply)[f"media, since {reply.receipt.reason}"]


def test_an_image_that_no_request_may_hold_is_left_out_with_a_warning():
    reply = Offline().turn([user([image(8200, 28), image(), text("Compare these.")])])
    assert (of_type(reply.request, "image"), problems(reply.request)) == ([image()], [])
    assert "8000 pixels" in reply.receipt.warnings[0]


def test_pdf_pages_are_limited_across_the_request():
    session, policy = Offline(), {"token_scale": 0.1}
    session.turn([user("Read these."), assistant("Yes."), user([pdf(60)])], model="claude-haiku-4-5", policy=policy)
    reply = session.turn([assistant("Read."), user([pdf(50), text("And this.")])])
    assert (of_type(reply.request, "document"), reply.receipt.rewritten) == ([pdf(50)], True)


def test_a_provider_that_scales_images_down_gets_them_all():
    reply = Offline().turn([user([image(8200, 28)] * 21)], format="openai", model="gpt-5.5")
    assert len(reply.request["messages"][0]["content"]) == 21
