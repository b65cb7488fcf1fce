"""The inspector in a real browser, where a session runs, fails or is missing."""

import uuid
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from fourfold.client import Client
from fourfold.service import in_background
from fourfold.settings import Settings
from tests.isolator.materials import REFUNDS, handbook
from tests.replay.browsing import tab
from tests.support.messages import assistant, call, result, user

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


@pytest.fixture
def fresh(service):
    """A tenant that has nothing yet."""
    tenant = uuid.uuid4().hex
    settings = Settings(nats_url=service.nats_url, port=0, api_keys={"key": tenant})
    with in_background(settings, roles=()) as up, Client(up.url, "key", retries=0) as client:
        yield SimpleNamespace(tenant=tenant, url=up.url, client=client)


def test_a_newcomer_is_led_from_the_root_to_a_first_session_and_out_again(fresh, page):
    page.goto(fresh.url)
    page.get_by_label("API key").fill("key")
    page.keyboard.press("Enter")
    expect(page.locator("#overview")).to_contain_text("fourfold import FILE")
    expect(page.locator("#account")).to_contain_text(fresh.tenant)
    fresh.client.turn("first", "Hello.", user="ann@example.com", model="claude-sonnet-4-5")
    fresh.client.http.post("/v1/sessions/unborn/turns", json={"messages": [{"role": "robot"}]})
    expect(page.locator("#overview")).to_contain_text("≈ $0.000")
    page.locator("nav a", has_text="first turn refused").click()
    expect(page.locator("#refusals")).to_contain_text("messages.0.role")
    page.get_by_label("Find a session").fill("ann@example.com")
    expect(page.locator("nav a b")).to_have_text(["first"])
    page.go_back()
    page.locator("#overview").get_by_role("link", name="first").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("Hello.")
    page.go_back()
    expect(page.locator("#session")).to_be_hidden()
    page.go_forward()
    expect(page.locator("#chart .column")).to_have_count(1)
    fresh.client.erase_session("first")
    expect(page.locator("#notice")).to_contain_text("was erased")
    assert "Hello." not in page.locator("main").text_content()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("#login")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_running_session_grows_and_the_box_the_panel_and_the_link_agree(page, service, client, session):
    client.turn(session, "One.", turn_id="t1")
    page.route("**/v1/pulse?*", lambda route: route.fulfill(status=404))  # The page cannot know of new turns.
    page.goto(f"{service.url}/ui#session={session}")
    expect(page).to_have_url(f"{service.url}/ui#session={session}&turn=1")
    expect(page.locator("#offline")).to_be_visible()
    expect(page.get_by_role("button", name="Refresh")).to_be_visible()
    for n in (2, 3):
        client.turn(session, [assistant("Yes?"), user("More.")], turn_id=f"t{n}")
    page.locator("#number").fill("3")
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_contain_text("t3")
    page.unroute("**/v1/pulse?*")
    expect(page.locator("#chart .column")).to_have_count(3)
    client.turn(session, [assistant("Yes?"), user("More.")])
    expect(page.locator("#chart .column")).to_have_count(4)
    expect(page.locator("#about")).to_contain_text("t3")
    page.locator("#number").fill("9")
    page.keyboard.press("Enter")
    expect(page.locator("#turn")).to_contain_text("no turn 9")


def test_the_request_is_the_very_bytes_and_nothing_of_a_turn_is_hidden(page, service, client, session):
    client.delegate(session, [{"question": "How long does a refund take?", "text": f"{handbook(2)}\n\n{REFUNDS}"}])
    client.turn(session, "Only stored.", mode="append")
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PIXEL}}
    called = call("c") | {"input": {"id": 1234567890123456789, "2": 1.0, "1": "a, b"}}
    messages = [assistant([called]), user([result("c", [image]) | {"is_error": True}])]
    reply = client.http.post(f"/v1/sessions/{session}/turns", json={"messages": messages}).content
    sent = reply.partition(b'"request":')[2].rpartition(b',"receipt":')[0]
    assert b'{"id":1234567890123456789,"2":1.0,"1":"a, b"}' in sent

    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"{service.url}/ui#session={session}")
    expect(page.locator(".part .tag.error")).to_be_visible()
    expect(page.locator(".part img")).to_have_js_property("naturalWidth", 1)
    shown = tab(page, "Request").locator("pre")
    assert shown.text_content() == sent.decode()
    page.get_by_label("Indent").check()
    expect(shown).to_contain_text('"id": 1234567890123456789, "2": 1.0, "1": "a, b"')
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == sent.decode()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert download.value.path().read_bytes() == sent
    page.get_by_label("Previous turn").click()
    expect(page.get_by_role("tabpanel")).to_contain_text("Only stored.")
    page.get_by_label("Previous turn").click()
    expect(page.locator("blockquote").filter(has_text="45 days")).to_be_visible()


def test_failures_come_first_and_a_double_click_asks_once(page, service, client, session):
    client.turn(session, f"Tracking is 9400148217765. {handbook(1)}")
    asked = []
    page.on("request", lambda request: request.url.endswith("what-if?") and asked.append(request))
    page.goto(f"{service.url}/ui#session={session}&turn=1")
    page.get_by_label("Policy changes").fill("budget=5, reply_tokens=4,000")
    page.get_by_role("button", name="Compare").dblclick()
    page.get_by_label("Text to follow").fill("4821")
    page.keyboard.press("Enter")
    expect(page.locator("#comparison > :first-child")).to_contain_text("1 turn would fail")
    expect(page.locator("#explanation")).to_contain_text("only within 9400148217765")
    assert (len(asked), page.locator("#comparison .better").count()) == (1, 0)


@pytest.mark.parametrize("width", [1000, 390])
def test_the_questions_the_tabs_and_the_turn_controls_are_in_reach(page, service, support, tool_loop, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(f"{service.url}/ui#session={support.session}")
    expect(page.get_by_role("tab")).to_have_count(6)
    assert page.locator("#why").bounding_box()["y"] < 760
    assert all(
        box["x"] + box["width"] <= width for box in (one.bounding_box() for one in page.get_by_role("tab").all())
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    stops = []
    for _ in range(7):
        page.keyboard.press("Tab")
        stops.append(page.evaluate("document.activeElement.id"))
    assert "number" in stops
