import json

import anthropic
import pytest
from anthropic.tools import ToolError
from anthropic.types.beta import BetaMemoryTool20250818ViewCommand
from typer.testing import CliRunner

from fourfold.cli.main import app
from fourfold.client import AsyncClient, Client
from fourfold.memory_tool import AsyncMemoryTool, MemoryTool
from tests.support.anthropic_server import AnthropicServer, Reply, call, in_order

# The loopback server keeps no threads, so each runner is told to send its whole history.
REQUEST = {"model": "claude-haiku-5-5", "max_tokens": 100, "messages": [{"role": "user", "content": "I like tea."}]}


@pytest.fixture
def claude():
    steps = [
        Reply([call("memory", command="create", path="/memories/likes.md", file_text="tea\n")]),
        Reply([call("memory", command="view", path="/memories/../x"), call("memory", command="sweep")]),
        Reply([call("memory", command="view", path="/memories/likes.md", view_range=[1, 1])]),
    ]
    with AnthropicServer(in_order(*steps, "Noted.")) as server:
        yield server
    assert server.rejected == [] and server.requests[-1]["tools"] == [{"type": "memory_20250818", "name": "memory"}]
    created, outside, unknown, viewed = [b for m in server.requests[-1]["messages"][2::2] for b in m["content"]]
    assert created["content"] == "File created successfully at: /memories/likes.md"
    assert outside["is_error"] and "outside /memories" in outside["content"]
    assert unknown["is_error"] and "`command`" in unknown["content"]
    assert viewed["content"] == "Here's the content of /memories/likes.md with line numbers:\n     1\ttea"


def test_the_sdks_tool_runner_keeps_its_files_in_fourfold(client, user, claude):
    tool = MemoryTool(client, user, scope="home")
    with anthropic.Anthropic(base_url=claude.url, api_key=claude.key) as sdk:
        sdk.beta.messages.tool_runner(**REQUEST, thread=False, tools=[tool]).until_done()
    listing = BetaMemoryTool20250818ViewCommand(command="view", path="/memories")
    assert "likes.md" in tool.view(listing) and "likes.md" not in MemoryTool(client, user).view(listing)


async def test_so_does_the_async_one(service, client, user, claude):
    async with (
        AsyncClient(service.url) as ours,
        anthropic.AsyncAnthropic(base_url=claude.url, api_key=claude.key) as sdk,
    ):
        await sdk.beta.messages.tool_runner(**REQUEST, thread=False, tools=[AsyncMemoryTool(ours, user)]).until_done()
    assert "tea" in client.memory_tool(user, {"command": "view", "path": "/memories/likes.md"}).content


def test_a_failed_request_is_an_error_that_the_model_can_read(service):
    with Client(service.url) as client, pytest.raises(ToolError, match="memory store failed"):
        MemoryTool(client, "u" * 300).call({"command": "view", "path": "/memories"})


def test_the_commands_list_correct_and_retract(service, client, user):
    def run(command, *arguments):
        result = CliRunner().invoke(app, ["memories", command, user, *arguments], env={"FOURFOLD_URL": service.url})
        assert result.exit_code == 0, result.exception
        return result.stdout

    run("set", "city", "Leeds", "--at", "2025-03-01")
    run("set", "city", "[b]York\x1b[2J", "--expires-at", "2999-01-01", "--pin")
    listed = run("list")
    assert "city: [b]York" in listed and "\x1b" not in listed and "expires 2999-01-01" in listed and "pinned" in listed
    assert [json.loads(line)["status"] for line in run("history", "city", "--json").splitlines()] == [
        "current",
        "superseded",
    ]
    assert "retracted" in run("retract", "city") and run("list") == "No records.\n"
    client.memory_tool(user, {"command": "create", "path": "/memories/a.md", "file_text": "x"})
    assert "/memories/a.md" in run("files")
