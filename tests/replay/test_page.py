"""The inspector in a real browser."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import Error, expect

from tests.isolator.materials import handbook
from tests.replay.browsing import tab
from tests.replay.stories import HOSTILE
from tests.support.messages import assistant, call, result, user


def test_a_session_can_be_followed_from_its_chart_to_a_turn_and_a_what_if(page, service, support):
    replies = support.replies
    page.goto(f"{service.url}/ui/")
    page.get_by_label("Find a session").fill(support.session)
    expect(page.locator("nav a")).to_have_count(1)
    page.locator("nav a").click()
    expect(page.locator("#chart .column")).to_have_count(len(replies))
    expect(page.locator("#chart .rewrite")).to_have_count(sum(reply.receipt.rewritten for reply in replies))
    expect(page.locator("#cost polyline")).to_have_count(2)
    expect(page.get_by_role("tabpanel")).to_contain_text("Please send the wheel now.")

    at, rewritten = next((at, reply) for at, reply in enumerate(replies) if reply.receipt.rewritten)
    page.locator("#chart .column").nth(at).click()
    expect(page.locator("#about")).to_contain_text(rewritten.turn_id)
    expect(page.locator("#turn")).to_contain_text(rewritten.receipt.reason)
    expect(tab(page, "Changes").locator(".removed").first).to_be_visible()
    page.locator("#number").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#about")).to_contain_text(replies[0].turn_id)
    row = tab(page, "Candidates").get_by_role("row").filter(has_text="wheels")
    expect(row).to_contain_text(f"{replies[0].receipt.passages[0].score:.2f}")

    page.locator("#chart .column").nth(2).drag_to(page.locator("#chart .column").nth(6))
    expect(page.locator("#chart .column")).to_have_count(5)

    page.get_by_label("Policy changes").fill("budgte=1")
    page.keyboard.press("Enter")
    expect(page.locator("#comparison")).to_contain_text("Try budget")
    page.get_by_label("Policy changes").fill("budget=9000, keep_turns=2")
    page.get_by_role("button", name="Compare").click()
    cells = page.locator("#comparison tbody tr").nth(1).locator("td")
    expect(cells.nth(1)).to_have_text(f"{sum(reply.tokens for reply in replies):,}")


def test_html_in_every_field_stays_text(page, service, client, session):
    name = f"{session}/{HOSTILE}"
    client.put_documents(session, [{"id": HOSTILE, "title": HOSTILE, "text": HOSTILE}])
    client.delegate(name, [{"question": HOSTILE, "text": f"{handbook(2)} {HOSTILE}"}], user=HOSTILE + session)
    messages = [user(HOSTILE), assistant([call("c", html=HOSTILE)]), user([result("c", HOSTILE)]), user(HOSTILE)]
    client.turn(
        name,
        [*messages, user([result("stray", HOSTILE)])],
        system=HOSTILE,
        turn_id=HOSTILE,
        policy={"collections": [session]},
    )
    markup = HOSTILE.partition(" [")[0]

    def is_text(locator):
        expect(locator).to_contain_text(markup)
        assert page.locator("body script, main img, nav img").count() == 0

    page.goto(f"{service.url}/ui#{urlencode({'session': name})}")
    for selector in ("#name", "#about", "nav a[aria-current]"):
        is_text(page.locator(selector))
    expect(page.locator("#turn .warning").first).to_contain_text("answered no open call")
    for label in ("Window", "Published", "Changes", "Candidates", "Request"):
        is_text(tab(page, label))
    page.get_by_label("Text to follow").fill("<script>")
    page.keyboard.press("Enter")
    is_text(page.locator("#explanation"))
    page.get_by_label("Previous turn").click()
    expect(page.locator(".task .track")).to_contain_text("ms")
    is_text(page.get_by_role("tabpanel"))


def test_the_browser_itself_refuses_text_as_markup(browser, service):
    page = browser.new_page()
    page.goto(f"{service.url}/ui")
    with pytest.raises(Error, match="TrustedHTML"):
        page.evaluate("() => { document.body.innerHTML = '<b>' }")


def test_the_page_asks_for_a_key_and_shows_only_that_tenant(page, keyed, support):
    def give(key):
        page.get_by_label("API key").fill(key)
        page.keyboard.press("Enter")

    page.goto(f"{keyed}/ui#session={support.session}")
    give("wrong")
    expect(page.locator("#login")).to_contain_text("refused")
    give("theirs")
    expect(page.locator("#notice")).to_contain_text("no such session")
    page.get_by_role("button", name="Sign out").click()
    give(" ours ")
    expect(page.locator("#tenant")).to_have_text("default")
    page.goto(f"{keyed}/ui#session={support.session}")
    expect(page.locator("#chart .column")).to_have_count(len(support.replies))
    assert "ours" not in page.url
