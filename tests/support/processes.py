"""Real processes for tests: Fourfold's commands and a NATS cluster, on loopback, to start, kill and pause.

with Processes(tmp_path, FOURFOLD_NATS_URL=url) as processes:
    processes.provision()
    writers = [processes.role("writer") for _ in range(2)]
    processes.wait_ready()
    writers[0].kill()
"""

import os
import random
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from fourfold.adapters.embedded import nats_binary

FOURFOLD = str(Path(sys.executable).with_name("fourfold"))
WORKERS = ("writer", "selector", "compressor", "isolator")

_handed_out = set()


def free_port():
    """A port below the range for outgoing connections, so that none takes it while its owner restarts."""
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            if port not in _handed_out:
                _handed_out.add(port)
                return port


def get(port, path):
    """The status and text of a GET on loopback, or (None, "") if nothing answers."""
    connection = HTTPConnection("127.0.0.1", port, timeout=5)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    except (OSError, HTTPException):
        return None, ""
    finally:
        connection.close()


def megabytes(pid, kind="RssAnon"):
    """What a process and its children hold, without NATS. `VmRSS` adds the files that they map. It needs Linux."""
    folder = Path(f"/proc/{pid}")
    try:
        status = (folder / "status").read_text()
        children = [child for path in folder.glob("task/*/children") for child in path.read_text().split()]
    except OSError:
        return 0
    own = re.search(rf"{kind}:\s+(\d+)", status)
    return (
        0 if not own or "nats-server" in status else int(own[1]) / 1024 + sum(megabytes(one, kind) for one in children)
    )


class Process:
    """A command that can be started again after it was killed. `port` answers `probe` with 200 when it is ready."""

    def __init__(self, name, command, env, log, port=None, probe="/readyz"):
        self.name, self.command, self.env, self.log, self.port, self.probe = name, command, env, log, port, probe
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(self.command, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self):
        self.popen.kill()
        self.popen.wait()

    def stop(self):
        """Ask for a clean shutdown, and return the exit status."""
        self.popen.terminate()
        return self.popen.wait(30)

    def pause(self):
        self.popen.send_signal(signal.SIGSTOP)

    def resume(self):
        self.popen.send_signal(signal.SIGCONT)

    def is_ready(self):
        assert self.popen.poll() is None, f"{self.name} exited with {self.popen.returncode}:\n{self.last_words()}"
        return get(self.port, self.probe)[0] == 200

    def wait_ready(self, ready=True, seconds=120):
        deadline = time.monotonic() + seconds
        while self.is_ready() != ready:
            assert time.monotonic() < deadline, f"{self.name}'s readiness never became {ready}:\n{self.last_words()}"
            time.sleep(0.05)
        return self

    def last_words(self):
        return self.log.read_text(errors="replace")[-3000:]


class Processes:
    """Owns the processes that it starts. They see `settings`, and none of the developer's own keys or settings."""

    def __init__(self, folder, **settings):
        self.folder, self.settings, self.all = Path(folder), settings, []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in reversed(self.all):
            process.kill()

    def start(self, name, command, port=None, probe="/readyz", **settings):
        name = f"{name}-{len(self.all)}"
        env = {
            key: value for key, value in os.environ.items() if not key.startswith(("FOURFOLD_", "ANTHROPIC_", "OTEL_"))
        }
        env |= {"FOURFOLD_DATA": self.folder / name, **self.settings, **settings}
        env = {key: str(value) for key, value in env.items()}
        self.all.append(Process(name, command, env, self.folder / f"{name}.log", port, probe))
        return self.all[-1]

    def provision(self):
        process = self.start("provision", [FOURFOLD, "provision"])
        assert process.popen.wait(120) == 0, process.last_words()

    def role(self, role, **settings):
        """Start a worker by name, `gateway` or `serve`, with a data folder and a port of its own."""
        port = free_port()
        if role in WORKERS:
            return self.start(role, [FOURFOLD, "worker", role], port, FOURFOLD_PROBE_PORT=port, **settings)
        return self.start(role, [FOURFOLD, role], port, FOURFOLD_PORT=port, **settings)

    def nats(self, config="", nodes=1, binary=None, jetstream=""):
        """Start JetStream on one node or a cluster, and point later roles at it. Each node has a `url`."""
        routes = [f"127.0.0.1:{free_port()}" for _ in range(nodes)]
        cluster = []
        for number, route in enumerate(routes):
            port, monitor, store = free_port(), free_port(), self.folder / f"nats-store-{number}"
            lines = [f"server_name: n{number}", f"listen: 127.0.0.1:{port}", f"http: 127.0.0.1:{monitor}", config]
            lines.append(f'jetstream {{ store_dir: "{store}", sync_interval: always\n{jetstream} }}')
            if nodes > 1:
                lines.append(f"cluster {{ name: test, listen: {route}, routes: {[f'nats://{r}' for r in routes]} }}")
            store.with_suffix(".conf").write_text("\n".join(lines))
            command = [binary or nats_binary.find(), "--config", store.with_suffix(".conf")]
            cluster.append(self.start("nats", command, monitor, "/healthz"))
            cluster[-1].url = f"nats://127.0.0.1:{port}"
        self.settings |= {"FOURFOLD_NATS_URL": ",".join(node.url for node in cluster), "FOURFOLD_REPLICAS": nodes}
        return [node.wait_ready() for node in cluster]

    def wait_ready(self):
        for process in self.all:
            if process.port:
                process.wait_ready()
