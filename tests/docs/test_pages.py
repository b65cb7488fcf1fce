"""The manual's examples run, its commands parse, its links lead somewhere, and it names every setting."""

import re
import shlex
from pathlib import Path

import anthropic
import openai
import pytest
import typer

from fourfold.cli.main import app
from fourfold.client import Client
from fourfold.settings import Settings
from fourfold_schemas.policy import Policy
from fourfold_schemas.turns import Turn

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
RECIPES = ROOT / "docs/frameworks.md"
"""Its examples need the frameworks, so `make frameworks` runs them."""


def blocks(text, *languages):
    return re.findall(rf"^```(?:{'|'.join(languages)})\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page != RECIPES and blocks(PAGES[page], "python")], ids=lambda page: page.name
)
def test_python_examples_run(page, service, model_server, monkeypatch):
    model_server.reset(lambda request: "OK")
    monkeypatch.setenv("FOURFOLD_URL", service.url)
    monkeypatch.setenv("NATS_URL", service.nats_url)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model_server.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", model_server.key)
    monkeypatch.setenv("OPENAI_API_KEY", model_server.key)
    names = {"anthropic": anthropic, "openai": openai, "client": Client()}
    for code in blocks(PAGES[page], "python"):
        exec(code.replace("http://127.0.0.1:8400", service.url), names)
    assert model_server.rejected == []


def test_the_example_turn_is_valid():
    assert Turn.model_validate_json(blocks(PAGES[ROOT / "docs/api.md"], "json")[0]).policy.budget == 8000


def test_commands_and_their_options_exist():
    text = "\n".join(block for page in PAGES.values() for block in blocks(page, "sh", "console"))
    lines = re.findall(r"(?:^|\$ |bin/)fourfold ([^#|>&\n]+)", text, re.MULTILINE)
    assert len(lines) > 5
    for words in map(shlex.split, lines):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        known = {option for parameter in command.params for option in parameter.opts}
        assert {word for word in words if word.startswith("--")} <= known


def test_links_lead_to_files():
    links = [(page, link) for page, text in PAGES.items() for link in re.findall(r"\]\((?!http)([^)#]+)", text)]
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_every_setting_and_policy_key_is_listed():
    names = [f"FOURFOLD_{name.upper()}" for name in Settings.model_fields] + list(Policy.model_fields)
    assert [name for name in names if f"`{name}`" not in PAGES[ROOT / "docs/settings.md"]] == []
