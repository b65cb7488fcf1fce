"""The embedded nats-server: private, durable, and never outliving its parent."""

import fcntl
import json
import os
import secrets
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from fourfold.adapters.embedded import nats_binary

START_SECONDS = 300  # Recovering a large store after a crash reads all of it.
STOP_SECONDS = 15

# The shell becomes the server, and leaves behind a watcher that reads a pipe from the parent. However the parent
# ends, the kernel closes that pipe, and the watcher stops the process group: itself and the server.
_TETHER = 'exec 9<&0; (read -r _ <&9; kill 0) & exec "$@"'


class EmbeddedNatsError(RuntimeError):
    """The embedded server could not start."""


@dataclass(frozen=True)
class EmbeddedNats:
    url: str = field(repr=False)
    """Includes the credentials."""
    pid: int


@contextmanager
def embedded_nats(folder: Path, port: int | None = None) -> Iterator[EmbeddedNats]:
    """Run JetStream on loopback with its store in `folder`, and write its address to `folder/nats.url`."""
    binary = nats_binary.find()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Only this process holds the first lock, so a live owner is reported at once. The server inherits the second,
    # so after a crash the next start waits until the old server has let go of the store.
    with _locked(folder / "owner.lock", 0), _locked(folder / "store.lock", STOP_SECONDS) as store_lock:
        password = _password(folder)
        _write_private(folder / "nats.conf", _config(password, port))
        for stale in folder.glob("*.ports"):
            stale.unlink()
        with (folder / "nats.log").open("wb") as log:
            server = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", binary, "--config", "nats.conf"],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[store_lock.fileno()],
                start_new_session=True,  # Ctrl-C reaches only the parent, which drains its workers first.
            )
        with server:
            try:
                url = f"nats://fourfold:{password}@127.0.0.1:{_await_port(server, folder)}"
                _write_private(folder / "nats.url", url)
                yield EmbeddedNats(url, server.pid)
            finally:
                server.terminate()
                with suppress(subprocess.TimeoutExpired):
                    server.wait(STOP_SECONDS)
                server.kill()


def _config(password: str, port: int | None) -> str:
    return f"""\
host: 127.0.0.1
port: {port or -1}
ports_file_dir: "."
authorization {{ user: fourfold, password: "{password}" }}
jetstream {{ store_dir: ".", sync_interval: always }}
"""


def _password(folder: Path) -> str:
    """A folder keeps its password, so that clients of a fixed port can reconnect after a restart."""
    with suppress(FileNotFoundError, ValueError):
        if (known := urlsplit((folder / "nats.url").read_text()).password) and known.isalnum():
            return known
    return secrets.token_hex(24)


def _write_private(path: Path, text: str) -> None:
    draft = path.with_name(f"{path.name}.new")
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(text)
    draft.replace(path)


@contextmanager
def _locked(path: Path, patience: float) -> Iterator[IO[bytes]]:
    deadline = time.monotonic() + patience
    with path.open("ab") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise EmbeddedNatsError(
                        f"Another Fourfold is already using {path.parent}. Stop it, or give another --data folder."
                    ) from None
                time.sleep(0.01)
        yield file


def _await_port(server: subprocess.Popen[bytes], folder: Path) -> int:
    """The server writes its ports file once it has recovered its streams and is listening."""
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        for ports in folder.glob("*.ports"):
            with suppress(ValueError):  # Half written.
                return int(json.loads(ports.read_bytes())["nats"][0].rpartition(":")[2])
        time.sleep(0.005)
    last_words = "\n".join((folder / "nats.log").read_text(errors="replace").splitlines()[-3:])
    raise EmbeddedNatsError(f"The embedded nats-server did not start. {folder / 'nats.log'} ends with:\n{last_words}")
