"""Record the sessions that guard the stored formats: `python -m tests.replay.record`.

Each is an export, and the digest of every reply as the live service gave it. They are kept under the release that wrote
them. Once that release is published, its folder must never be recorded again: later releases have to rebuild it.
"""

import gzip
import hashlib
import json
import tempfile
from importlib.metadata import version
from pathlib import Path

from pydantic import SecretStr

from fourfold.client import Client
from fourfold.client.inspection import Inspector
from fourfold.service import in_background
from fourfold.settings import Settings
from tests.replay import stories
from tests.support.anthropic_server import AnthropicServer

RECORDED = Path(__file__).with_name("recorded")


def digest(reply):
    """Key order counts. Receipts and findings may gain fields, so only what they say today is included."""
    said = [reply.request, reply.tokens, [(finding.status, finding.answer) for finding in reply.findings]]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:20]


def record(folder, plays, **settings):
    with tempfile.TemporaryDirectory() as data:
        own = Settings.model_construct(data=Path(data), port=0, **settings)  # It reads nothing from the environment.
        with in_background(own) as service, Client(service.url) as client, Inspector(service.url) as inspector:
            for play in plays:
                name = play.__name__
                digests = {reply.turn_id: digest(reply) for reply in play(client, name)}
                (folder / f"{name}.jsonl.gz").write_bytes(gzip.compress(b"".join(inspector.export(name)), mtime=0))
                (folder / f"{name}.json").write_text(json.dumps(digests, indent=2) + "\n")


def main():
    folder = RECORDED / version("fourfold")
    folder.mkdir(parents=True, exist_ok=True)
    record(folder, [stories.support, stories.tool_loop])
    with AnthropicServer(stories.model) as server:
        model = {"model": "claude-haiku-5-5", "model_api_key": SecretStr(server.key), "model_url": server.url}
        record(folder, [stories.assisted], **model)


if __name__ == "__main__":
    main()
