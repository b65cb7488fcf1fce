"""`fourfold import` on the histories that other programs save."""

import json
import re

import pytest
from typer.testing import CliRunner

from fourfold.cli.main import app
from fourfold.cli.transcripts import check, format_of, read_transcript
from fourfold_schemas.errors import FourfoldError
from tests.isolator.materials import handbook
from tests.support.messages import assistant, call, result, user

MODEL = "claude-sonnet-4-5"


def text(words):
    return {"type": "text", "text": words}


def record(uuid, parent, role, content, id=None, model=MODEL, **fields):
    message = {"role": role, "content": content} | ({"id": id, "model": model} if role == "assistant" else {})
    envelope = {"type": role, "uuid": uuid, "parentUuid": parent, "timestamp": "2026-05-01T10:00:00.000Z"}
    return envelope | {"message": message} | fields


def as_lines(values):
    return "\n".join(map(json.dumps, values)).encode()


def read(value):
    body = read_transcript(json.dumps(value).encode())
    check(body | {"format": format_of(body)})
    return body


def test_a_claude_code_session_is_the_line_that_ends_it_with_parallel_calls_whole():
    a, b, notes = call("a", "Read", path="a.py"), call("b", "Read", path="b.py"), []
    records = [
        {"type": "file-history-snapshot", "messageId": "1", "snapshot": {}},
        record("1", None, "user", "Fix it."),
        record("2", "1", "assistant", [text("Reading.")], "r1"),
        record("3", "2", "assistant", [a], "r1"),
        record("4", "3", "assistant", [b], "r1"),
        record("5", "4", "user", [result("b", "B")]),
        record("6", "3", "user", [result("a", "A")]),
        {"type": "progress", "uuid": "p", "parentUuid": "6", "data": {}},
        record("s", None, "user", "A sub-agent's task.", isSidechain=True),
        record("7", "p", "assistant", [text("Fixed.")], "r2"),
        record("8", "7", "user", "Taken back."),
        record("9", "8", "assistant", [text("Gone too.")], "r3"),
        record("10", "7", "user", "Now test it."),
        record("e", "10", "assistant", [text("API Error")], "r4", model="<synthetic>"),
        {"type": "system", "subtype": "compact_boundary", "uuid": "c", "parentUuid": None, "logicalParentUuid": "e"},
        record("11", "c", "user", "This session is being continued.", isCompactSummary=True),
        record("12", "11", "assistant", [text("Tested.")], "r5"),
        {"type": "summary", "summary": "A fix", "leafUuid": "12"},
    ]
    body = read_transcript(as_lines(records), notes.append)
    assert [{"role": one["role"], "content": one["content"]} for one in body["messages"]] == [
        user("Fix it."),
        assistant([text("Reading."), a, b]),
        user([result("b", "B"), result("a", "A")]),
        assistant([text("Fixed.")]),
        user("Now test it."),
        assistant([text("Tested.")]),
    ]
    assert (body["model"], [re.findall(r"\d+", note) for note in notes[1:]]) == (MODEL, [["1"], ["2"], ["1"]])


LANGCHAIN = [
    ("System", {"content": "Be brief."}),
    ("Human", {"content": ["Look.", {"type": "image", "base64": "AAAA", "mime_type": "image/png"}]}),
    (
        "AI",
        {
            "content": [text("Looking."), call("c1", "look", a=1)],
            "tool_calls": [{"name": "look", "args": {"a": 1}, "id": "c1", "type": "tool_call"}],
            "invalid_tool_calls": [{"name": "look", "args": "{", "id": "c2", "error": None}],
            "response_metadata": {"model_name": "gpt-5"},
        },
    ),
    ("Tool", {"content": "ok", "tool_call_id": "c1", "status": "success"}),
    ("Tool", {"content": "bad", "tool_call_id": "c2", "status": "error"}),
]


@pytest.mark.parametrize(
    "dump",
    [
        lambda kind, fields: {"type": kind.lower(), "data": fields},
        lambda kind, fields: {"type": kind.lower()} | fields,
        lambda kind, fields: {"lc": 1, "type": "constructor", "id": ["langchain", f"{kind}Message"], "kwargs": fields},
    ],
)
def test_each_of_langchains_dumps_gives_the_same_messages(dump):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    dumped = [dump(*message) for message in LANGCHAIN]
    assert read(dumped) == read({"messages": dumped})
    assert read(dumped)["model"] == "gpt-5"
    assert read(dumped)["messages"] == [
        {"role": "system", "content": "Be brief."},
        user([text("Look."), image]),
        assistant([text("Looking."), call("c1", "look", a=1), call("c2", "look", arguments="{")]),
        user([result("c1", "ok"), result("c2", "bad") | {"is_error": True}]),
    ]


