"""An export reads the same however it was saved, and any change to it is caught."""

import codecs
import random
import stat

import pytest

from fourfold.replay import export as format
from fourfold.replay.export import Export
from fourfold.replay.verification import first_mismatch, verify
from fourfold_schemas.errors import FourfoldError
from tests.replay.logs import events, forged, read

NOWHERE = "not a URL: a file must need no server"


def test_an_export_shows_and_replays_as_its_session_does_with_no_server(fourfold, tool_loop, tmp_path):
    file = tmp_path / "a session.jsonl"
    assert fourfold("export", tool_loop.session, "--output", file).exit_code == 0
    assert file.read_bytes() == fourfold("export", tool_loop.session).stdout_bytes == tool_loop.export
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    questions = (["show"], ["show", 1], ["show", "step-9"], ["show", 17], ["replay"], ["why", 15, "INV-0002"])
    for command, *rest in (*questions, ["replay", "--set", "budget=2000"]):
        live = fourfold(command, tool_loop.session, *rest, "--json")
        assert live.exit_code == 0
        assert fourfold(command, file, *rest, "--json", url=NOWHERE).stdout == live.stdout
    assert "identical" in fourfold("replay", "-", input=tool_loop.export, url=NOWHERE).stdout


def test_a_failed_export_leaves_the_file_that_was_there(fourfold, session, tmp_path):
    (file := tmp_path / "kept").write_text("earlier")
    assert "no such session" in str(fourfold("export", session, "-o", file).exception)
    assert (file.read_text(), list(tmp_path.iterdir())) == ("earlier", [file])


@pytest.mark.parametrize(
    "save",
    [
        lambda data: codecs.BOM_UTF8 + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data + b"\n \r\n",
        lambda data: data.rstrip(),
    ],
)
def test_ordinary_ways_of_saving_change_nothing(tool_loop, save):
    saved = save(tool_loop.export)
    assert list(Export(saved[at : at + 999] for at in range(0, len(saved), 999))) == list(Export([tool_loop.export]))


@pytest.mark.parametrize(
    ("save", "cause"),
    [
        (lambda data: data.decode().encode("utf-16"), "PowerShell"),
        (lambda data: data.decode("cp437").encode(), "re-encoded"),
        (lambda data: b"[" + data, "reformatted"),
        (lambda data: b"", "empty"),
        (lambda data: b'{"role": "user", "content": "Hello"}', "not an export"),
        (lambda data: data + data, "one export in each file"),
        (lambda data: data.replace(b'"version":1', b'"version":2', 1), "has version 2"),
        (lambda data: forged(data, lambda commits: commits[3].update(version=2)), "Line 5 is no commit.*version"),
        (lambda data: forged(data, lambda commits: commits[0].update(commits[1])), "not open"),
    ],
)
def test_a_file_that_cannot_be_read_is_refused_with_its_cause(tool_loop, save, cause):
    with pytest.raises(FourfoldError, match=cause):
        list(read(save(tool_loop.export)))


def test_a_line_without_an_end_is_refused_before_it_fills_memory(monkeypatch):
    monkeypatch.setattr(format, "MAX_LINE_BYTES", 10_000)
    with pytest.raises(FourfoldError, match="too_large"):
        Export(iter(lambda: b"x" * 1000, None))


def test_any_changed_byte_and_any_dropped_moved_or_cut_line_is_caught(support):
    data, lines, rng = support.export, support.export.splitlines(keepends=True), random.Random(0)
    doctored = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in rng.sample(range(len(data)), 100)]
    for at in range(len(lines)):
        doctored += [b"".join(lines[:at]), b"".join(lines[:at] + lines[at + 1 :])]
        doctored += [b"".join([*lines[:at], lines[at][:-9]]), b"".join([*lines[:at], lines[at - 1], *lines[at:]])]
    for one in doctored:
        with pytest.raises(FourfoldError):
            list(Export([one]).checked())


@pytest.mark.parametrize("command", [["replay"], ["show", 2], ["why", 2, "x"], ["replay", "--set", "budget=3000"]])
def test_damage_after_the_turn_in_question_still_fails_the_command(fourfold, support, command):
    outcome = fourfold(command[0], "-", *command[1:], input=support.export[:-200])
    assert (outcome.exit_code, outcome.stdout) == (1, "")


def _message(commits):
    events(commits, "accepted")[3]["messages"][-1]["published"]["content"] = "Cancel everything."


def _part(commits):
    events(commits, "windowed")[0]["draft"]["parts"][-1]["block"]["text"] += " Or do."


def _hit(commits):
    events(commits, "windowed")[0]["selection"]["passages"][0]["text"] = "Nothing is replaced."


def _finding(commits):
    for quote in next(event for event in events(commits, "windowed") if event["findings"])["findings"][0]["quotes"]:
        quote["text"] = "Send it back."


def _receipt(commits):
    events(commits, "windowed")[1]["receipt"]["cached_tokens"] += 1


@pytest.mark.parametrize(
    ("change", "path", "sign"),
    [
        (_message, "request.messages", "Cancel everything"),
        (_part, "request.messages.0", "Or do."),
        (_hit, "request.messages.0", "Nothing is replaced"),
        (_finding, "request.messages", "Send it back"),
        (_receipt, "receipt.cached_tokens", ""),
    ],
)
def test_a_forgery_with_good_digests_is_caught_by_deciding_again(support, change, path, sign):
    assert verify("s", read(forged(support.export, lambda commits: None))).difference is None
    difference = verify("s", read(forged(support.export, change))).difference
    assert difference.path.startswith(path)
    assert sign in difference.recorded + difference.replayed


def test_a_difference_fails_the_command_and_a_change_of_version_is_named(fourfold, support):
    def older(commits):
        commits[0]["release"] = "0.0.1"

    same = fourfold("replay", "-", input=forged(support.export, older))
    assert (same.exit_code, "identical" in same.stdout, "0.0.1" in same.stdout) == (0, True, True)
    other = fourfold("replay", "-", input=forged(forged(support.export, older), _part))
    assert (other.exit_code, "turn 2 " in other.stdout, "0.0.1" in other.stdout) == (1, True, True)


def test_values_that_are_equal_but_written_differently_differ():
    assert first_mismatch({"a": [1, {"x": 1, "y": 2}]}, {"a": [1, {"y": 2, "x": 1}]})[0] == "a.1"
    assert first_mismatch({"a": 1}, {"a": True}) == ("a", "1", "true")
    assert first_mismatch([None], []) == ("0", "null", "(nothing)")
