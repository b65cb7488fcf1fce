"""Backup, restore, erase and dead-letters, as a user runs them."""

import asyncio
import json
import stat

import pytest
from typer.testing import CliRunner

from fourfold.adapters.jetstream import backup
from fourfold.adapters.jetstream.streams import KEYS
from fourfold.cli.main import app
from fourfold.client import AsyncClient, Client, FourfoldError
from fourfold.service import in_background, running
from fourfold.settings import Settings
from fourfold.wiring.process import connected
from fourfold.workers.writer import sequencer
from tests.admin.traces import QUESTION, Names, converse, until
from tests.support.files import readable
from tests.support.messages import noise, user


def fourfold(*arguments, **env):
    return CliRunner().invoke(app, list(map(str, arguments)), env=env, catch_exceptions=False)


def test_a_restore_brings_back_the_backups_moment_and_sessions_go_on(tmp_path, marker):
    data, file, names = tmp_path / "data", tmp_path / "backup.zip", Names("chat", "ada")
    settings, later = Settings(data=data, port=0), "My locker has the code later4711 now."
    with in_background(settings) as service, Client(service.url, retries=0) as client:
        converse(client, names, marker, large=True)
        client.put_documents("handbook", [{"id": "it", "text": "Lockers are emptied on Fridays."}])
        window, transcript = client.reply("chat", "t2"), client.messages("chat")
        assert "Saved" in fourfold("backup", file, "--data", data).output
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        client.turn("newer", later, user="ada")
        assert "later4711" in json.dumps(client.turn("asking", QUESTION, user="ada").request)
        with pytest.raises(FourfoldError, match="Stop every role"):
            fourfold("restore", file, "--data", data, "--replace")
    with pytest.raises(FourfoldError, match="--replace"):
        fourfold("restore", file, "--data", data)

    assert "Restored" in fourfold("restore", file, "--data", data, "--replace").output

    # The index is still there, and is ahead of the log.
    with in_background(settings) as service, Client(service.url, retries=0) as client:
        assert client.reply("chat", "t2") == window and client.messages("chat") == transcript
        client.turn("chat", "My bicycle is chained with the lock teal9921.")
        assert len(client.messages("chat").messages) == len(transcript.messages) + 1
        question = f"{QUESTION} Which lock is on my bicycle? When are lockers emptied?"
        shown = json.dumps(client.turn("asking", question, user="ada", policy={"collections": ["handbook"]}).request)
        assert marker in shown and "teal9921" in shown and "Fridays" in shown and "later4711" not in shown


async def test_a_backup_under_load_is_consistent_and_an_open_turn_does_not_block_its_session(
    bare, tmp_path, monkeypatch
):
    """Turns with blobs arrive between the streams' snapshots, and one is open since no selector runs."""
    settings, file = bare.model_copy(update={"turn_timeout": 1}), tmp_path / "backup.zip"
    download = backup._download
    async with running(settings, ["writer"]) as service, AsyncClient(service.url, retries=0) as client:

        async def busy(store, name, file):
            saved = await download(store, name, file)
            for number in range(10):
                await client.turn("chat", [user(name, extra=noise() * (not number))], mode="append")
            return saved

        await client.turn("chat", [user("First.", extra=noise())], mode="append", turn_id="first")
        stuck = asyncio.ensure_future(client.turn("open", "Unanswered."))
        await until(lambda: service.runtime.sessions.find("default", "open"))
        monkeypatch.setattr(backup, "_download", busy)
        manifest = await backup.back_up(service.runtime.store, file)
        await asyncio.gather(stuck, return_exceptions=True)
    assert not manifest.disturbed
    async with connected(settings, bare.nats_url) as runtime:
        await backup.restore(runtime.store, settings, file, backup.read_manifest(file), replace=True)
        assert len(await runtime.store.subjects(KEYS, "fourfold.keys.turn.>")) == 1
    async with running(settings, ["writer"]) as service, AsyncClient(service.url, retries=0) as client:
        for session, first in (("chat", "First."), ("open", "Unanswered.")):
            await client.turn(session, "Next.", mode="append")
            assert [message["content"] for message in (await client.messages(session)).messages] == [first, "Next."]


async def test_a_backup_that_an_erasure_cuts_across_is_taken_again(keyed, acme, beside, session, tmp_path, monkeypatch):
    download, taken = backup._download, []

    async def disturbed(store, name, file):
        taken.append(name)
        if len(taken) == 2:
            acme.erase_session(session)
        return await download(store, name, file)

    acme.turn(session, [user("Hello.", extra=noise())], mode="append")
    monkeypatch.setattr(backup, "_download", disturbed)
    manifest = await backup.back_up(beside.store, tmp_path / "backup.zip")
    assert taken == 2 * list(backup.SAVED) and not manifest.disturbed


