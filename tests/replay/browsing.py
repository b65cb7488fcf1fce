from playwright.sync_api import expect

expect.set_options(timeout=60_000)


def tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel")