ITEMS = [
    user([{"type": "input_text", "text": "Look."}]),
    {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbA=="},
    {"type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}"},
    {"type": "function_call_output", "call_id": "c1", "output": "ok"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Fine.", "annotations": []}]},
]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([{"role": "user", "parts": [{"text": "Hi"}]}], "Gemini"),
        ({"contents": [{"role": "user", "parts": [{"text": "Hi"}]}]}, "Gemini"),
        ([user("Hi"), {"role": "assistant", "parts": [text("Hello")]}], "Vercel"),
        ([user("Hi"), assistant([{"type": "tool-call", "toolCallId": "1"}])], "Vercel"),
        ({"messages": [user([{"text": "Hi"}])]}, "Bedrock"),
        ([{"title": "A chat", "mapping": {}}], "ChatGPT"),
        ([{"type": "session_meta", "payload": {}}], "Codex"),
        ({"conversations": [{"from": "human", "value": "Hi"}]}, "ShareGPT"),
        ([{"speaker": "me", "said": "Hi"}], "keys .'speaker', 'said'"),
        ([user("Hi"), assistant("Hello."), {"role": "critic", "content": "Hm."}], "Message 3 cannot be read"),
        ([{"type": "human", "content": "Hi"}, user("Hi")], "Message 2 is not one of LangChain's"),
        ([{"type": "human", "content": [{"type": "video", "url": "v"}]}], "message 1: .*'video'"),
        ([{"type": "function", "data": {"content": "1", "name": "f"}}], "the type function"),
        ([record("1", None, "user", "Hi"), record("2", "1", "critic", "Hm.")], "Record 2, of type 'critic'"),
        ([*ITEMS, {"type": "item_reference", "id": "x"}], "item_reference"),
        ({"object": "list", "data": ITEMS, "has_more": True}, "has_more"),
        ({"object": "list", "data": ITEMS[::-1]}, "newest first"),
    ],
)
def test_any_other_shape_is_refused_by_name(value, cause):
    with pytest.raises(FourfoldError, match=cause):
        read(value)


def run(file, *options, url):
    outcome = CliRunner().invoke(app, ["import", str(file), *options], env={"FOURFOLD_URL": url})
    assert outcome.exit_code == 0, outcome.exception
    return outcome.stdout.splitlines()


def test_responses_items_are_played_as_they_are(service, client, session, tmp_path):
    (file := tmp_path / "items.json").write_text(json.dumps({"instructions": "Be brief.", "input": ITEMS}))
    assert "Played 5 messages in 3 turns, with 0 rewrites." in run(file, "--session", session, url=service.url)
    assert client.messages(session).messages == ITEMS
    shown = CliRunner().invoke(app, ["show", session], env={"FOURFOLD_URL": service.url}).stdout
    assert "Be brief." in shown and "result: ok" in shown


def test_one_command_ends_with_the_saving_that_the_overview_has(service, client, tmp_path):
    records = [record("u0", None, "user", "Read them all.")]
    for n in range(1, 13):
        records.append(record(f"a{n}", f"u{n - 1}", "assistant", [call(f"c{n}", "Read", page=n)], f"r{n}"))
        records.append(record(f"u{n}", f"a{n}", "user", [result(f"c{n}", handbook(6, "", seed=n))]))
    (file := tmp_path / "run.jsonl").write_bytes(as_lines(records))
    printed = run(file, "--budget", "1500", "--model", "claude-3-haiku", url=service.url)
    assert run(file, "--budget", "1500", "--model", "claude-3-haiku", url=service.url) == printed
    (row,) = [one for one in client.http.get("/v1/usage").json()["models"] if one["model"] == "claude-3-haiku"]
    assert row["turns"] == 13 and row["tokens"] < row["everything_tokens"]
    figures = [float(amount) for amount in re.findall(r"\$([\d.]*\d)", printed[-1])]
    assert figures == pytest.approx([abs(row["saved_usd"]), row["cost_usd"], row["everything_usd"]], abs=1e-4)
    assert ("saved" in printed[-1]) == (row["saved_usd"] > 0)
