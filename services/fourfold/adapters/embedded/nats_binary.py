"""Finds a recent nats-server, or fetches one into the user's cache without root."""

import hashlib
import io
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

MINIMUM = (2, 10, 27)
RELEASE = "v2.15.1"
RELEASES_URL = "https://github.com/nats-io/nats-server/releases/download"
DEBIAN_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class NatsMissingError(RuntimeError):
    """No usable nats-server is installed, and none could be fetched."""


def find() -> Path:
    """Return a usable nats-server: from PATH, else from the cache, else freshly fetched."""
    # Debian installs it in /usr/sbin, which is on root's PATH only.
    for folder in (*os.get_exec_path(), "/usr/sbin"):
        if (found := shutil.which("nats-server", path=folder)) and is_usable(Path(found)):
            return Path(found).absolute()
    cached = user_cache_path("fourfold") / "nats-server"
    if is_usable(cached):
        return cached
    try:
        cached.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(cached.with_suffix(".lock")):
            if not is_usable(cached):  # Another process may have fetched it while this one waited.
                _install(cached)
    except (OSError, subprocess.SubprocessError, NatsMissingError) as error:
        raise NatsMissingError(
            f"Fourfold needs nats-server {'.'.join(map(str, MINIMUM))} or later, and could not fetch it: {error}\n"
            f"Install it on your PATH with: {_install_command()}\n"
            "Or pass --nats URL to use a server that is already running."
        ) from error
    return cached


def is_usable(binary: Path) -> bool:
    """Whether the file runs on this machine and is recent enough."""
    try:
        banner = subprocess.run([binary, "--version"], capture_output=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return False
    version = re.search(rb"(\d+)\.(\d+)\.(\d+)", banner)
    return version is not None and tuple(map(int, version.groups())) >= MINIMUM


def _install(target: Path) -> None:
    debian = _is_debian()
    source = "Debian 13's signed package" if debian else f"the {RELEASE} release archive"
    print(f"No recent nats-server is on PATH. Fetching {source} into {target.parent} (once).", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        binary = (_from_debian if debian else _from_release)(Path(scratch))
        binary.chmod(0o755)
        if not is_usable(binary):
            raise NatsMissingError(f"the program in {source} does not run on this machine")
        binary.replace(target)  # Atomic, so no process ever runs half a file.


def _is_debian() -> bool:
    try:
        return platform.freedesktop_os_release()["ID"] == "debian"
    except OSError:
        return False


def _from_debian(scratch: Path) -> Path:
    """Unpack the package with a private apt state. Apt checks it against Debian's archive keyring."""
    for folder in ("lists/partial", "cache", "parts"):
        (scratch / folder).mkdir(parents=True)
    (scratch / "apt.conf").write_text(
        # The system's hooks and extra indexes are for its own lists, and some need root.
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n#clear APT::Update::Post-Invoke-Success;\n"
        '#clear APT::Default-Release;\nAcquire::Languages "none";\n'
        'Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";\n'
        'Acquire::IndexTargets::deb::Contents-deb::DefaultEnabled "false";\n'
        'Acquire::AllowInsecureRepositories "false";\nAPT::Get::AllowUnauthenticated "false";\n'
    )
    private = {
        "Etc::sourcelist": "sources.list",
        "Etc::sourceparts": "parts",
        "State::Lists": "lists",
        "Cache": "cache",
    }
    apt = ["apt-get", "-qq", "-c", "apt.conf", *(f"-oDir::{key}={scratch / name}" for key, name in private.items())]
    failure = NatsMissingError("apt's configuration names no Debian mirror")
    for mirror in _debian_mirrors(scratch):
        (scratch / "sources.list").write_text(f"deb [signed-by={DEBIAN_KEYRING}] {mirror} trixie main\n")
        try:
            _run([*apt, "update", "--error-on=any"], scratch)
            _run([*apt, "download", "nats-server"], scratch)
        except NatsMissingError as error:
            failure = error
            continue
        _run(["dpkg", "--extract", next(scratch.glob("nats-server_*.deb")).name, "package"], scratch)
        return scratch / "package/usr/sbin/nats-server"
    raise failure


def _debian_mirrors(scratch: Path) -> list[str]:
    """The sources that serve this system's own suite, likeliest first: vendors use Debian's suite names too."""
    suites = {
        platform.freedesktop_os_release().get("VERSION_CODENAME"),
        "oldstable",
        "stable",
        "testing",
        "unstable",
        "sid",
    }
    targets = _run(["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"], scratch)
    mirrors = {uri for suite, _, uri in (line.partition(" ") for line in targets.splitlines()) if suite in suites}
    return sorted(mirrors, key=lambda uri: (".debian.org/" not in uri, not uri.endswith("/debian/"), uri))


def _run(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300)
    if done.returncode:
        raise NatsMissingError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def _from_release(scratch: Path) -> Path:
    machine = platform.machine().lower()
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine)
    name = f"nats-server-{RELEASE}-{platform.system().lower()}-{architecture}"
    sums = [line.split() for line in _download("SHA256SUMS").splitlines()]
    archive = _download(f"{name}.tar.gz")
    if [hashlib.sha256(archive).hexdigest().encode(), f"{name}.tar.gz".encode()] not in sums:
        raise NatsMissingError(f"{name}.tar.gz does not match its published checksum")
    binary = scratch / "nats-server"
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            if Path(member.name).name == binary.name and (content := tar.extractfile(member)):
                binary.write_bytes(content.read())
    return binary


def _download(name: str) -> bytes:
    import httpx2

    url = f"{RELEASES_URL}/{RELEASE}/{name}"
    try:
        return httpx2.get(url, follow_redirects=True, timeout=30).raise_for_status().content
    except httpx2.HTTPError as error:
        raise NatsMissingError(f"{url} could not be downloaded ({type(error).__name__})") from error


def _install_command() -> str:
    if platform.system() == "Darwin":
        return "brew install nats-server"
    anywhere = f"go install github.com/nats-io/nats-server/v2@{RELEASE}"
    return f"sudo apt-get install nats-server (Debian 13 or later), or {anywhere}" if _is_debian() else anywhere
