import os
import shutil
import uuid
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import sync_playwright
from typer.testing import CliRunner

from fourfold.cli.main import app
from fourfold.client.inspection import Inspector
from fourfold.service import in_background
from fourfold.settings import Settings
from tests.replay import stories


@pytest.fixture(scope="session")
def inspector(service):
    with Inspector(service.url, retries=0) as inspector:
        yield inspector


def _played(story, client, inspector):
    session = f"{story.__name__}-{uuid.uuid4().hex}"
    replies = story(client, session)
    return SimpleNamespace(session=session, replies=replies, export=b"".join(inspector.export(session)))


@pytest.fixture(scope="session")
def support(client, inspector):
    return _played(stories.support, client, inspector)


@pytest.fixture(scope="session")
def tool_loop(client, inspector):
    return _played(stories.tool_loop, client, inspector)


@pytest.fixture(scope="session")
def keyed(service):
    """A second gateway on the same log. The key `ours` is the usual tenant's, and `theirs` another's."""
    keys = {"ours": "default", "theirs": "replay-other"}
    with in_background(Settings(nats_url=service.nats_url, port=0, api_keys=keys), roles=()) as gateway:
        yield gateway.url


@pytest.fixture
def fourfold(service):
    def run(*arguments, url=service.url, input=None):
        return CliRunner().invoke(app, list(map(str, arguments)), env={"FOURFOLD_URL": url}, input=input)

    return run


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        places = (shutil.which("chromium"), shutil.which("chromium-browser"), playwright.chromium.executable_path)
        found = next((place for place in places if place and Path(place).exists()), None)
        if found is None and not os.environ.get("CI"):
            pytest.skip("There is no Chromium. Install it, or run `playwright install chromium`.")
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error, a dialog, a broken policy or a request to another site."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on(
        "console", lambda line: line.type == "error" and "status of 4" not in line.text and faults.append(line.text)
    )
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request.url))
    yield page
    page.close()
    assert faults == []
