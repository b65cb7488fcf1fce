"""`fourfold demo`: one support conversation under a tight budget."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.rule import Rule
from rich.text import Text

from fourfold.cli import demo_script as script
from fourfold.cli.display import safe, turn_view, window_view
from fourfold.cli.transcripts import turns_of
from fourfold.client import Client
from fourfold.core.window.content import as_blocks, block_text
from fourfold.service import in_background
from fourfold.settings import Settings, load_settings
from fourfold_schemas.base import Json
from fourfold_schemas.blocks import ResultBlock


def play(every_window: bool) -> None:
    console = Console(highlight=False)
    console.print("Starting NATS, the index, the four workers and the gateway. The assistant's replies are scripted.")
    with private_service() as url, Client(url) as client:
        _converse(console, client, every_window)


@contextmanager
def private_service() -> Iterator[str]:
    """The URL of a stack that keeps to a temporary folder and calls no model, whatever the environment says."""
    with tempfile.TemporaryDirectory(prefix="fourfold-demo-") as folder:
        own: dict[str, object] = {"api_keys": {}}
        own |= dict.fromkeys(["model", "qdrant_url", *(name for name in Settings.model_fields if "nats_" in name)])
        settings = load_settings(data=Path(folder), host="127.0.0.1", port=0, replicas=1).model_copy(update=own)
        with in_background(settings) as service:
            assert service.url
            yield service.url


def _converse(console: Console, client: Client, every_window: bool) -> None:
    client.remember(script.SETUP["user"], "contact", "Prefers email to phone calls.")
    client.turn("demo", mode="append", **script.SETUP)
    for number, turn in enumerate(turns_of(script.MESSAGES), 1):
        reply = client.turn("demo", **turn)
        console.print(Rule(f"Turn {number}", align="left"), _said(turn["messages"][-1]), turn_view(reply))
        if every_window:
            console.print(window_view(reply.request))
    if not every_window:
        console.print(Rule("The last window, as the model would get it", align="left"), window_view(reply.request))


def _said(message: Json) -> Text:
    block = as_blocks(message["content"])[-1]
    speaker = "Tool" if ResultBlock.matches(block) else "Customer"
    line = Text(f"{speaker}: ", style="bold") + safe(" ".join(block_text(block).split()), "not bold")
    line.truncate(150, overflow="ellipsis")
    return line
