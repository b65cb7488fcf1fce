import hashlib
import io
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from fourfold.adapters.embedded import nats_binary

ARCHIVE = f"nats-server-{nats_binary.RELEASE}-darwin-arm64"


def program(version):
    return f"#!/bin/sh\necho nats-server: v{version}\n".encode()


@pytest.fixture
def mac(tmp_path, monkeypatch):
    """A Mac with nothing installed, and the makers' release page on loopback."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as tar:
        member = tarfile.TarInfo(f"{ARCHIVE}/nats-server")
        member.size = len(program("2.15.1"))
        tar.addfile(member, io.BytesIO(program("2.15.1")))
    digest = hashlib.sha256(packed.getvalue()).hexdigest()
    files = {
        f"{ARCHIVE}.tar.gz": packed.getvalue(),
        "SHA256SUMS": f"00  other.zip\n{digest}  {ARCHIVE}.tar.gz\n".encode(),
    }
    requests = []

    class Releases(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            body = files.get(self.path.removeprefix(f"/{nats_binary.RELEASE}/"))
            self.send_response(200 if body else 404)
            self.end_headers()
            self.wfile.write(body or b"")

    (tmp_path / "bin").mkdir()
    which = nats_binary.shutil.which
    monkeypatch.setattr(nats_binary.shutil, "which", lambda name, path: path != "/usr/sbin" and which(name, path=path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(nats_binary, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(nats_binary, "_is_debian", lambda: False)
    monkeypatch.setattr(nats_binary, "platform", SimpleNamespace(system=lambda: "Darwin", machine=lambda: "arm64"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Releases) as server:
        monkeypatch.setattr(nats_binary, "RELEASES_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(
            files=files, requests=requests, on_path=tmp_path / "bin/nats-server", cache=tmp_path / "cache"
        )
        server.shutdown()


@pytest.mark.parametrize(
    ("version", "used"), [("2.10.27", True), ("2.11.0-RC.1", True), ("2.10.9", False), ("2.9.30", False)]
)
def test_a_server_on_path_is_used_only_if_recent(mac, version, used):
    mac.on_path.write_bytes(program(version))
    mac.on_path.chmod(0o755)
    assert nats_binary.find() == (mac.on_path if used else mac.cache / "nats-server")
    assert bool(mac.requests) != used


def test_callers_at_the_same_time_share_one_announced_download(mac, capsys):
    with ThreadPoolExecutor(4) as pool:
        found = set(pool.map(lambda _: nats_binary.find(), range(4)))
    assert [path.read_bytes() for path in found] == [program("2.15.1")]
    assert len(mac.requests) == 2
    assert capsys.readouterr().err.count("Fetching") == 1


@pytest.mark.parametrize(("served", "cause"), [(b"damaged", "published checksum"), (None, "could not be downloaded")])
def test_a_failed_download_installs_nothing_and_names_the_install_command(mac, served, cause):
    mac.files[f"{ARCHIVE}.tar.gz"] = served
    with pytest.raises(nats_binary.NatsMissingError, match=f"(?s){cause}.*brew install nats-server"):
        nats_binary.find()
    assert not (mac.cache / "nats-server").exists()
