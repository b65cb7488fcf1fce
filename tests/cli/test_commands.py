import json
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fourfold.cli import demo_script
from fourfold.cli.display import safe
from fourfold.cli.main import app
from fourfold.cli.transcripts import read_transcript
from fourfold.settings import load_settings
from fourfold_schemas.errors import FourfoldError
from tests.support.messages import assistant, user
from tests.support.processes import FOURFOLD

CHAT = [user("Grüße"), assistant("Hello."), user("Bye"), assistant("Bye.")]


def test_the_demo_runs_from_a_built_wheel_and_shows_all_four_moves(tmp_path):
    uv, root = Path(sys.executable).with_name("uv"), Path(__file__).parents[2]
    subprocess.run([uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, root], check=True)
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    shown = subprocess.check_output([sys.executable, "-m", "fourfold", "demo"], cwd=tmp_path / "site", text=True)
    moves = {line.split()[0] for line in shown.splitlines() if line.strip()}
    assert moves >= {"write", "select", "compress", "isolate"} and "<fourfold_handover>" in shown
    last = " ".join(shown.partition("The last window")[2].split())
    assert all(value in last for value in ("ORD-48213", "Do not cancel", "5521", "16 Alder Row"))
    assert "with offsets" not in last.partition("<fourfold_handover>")[2].partition("</fourfold_handover>")[0]


def test_import_plays_a_transcript_once_however_often_it_is_run(service, client, session, tmp_path):
    file = tmp_path / "chat.json"
    for length in (9, None, None):
        file.write_text(json.dumps(demo_script.SETUP | {"messages": demo_script.MESSAGES[:length]}))
        outcome = CliRunner().invoke(
            app, ["import", str(file), "--session", session], env={"FOURFOLD_URL": service.url}
        )
        assert outcome.exit_code == 0, outcome.exception
    assert client.messages(session).messages == demo_script.MESSAGES
    assert f"Played {len(demo_script.MESSAGES)} messages" in outcome.output


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(CHAT, indent=2),
        "\ufeff" + json.dumps({"messages": CHAT, "max_tokens": 5}, ensure_ascii=False),
        "\r\n\r\n".join(map(json.dumps, CHAT)) + "\r\n",
    ],
)
def test_a_transcript_reads_the_same_however_it_was_saved(text):
    assert read_transcript(text.encode()) == {"messages": CHAT}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (json.dumps(CHAT).encode("utf-16"), "not UTF-8"),
        (b'{"role": "user", "content": "a"}\n{"role": ', "Line 2"),
        (json.dumps([{"messages": CHAT}] * 2).encode(), "2 conversations"),
        (b"", "no messages"),
    ],
)
def test_an_unreadable_transcript_names_the_cause(data, cause):
    with pytest.raises(FourfoldError, match=cause):
        read_transcript(data)


def test_a_failure_is_one_line_with_no_traceback(tmp_path):
    done = subprocess.run([FOURFOLD, "import", tmp_path / "no.json", "--session", "s"], capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "no.json" in done.stderr


@pytest.mark.parametrize(("name", "value"), [("PORT", "eighty"), ("API_KEYS", "secret"), ("PROXY_POLICY", "{secret")])
def test_a_bad_setting_is_named_and_not_repeated(monkeypatch, name, value):
    monkeypatch.setenv(f"FOURFOLD_{name}", value)
    with pytest.raises(FourfoldError) as raised:
        load_settings()
    assert name in str(raised.value).upper() and value not in str(raised.value)


def test_users_text_cannot_drive_the_terminal():
    assert safe("\x1b[2J[red]a\u202e").plain == r"\x1b[2J[red]a\u202e"