def test_a_damaged_backup_is_refused_before_anything_is_touched(keyed, tmp_path):
    file = tmp_path / "backup.zip"
    fourfold("backup", file, "--nats", keyed.nats_url)
    whole = file.read_bytes()
    for damaged in (whole[: len(whole) // 2], whole[:100] + bytes([whole[100] ^ 1]) + whole[101:], b""):
        file.write_bytes(damaged)
        with pytest.raises(FourfoldError, match="damaged"):
            fourfold("restore", file, "--data", tmp_path / "new")
    assert not (tmp_path / "new").exists()
    assert fourfold("backup", file, "--data", tmp_path / "new").exit_code == 2


def test_erase_takes_a_user_a_session_or_a_message(keyed, acme, session):
    env = {"FOURFOLD_URL": keyed.url, "FOURFOLD_API_KEY": "acme-key"}
    for number in range(3):
        acme.turn(f"{session}/{number}", "Hello.", user=f"{session}@example.com", mode="append")
    assert fourfold("erase", **env).exit_code == fourfold("erase", "--user", "a", "--session", "b").exit_code == 2
    one = "erase", "--session", f"{session}/0", "--message", "m1"
    assert "from 1 session." in fourfold(*one, **env).output and "before" in fourfold(*one, **env).output
    assert fourfold("erase", "--user", "a", "--message", "m1").exit_code == 2
    assert fourfold("erase", "--session", f"{session}/0", **env).output == "Erased the session.\n"
    assert fourfold("erase", "--session", f"{session}/0", **env).output == "No session has this id.\n"
    assert "2 sessions" in fourfold("erase", "--user", f"{session}@example.com", **env).output


async def test_a_dead_letter_is_listed_without_content_and_is_stored_when_retried(
    keyed, tenants, session, marker, monkeypatch
):
    env, acme, name = {"FOURFOLD_URL": keyed.url, "FOURFOLD_API_KEY": "acme-key"}, tenants["acme"], f"{session}/1"
    messages = [user(marker, extra=noise()), user(marker)]
    with monkeypatch.context() as patch:
        patch.setattr(sequencer, "admit", lambda *_: {}[marker])
        for message in messages:
            with pytest.raises(FourfoldError, match="internal"):
                acme.turn(name, [message], mode="append")
    listed = fourfold("dead-letters", "--json", **env).output
    letters = [letter for letter in map(json.loads, listed.splitlines()) if letter["session"] == name]
    assert [(one["worker"], one["topic"], one["cause"]) for one in letters] == [("writer", "inbox", "KeyError")] * 2
    assert marker not in listed + fourfold("dead-letters", **env).output
    assert name not in tenants["zenith"].dead_letters().model_dump_json()
    page = acme.http.get("/v1/dead-letters", params={"after": letters[0]["id"] - 1, "limit": 1}).json()
    assert page == {"letters": letters[:1], "next": letters[0]["id"]}

    fourfold("dead-letters", "--retry", letters[0]["id"], "--retry", letters[1]["id"], **env)

    acme.turn(name, mode="append")
    assert acme.messages(name).messages == messages and name not in acme.dead_letters().model_dump_json()
    with pytest.raises(FourfoldError, match="not_found"):
        acme.retry_dead_letter(letters[0]["id"])


def test_a_restore_over_existing_data_repeats_the_erasures_since_the_backup(tmp_path):
    data, file = tmp_path / "data", tmp_path / "backup.zip"
    settings = Settings(data=data, port=0)
    with in_background(settings) as service, Client(service.url, retries=0) as client:
        client.turn("reused", "From an earlier life.", mode="append")
        client.erase_session("reused")
        for name in ("user", "session", "message", "reused"):
            client.turn(name, f"The word is gone{name}.", user=name, mode="append")
        client.turn("message", "This one stays.", mode="append")
        client.remember("user", "word", "It is goneuser.")
        fourfold("backup", file, "--data", data)
        client.turn("message", "This one came later.", mode="append")
        client.erase_user("user"), client.erase_session("session")
        client.erase_message("message", "m1"), client.erase_message("message", "m3")

    assert "Repeated 4 later erasures" in fourfold("restore", file, "--data", data, "--replace").output

    files = [readable(path.read_bytes()) for path in (data / "nats").rglob("*") if path.is_file()]
    words = [b"goneuser", b"gonesession", b"gonemessage", b"gonereused", b"This one stays"]
    assert [word for word in words if any(word in held for held in files)] == words[3:]
