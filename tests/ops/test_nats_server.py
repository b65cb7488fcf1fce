import asyncio
import os
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import nats
import pytest

from fourfold.adapters.embedded.nats_server import EmbeddedNatsError, embedded_nats

PARENT = """
import pathlib, signal, sys
from fourfold.adapters.embedded.nats_server import embedded_nats
signal.signal(signal.SIGINT, lambda *_: print("draining", flush=True))
with embedded_nats(pathlib.Path(sys.argv[1])) as server:
    print(server.url, flush=True)
    sys.stdin.read()
"""


def is_listening(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", urlsplit(url).port)) == 0


async def test_only_the_folders_owner_can_connect(tmp_path):
    folder = tmp_path / 'my "data" 数据 $HOME'
    with embedded_nats(folder) as server:
        assert (folder / "nats.url").read_text() == server.url
        assert {(folder / name).stat().st_mode & 0o777 for name in ("nats.url", "nats.conf")} == {0o600}
        assert urlsplit(server.url).password not in repr(server)
        async with await nats.connect(server.url) as client:
            assert client.max_payload == 2**20
        with pytest.raises(nats.errors.Error, match="Authorization"):
            await nats.connect(f"nats://127.0.0.1:{urlsplit(server.url).port}", allow_reconnect=False)
    assert not is_listening(server.url)


def test_a_second_server_on_the_folder_is_refused(tmp_path):
    with embedded_nats(tmp_path) as first:
        with pytest.raises(EmbeddedNatsError, match="already using"), embedded_nats(tmp_path):
            pass
        assert is_listening(first.url)


def test_a_port_in_use_is_named(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(EmbeddedNatsError, match="address already in use"),
        embedded_nats(tmp_path, taken.getsockname()[1]),
    ):
        pass


async def test_the_server_outlasts_ctrl_c_but_not_its_parent_and_restarts_with_its_data(tmp_path):
    command = [sys.executable, "-c", PARENT, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0) as parent:
        url = parent.stdout.readline().strip()
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.stdout.readline() == "draining\n"
        async with await nats.connect(url) as client:
            await client.jetstream().add_stream(name="KEPT", subjects=["kept"])
            await client.jetstream().publish("kept", b"before the crash")
        parent.kill()
        parent.wait()
    # The same port is free, and the same credentials work, only if the old server has gone.
    with embedded_nats(tmp_path, urlsplit(url).port):
        async with await nats.connect(url) as client:
            assert (await client.jetstream().get_msg("KEPT", 1)).data == b"before the crash"


async def test_a_server_that_dies_comes_back_at_its_address_with_its_data(tmp_path):
    with embedded_nats(tmp_path) as server:
        async with await nats.connect(server.url) as client:
            await client.jetstream().add_stream(name="KEPT", subjects=["kept"])
            await client.jetstream().publish("kept", b"before the crash")
        url, dead = server.url, server.pid
        os.kill(dead, signal.SIGKILL)
        while server.pid == dead:
            await asyncio.sleep(0.05)
        async with await nats.connect(url) as client:
            assert (await client.jetstream().get_msg("KEPT", 1)).data == b"before the crash"
    assert not is_listening(url)
