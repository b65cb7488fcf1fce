"""The embedded nats-server: private, durable, started again if it dies, and never outliving its parent."""

import fcntl
import json
import logging
import os
import secrets
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from fourfold import telemetry
from fourfold.adapters.embedded import nats_binary

logger = logging.getLogger(__name__)

START_SECONDS = 300  # Recovering a large store after a crash reads all of it.
STOP_SECONDS = 15
_WATCH_SECONDS, _LONGEST_PAUSE = 0.25, 30

# The shell becomes the server, and leaves behind a watcher that reads a pipe from the parent. However the parent
# ends, the kernel closes that pipe, and the watcher stops the process group: itself and the server.
_TETHER = 'exec 9<&0; (read -r _ <&9; kill 0) & exec "$@"'


class EmbeddedNatsError(RuntimeError):
    """The embedded server could not start."""


class EmbeddedNats:
    """The server, which is started again on the same port whenever it dies."""

    def __init__(self, binary: Path, folder: Path, port: int | None, store_lock: IO[bytes]) -> None:
        self._binary, self._folder, self._port, self._store_lock = binary, folder, port, store_lock
        self._password, self._stopping = _password(folder), threading.Event()
        (folder / "nats.log").write_bytes(b"")
        self._server = self._start()
        self._keeper = threading.Thread(target=self._keep_running, name="nats", daemon=True)
        self._keeper.start()

    @property
    def url(self) -> str:
        """Includes the credentials."""
        return f"nats://fourfold:{self._password}@127.0.0.1:{self._port}"

    @property
    def pid(self) -> int:
        return self._server.pid

    def close(self) -> None:
        self._stopping.set()
        self._keeper.join()
        _stop(self._server)

    def _start(self) -> subprocess.Popen[bytes]:
        folder = self._folder
        _write_private(folder / "nats.conf", _config(self._password, self._port))
        for stale in folder.glob("*.ports"):
            stale.unlink()
        with (folder / "nats.log").open("ab") as log:
            server = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", self._binary, "--config", "nats.conf"],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                pass_fds=[self._store_lock.fileno()],
                start_new_session=True,  # Ctrl-C reaches only the parent, which drains its workers first.
            )
        try:
            self._port = _await_port(server, folder, self._stopping)
            _write_private(folder / "nats.url", self.url)
        except BaseException:
            _stop(server)
            raise
        return server

    def _keep_running(self) -> None:
        pause = _WATCH_SECONDS
        while not self._stopping.wait(pause):
            if (status := self._server.poll()) is None:
                continue
            logger.error("The embedded NATS server ended with status %d, and is started again.", status)
            _stop(self._server)
            try:
                self._server, pause = self._start(), _WATCH_SECONDS
                telemetry.record_nats_restart()
            except (EmbeddedNatsError, OSError) as error:
                logger.error("It did not start (%s). See %s.", error, self._folder / "nats.log")
                pause = min(2 * pause, _LONGEST_PAUSE)


@contextmanager
def embedded_nats(folder: Path, port: int | None = None) -> Iterator[EmbeddedNats]:
    """Run JetStream on loopback with its store in `folder`, and write its address to `folder/nats.url`."""
    binary = nats_binary.find()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Only this process holds the first lock, so a live owner is reported at once. The server inherits the second,
    # so after a crash the next start waits until the old server has let go of the store.
    with (
        _locked(folder / "owner.lock", 0),
        _locked(folder / "store.lock", STOP_SECONDS) as store_lock,
        closing(EmbeddedNats(binary, folder, port, store_lock)) as server,
    ):
        yield server


def _stop(server: subprocess.Popen[bytes]) -> None:
    with server:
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


def _await_port(server: subprocess.Popen[bytes], folder: Path, stopping: threading.Event) -> int:
    """The server writes its ports file once it has recovered its streams and is listening."""
    deadline = time.monotonic() + START_SECONDS
    while server.poll() is None and time.monotonic() < deadline and not stopping.is_set():
        for ports in folder.glob("*.ports"):
            with suppress(ValueError):  # Half written.
                return int(json.loads(ports.read_bytes())["nats"][0].rpartition(":")[2])
        time.sleep(0.005)
    last_words = "\n".join((folder / "nats.log").read_text(errors="replace").splitlines()[-3:])
    raise EmbeddedNatsError(f"The embedded nats-server did not start. {folder / 'nats.log'} ends with:\n{last_words}")
